"""The state builder and the learners, in another agent."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxgt
from tests.helpers import run, start

pytestmark = pytest.mark.usefixtures("_quick_compiles")
BUILDER = jaxgt.StateBuilder(2, 8, num_actions=2, period=10)


def test_the_search_spares_what_the_host_uses_and_a_reset_clears_the_past():
    params, state = start(BUILDER, maturity=2)
    utility = jnp.zeros(BUILDER.num_features).at[3].set(1)

    def step(state, observation):
        state, features = BUILDER.step(params, state, observation, 1)
        state, replaced = BUILDER.search(params, state, utility=utility)
        return state, (features, replaced, BUILDER.inspect(params, state).decay)

    observations = np.float32(np.random.default_rng(0).random((600, 2)) < 0.2) * 50
    state, (features, replaced, decays) = jax.device_get(jax.lax.scan(step, state, observations))
    assert set(np.flatnonzero(replaced.any(axis=1)) % 10) == {9}
    assert replaced[:, 3].sum() == 1
    assert replaced[:, :8].sum() > 40
    assert not replaced[:, 8:].any()
    assert not (np.diff(decays, axis=0) != 0)[~replaced[1:]].any()
    assert features[-1, -3:].tolist() == [0, 1, 1]

    def first_features(past):
        after, _ = BUILDER.step(params, state, past, 0, learn=False)
        return BUILDER.step(params, after, observations[0], 0, learn=False, reset=True)[1]

    first, second = map(first_features, np.float32([[0, 0], [50, 50]]))
    np.testing.assert_array_equal(first, second)
    assert first[-3:].tolist() == [0, 0, 1]  # no action led to an episode's first observation


def test_utility_is_the_squared_weights_times_the_variance_since_a_slot_was_filled():
    params, state = start(BUILDER, maturity=0)
    rng = np.random.default_rng(0)
    weights, seen = np.float32(rng.normal(size=(13, 2))), [[] for _ in range(13)]
    for t in range(100):
        state, features = BUILDER.step(params, state, np.float32(rng.random(2)), t % 2)
        for history, value in zip(seen, np.asarray(features), strict=True):
            history.append(value)
        expected = (np.array([*map(np.var, seen)]) * np.sum(weights**2, axis=1))[:-1]
        state, replaced = BUILDER.search(params, state, weights)
        seen = [[] if new else old for old, new in zip(seen, np.asarray(replaced), strict=True)]
    assert 0 < replaced.sum() < 8
    expected = np.where(replaced[:-1], 0, expected / expected.sum())
    np.testing.assert_allclose(BUILDER.inspect(params, state).utility[:-1], expected, atol=1e-5)


def test_rows_are_reset_in_weights_and_optimiser_alike():
    weights = {"first": jnp.ones((2, 3)), "second": jnp.ones(2)}
    optimiser, replaced = optax.adagrad(0.1, 0.5), np.array([False, True, False])
    fresh = optimiser.init(weights)
    used = optimiser.update(weights, fresh)[1]
    sums = jaxgt.reset_rows(used, replaced, axis=-1, to=fresh)[0].sum_of_squares
    assert (sums["first"][0].tolist(), sums["second"].tolist()) == ([1.5, 0.5, 1.5], [1.5, 1.5])

    square = {"first": np.ones((3, 3)), "second": np.ones(3)}
    with pytest.raises(jaxgt.JaxgtError, match="name the arrays with where"):
        jaxgt.reset_rows(square, replaced)
    named = jaxgt.reset_rows(square, replaced, where="['first']")
    assert (named["first"].sum(axis=1).tolist(), named["second"].sum()) == ([3, 0, 3], 3)


@pytest.mark.parametrize("learner", [jaxgt.Learner(), jaxgt.Tidbd()], ids=["default", "TIDBD"])
def test_a_learner_alone_finds_the_values_of_a_chain(learner):
    agent, places = jaxgt.LinearAgent(4, learner=learner), np.arange(20_000) % 4
    stream = np.eye(4, dtype=np.float32)[places], np.float32(places == 0)
    params, state = start(agent, discount=0.5)
    state, info = run(agent, params, state, *stream)
    np.testing.assert_allclose(info.prediction[-4:], np.array([2, 4, 8, 16]) / 15, atol=0.01)

    def weights_after(observations, cumulants, **flags):
        return agent.linear(params, run(agent, params, state, observations, cumulants, **flags)[0])[
            0
        ]

    weights, lost = agent.linear(params, state).weights, np.full(20_000, np.nan, np.float32)
    kept = agent.linear(params, agent.forget(state, np.arange(4) == 3)).weights
    assert weights[3] != 0
    np.testing.assert_allclose(kept, [*weights[:3], 0], atol=1e-6)
    # A step after a reset teaches nothing, and nor does a long gap.
    np.testing.assert_allclose(
        weights_after(stream[0], 1 - stream[1], reset=True), weights, atol=0.02
    )
    params = params._replace(max_gap=np.float32(0))
    np.testing.assert_allclose(weights_after(stream[0], lost), weights, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda *both: BUILDER.step(*both, np.zeros(2)), "pass the last action"),
        (lambda *both: BUILDER.step(*both, np.zeros(2), 0.5), "action is a float"),
        (lambda *both: BUILDER.search(*both), "either weights or utility"),
        (lambda *both: BUILDER.search(*both, np.zeros((2, 13))), "13 features on axis 0"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        call(*start(BUILDER))


@pytest.mark.usefixtures("_quick_compiles")
@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ("Dense_1/kernel", [0, 1, 0]),
        ("params/Dense_1/kernel", [0, 1, 0]),
        ("Dense_1.kernel", [0, 1, 0]),
        (("params", "Dense_1", "kernel"), [0, 1, 0]),
        (["Dense_0/kernel", ("Dense_1", "kernel")], [1, 1, 0]),
    ],
)
def test_reset_rows_takes_paths_as_flax_spells_them(where, wanted):
    names, replaced = ("Dense_0", "Dense_1", "MyDense_1"), np.array([True, False])
    tree = {"params": {name: {"kernel": np.ones((2, 2)), "bias": np.ones(2)} for name in names}}
    layers = jaxgt.reset_rows(tree, replaced, where=where)["params"].values()
    assert [sum(np.sum(x == 0) for x in layer.values()) / 2 for layer in layers] == wanted
    with pytest.raises(jaxgt.JaxgtError, match="Dense_7/kernel"):
        jaxgt.reset_rows(tree, replaced, where=["Dense_0/kernel", "Dense_7/kernel"])

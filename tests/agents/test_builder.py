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

    np.testing.assert_array_equal(*map(first_features, np.float32([[0, 0], [50, 50]])))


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
    _, info = run(agent, *start(agent, discount=0.5), *stream)
    np.testing.assert_allclose(info.prediction[-4:], np.array([2, 4, 8, 16]) / 15, atol=0.01)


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

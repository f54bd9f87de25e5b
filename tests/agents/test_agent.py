"""The interface that agents share: flags, missing values, gradients, types and bad input."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from tests.agents.test_v1 import BUSY as DEFAULT
from tests.helpers import busy_stream, returns, run, scan, start, stream

pytestmark = pytest.mark.usefixtures("_quick_compiles")

THESIS, PACED = jaxgt.Agent.thesis(8, 20, 6), jaxgt.Agent.paced(8, 20, 6, period=10)
DESIGNED = jaxgt.DesignedAgent(8, features_per_input=4)
AGENTS = {
    "default": DEFAULT,
    "thesis": THESIS,
    "paced": PACED,
    "designed": DESIGNED,
    "bptt": jaxgt.BpttAgent(8, "lstm", 3, truncation=4, update_every=1),
    "ccn": jaxgt.CcnAgent(8, 2, 2),
    "rtrl": jaxgt.RtrlAgent(8, "rnn", 2),
    "rtu": jaxgt.RtuAgent(8, 2),
}


def for_agents(*names):
    return pytest.mark.parametrize(
        "agent", [AGENTS[name] for name in names or AGENTS], ids=names or AGENTS
    )


def trained(agent, steps=400, **values):
    params, state = start(agent, **values)
    return params, run(agent, params, state, *busy_stream(steps))[0]


@for_agents()
@pytest.mark.parametrize("x64", [False, True])
def test_state_keeps_its_shapes_and_dtypes(agent, x64):
    def layout(tree):
        return [(leaf.shape, leaf.dtype, leaf.weak_type) for leaf in jax.tree.leaves(tree)]

    expected = layout(start(agent))
    promotion = "strict" if hasattr(agent, "inspect") else "standard"  # optax promotes
    with jax.enable_x64(x64), jax.numpy_dtype_promotion(promotion):
        params, state = start(agent)
        assert layout((params, state)) == expected
        by_hand = params._replace(step_size=np.float64(0.1), max_gap=3)
        state, info = jax.eval_shape(agent.step, by_hand, state, np.ones(8), 1)
        assert layout((params, state)) == expected
        assert info.prediction.dtype == jnp.float32


@for_agents()
def test_no_number_in_params_recompiles(agent):
    chex.clear_trace_counter()
    step = jax.jit(chex.assert_max_traces(lambda *arguments: agent.step(*arguments), n=1))
    params, state = agent.params(), jax.eval_shape(lambda: start(agent)[1])
    for name, value in params._asdict().items():
        assert value.dtype == jnp.float32
        other = agent.params(**{name: value // 2 if value > 1 else value / 2})
        step.trace(other, state, np.ones(8), 0.0)


@for_agents("default", "thesis")
def test_gradients_are_finite_and_match_differences(agent):
    observations, cumulants = busy_stream(150)
    observations[[0, 40], 2] = np.nan
    params, state = start(agent)

    def loss(params, observations):
        _, info = scan(agent, params, state, observations, cumulants)
        return jnp.mean(info.prediction**2)

    with_slopes = jax.jit(jax.value_and_grad(loss, argnums=(0, 1)))
    _, (by_params, by_observations) = with_slopes(params, observations)
    assert all(np.isfinite(leaf).all() for leaf in [*by_params, by_observations])
    assert by_params.step_size != 0
    assert np.abs(by_observations).max() > 0

    # A small nudge changes no decision of the search, so the slope can be measured.
    nudged = (params._replace(discount=params.discount + nudge) for nudge in (1e-4, -1e-4))
    above, below = (with_slopes(each, observations)[0] for each in nudged)
    assert by_params.discount == pytest.approx(float(above - below) / 2e-4, rel=0.02)


def test_gradients_pass_through_vmap():
    data, (params, state) = busy_stream(200), start(PACED)
    lanes, _ = jaxgt.grid(params, step_size=[0.01, 0.03])
    last = jax.vmap(lambda params: scan(PACED, params, state, *data)[1].prediction[-1])
    slopes = jax.jit(jax.grad(lambda lanes: last(lanes).sum()))(lanes).step_size
    above, below = (
        run(PACED, PACED.params(step_size=0.01 + nudge), state, *data)[1].prediction[-1]
        for nudge in (1e-4, -1e-4)
    )
    assert slopes[0] == pytest.approx((above - below) / 2e-4, rel=0.01)
    assert 0 != slopes[0] != slopes[1]


def test_each_lane_of_a_nested_vmap_is_its_own_run():
    data, keys = busy_stream(300), jax.random.split(jax.random.key(0), 2)
    lanes, labels = jaxgt.grid(DEFAULT.params(), step_size=[0.01, 1e3])

    def predictions(params, key):
        return scan(DEFAULT, params, DEFAULT.init(params, key), *data)[1].prediction

    together = jax.jit(jax.vmap(jax.vmap(predictions, (None, 0)), (0, None)))(lanes, keys)
    assert np.isfinite(together).all()
    for lane, seed in np.ndindex(2, 2):
        params = DEFAULT.params(step_size=labels["step_size"][lane])
        _, alone = run(DEFAULT, params, DEFAULT.init(params, keys[seed]), *data)
        np.testing.assert_allclose(together[lane, seed], alone.prediction, atol=1e-5)


@for_agents("default", "thesis")
def test_learn_and_search_can_each_be_turned_off(agent):
    params, state = trained(agent)
    before, data = agent.inspect(params, state), busy_stream(100, seed=1)

    def carry_on(**flags):
        last, info = run(agent, params, state, *data, **flags)
        return agent.inspect(params, last), info

    after, info = carry_on(search=False)
    static = lambda state, inputs: agent.step(params, state, *inputs, search=False)  # noqa: E731
    chex.assert_trees_all_close(
        jax.lax.scan(static, state, data)[1].prediction, info.prediction, atol=1e-6
    )
    assert not info.replaced.any()
    chex.assert_trees_all_equal((after.source, after.pattern), (before.source, before.pattern))
    assert np.any(after.weight != before.weight)

    after, info = carry_on(learn=False)
    kept = ~np.array(info.replaced).any(axis=0)
    assert not kept.all()
    kept[-1] = agent is THESIS  # the default's bias takes over the means of those that go
    for name in ("weight", "step_size", "utility")[: 3 if agent is THESIS else 2]:
        np.testing.assert_array_equal(getattr(after, name)[kept], getattr(before, name)[kept])


@for_agents("default", "thesis", "designed", "rtu")
def test_reset_forgets_the_past_but_not_the_weights(agent):
    params, state = trained(agent)
    frozen = {"learn": False, "search": False}
    elsewhere, _ = run(agent, params, state, *busy_stream(50, seed=1), **frozen)
    data, first = (np.ones((50, 8), np.float32), np.ones(50, np.float32)), np.arange(50) == 0
    infos = [
        run(agent, params, past, *data, search=False, reset=first)[1] for past in (state, elsewhere)
    ]
    chex.assert_trees_all_equal(*infos)
    assert infos[0].prediction[0] != 0


@for_agents("thesis", "designed", "bptt", "rtu")
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_value_is_the_last_good_one(agent, bad):
    observations, cumulants = busy_stream(200)
    observations[0], cumulants[0] = 0, 0
    observations[50:120, 3], cumulants[60:65] = observations[49, 3], cumulants[59]
    params, state = start(agent)
    expected_state, expected = run(agent, params, state, observations, cumulants)

    observations[0] = observations[50:120, 3] = cumulants[0] = cumulants[60:65] = bad
    last, info = run(agent, params, state, observations, cumulants)
    chex.assert_trees_all_equal((last, info.prediction), (expected_state, expected.prediction))
    np.testing.assert_array_equal(info.held_inputs, ~np.isfinite(observations))
    np.testing.assert_array_equal(info.held_cumulant, ~np.isfinite(cumulants))


@pytest.mark.parametrize("lost", ["cumulant", "observation"])
def test_a_long_outage_during_the_us_does_not_undo_learning(lost):
    agent, (observations, cumulants) = (
        jaxgt.Agent.paced(12),
        stream(jaxgt.TraceConditioning(), 100_000),
    )
    targets, (params, state) = returns(cumulants, 0.9), start(agent)
    first = 60_001 + np.argmax(cumulants[60_000:])
    back = first + 30_000
    (cumulants if lost == "cumulant" else observations)[first:back] = np.nan
    _, info = run(agent, params, state, observations, cumulants)
    assert np.flatnonzero(info.paused).tolist() == list(range(first + 10, back))
    errors = (np.asarray(info.prediction) - targets) ** 2
    assert not info.replaced[first + 10 : back].any()
    assert errors[back + 300 : back + 2300].mean() < 0.5 * errors[300:2300].mean()
    assert errors[back + 2300 : back + 7300].mean() < 1.25 * errors[first - 5000 : first].mean()


@pytest.mark.parametrize(
    ("agent", "step_size"),
    [
        (jaxgt.Agent(1, 0), 0.1),
        (jaxgt.Agent.thesis(1, 0), 0.001),
        (jaxgt.DesignedAgent(1, "presence"), 0.003),
        (jaxgt.BpttAgent(1, "rnn", 1, truncation=1, update_every=7), 0.01),
        (jaxgt.RtuAgent(1, 1), 0.003),
    ],
    ids=["default", "thesis", "designed", "bptt", "rtu"],
)
def test_a_discount_of_0_ends_an_episode(agent, step_size):
    """The cumulant is 1, and each step is the last with probability 0.1."""
    params, state = start(agent, step_size=step_size)
    ends = np.random.default_rng(0).random(40_001) < 0.1

    def step(state, flags):
        now = params._replace(discount=jnp.where(flags[1], 0, 0.9))
        state, info = agent.step(now, state, jnp.zeros(1), 1.0, reset=flags[0])
        return state, info.prediction

    predictions = jax.lax.scan(step, state, (ends[:-1], ends[1:]))[1]
    assert predictions[-20_000:].mean() == pytest.approx(1 / (1 - 0.9 * 0.9), rel=0.06)


def test_capacity_may_grow_mid_run_but_keeps_filled_slots():
    params, state = trained(THESIS, trace_capacity=5, imprint_capacity=0)
    assert THESIS.inspect(params, state).live[:26].sum() == 5
    for capacity in (12, 3):
        params = THESIS.params(trace_capacity=capacity, imprint_capacity=0)
        state, _ = run(THESIS, params, state, *busy_stream(400))
        assert np.flatnonzero(THESIS.inspect(params, state).live[:26]).tolist() == list(range(12))


def test_imprints_work_without_traces():
    agent = jaxgt.Agent.thesis(8, max_traces=0, max_imprints=4)
    assert agent.inspect(*trained(agent)).pattern.any()


def test_presets_are_hashable_and_named():
    assert {jaxgt.Agent(12), jaxgt.Agent.v1(12)} == {jaxgt.Agent(12)}
    agents = jaxgt.Agent(12), DEFAULT, THESIS, jaxgt.Agent.paced(12), PACED
    assert [agent.name for agent in agents] == ["v1", "custom", "thesis", "paced", "custom"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: THESIS.params(lambda_=1.1), r"lambda_ is 1.1; pass a number in \[0, 1\]"),
        (lambda: THESIS.params(discount=-0.1), "discount is -0.1"),
        (lambda: THESIS.params(discount=np.nan), "discount is nan"),
        (lambda: THESIS.params(step_size=-1), "step_size is -1; pass a number of at least 0"),
        (lambda: THESIS.params(step_size="big"), "step_size is 'big'"),
        (lambda: THESIS.params(stepsize=1), "did you mean 'step_size'"),
        (lambda: THESIS.params(trace_capacity=21), r"whole number in \[0, 20\]"),
        (lambda: DESIGNED.params(discount=2), "discount is 2"),
        (lambda: jaxgt.Agent(0), "num_inputs is 0"),
        (lambda: jaxgt.Agent(3, max_traces=2.5), "max_traces is 2.5"),
        (lambda: jaxgt.Agent.thesis(3, onsets="no"), "onsets is 'no'; pass True or False"),
        (lambda: jaxgt.Agent.thesis(1, max_imprints=2), "no input is imprintable"),
        (lambda: jaxgt.Agent.thesis(3, not_imprintable=[3]), "not_imprintable is 3"),
        (lambda: jaxgt.Agent.thesis(3, 5, 5, fixed=True), "fixed baseline has no imprints"),
        (lambda: jaxgt.Agent.thesis(3, weigted=True), "did you mean 'weighted'"),
        (lambda: jaxgt.DesignedAgent(3, "tiles"), "unknown representation"),
        (lambda: THESIS.step(*start(THESIS), np.ones(7), 0), r"observation has shape \(7,\)"),
        (lambda: THESIS.step(*start(THESIS), np.ones(8), np.ones(2)), "cumulant has shape"),
        (
            lambda: DEFAULT.step(*start(jaxgt.Agent(8)), np.ones(8), 0),
            "not one state of this agent",
        ),
        (lambda: DEFAULT.step(*start(THESIS), np.ones(8), 0), "from this agent's params"),
        (lambda: start(DEFAULT, discount=[0.5, 0.9]), "but num_predictions is None"),
        (lambda: DEFAULT.init(DEFAULT.params(), 0), r"pass jax.random.key\(0\)"),
        (lambda: THESIS.step(*start(THESIS), {"a": 1}, 0), "observation is a dict"),
        (lambda: jaxgt.Agent(3, num_predictions=0), "num_predictions is 0"),
        (lambda: jaxgt.Agent(3, tester=jaxgt.Tester), "pass an object with rank"),
        (lambda: jaxgt.Agent.v1(3, perod=5), "did you mean 'period'"),
        (lambda: jaxgt.Generator(deep_share=2), "deep_share is 2"),
        (lambda: jaxgt.BpttAgent(3, "ltsm"), "did you mean 'lstm'"),
        (lambda: jaxgt.CcnAgent(3).params(stage_steps=0), "stage_steps is 0"),
        (
            lambda: THESIS.step(*start(jaxgt.Agent.thesis(8)), np.ones(8), 0),
            "not one state of this agent",
        ),
        (lambda: THESIS.step(*start(THESIS)[::-1], np.ones(8), 0), r"\(params, state\)"),
        (lambda: jaxgt.grid(THESIS.params(), step_size=[1, -2]), "step_size is -2"),
        (lambda: jaxgt.grid(THESIS.params(), trace_capacity=[5, 21]), "above the 20"),
        (lambda: jaxgt.grid(THESIS.params(), alpha=[1]), "unknown parameter 'alpha'"),
    ],
)
def test_bad_input_gets_one_line(mistake, message):
    with pytest.raises(jaxgt.JaxgtError, match=message) as caught:
        mistake()
    assert "\n" not in str(caught.value)


def test_params_lets_tracers_through():
    made = jax.jit(jax.vmap(lambda x: THESIS.params(step_size=x).step_size))(jnp.array([0.5, -1]))
    assert made.tolist() == [0.5, -1]

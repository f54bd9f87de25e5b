"""What `Agent.v2` learns and survives. The runs share one compiled program."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.signal import lfilter

import jaxgt
from jaxgt import plots
from tests.helpers import returns

AGENT, NAMES, CHUNK = jaxgt.Agent.v2(3, slots=48, num_predictions=2), ["a", "b", "c"], 1024


@jax.jit
def _chunk(params, state, stream):
    def step(state, x):
        learn, search, reset = x[2:]
        return AGENT.step(params, state, x[0], x[1], learn=learn, search=search, reset=reset)

    return jax.lax.scan(step, state, stream)


def run(seen, cumulants, state=None, learn=True, search=True, reset=False, **values):
    """A single column of cumulants is asked about twice."""
    params = AGENT.params(**{"discount": np.zeros(2)} | values)
    state = AGENT.init(params, jax.random.key(0)) if state is None else state
    cumulants = np.broadcast_to(np.reshape(cumulants, (len(seen), -1)), (len(seen), 2))
    flags = [np.broadcast_to(flag, len(seen)) for flag in (learn, search, reset)]
    stream, infos = (np.float32(seen), np.float32(cumulants), *flags), []
    for start in range(0, len(seen), CHUNK):
        state, info = _chunk(params, state, [x[start : start + CHUNK] for x in stream])
        infos.append(info)
    return state, jax.tree.map(lambda *parts: np.concatenate(parts), *infos)


def noise(chunks, seed=0):
    return np.random.default_rng(seed).normal(size=(chunks * CHUNK, 3))


def error(info, cumulants, discount=0.0, last=4000, which=0):
    wanted = returns(cumulants, discount)[-last:-200]
    return np.sqrt(np.mean((info.prediction[-last:-200, which] - wanted) ** 2)) / wanted.std()


def described(state, prediction=0):
    return jaxgt.describe(AGENT.inspect(AGENT.params(), state), NAMES, prediction)


def lagged_product(seen):
    return (
        np.roll(seen[:, 0], 3) * np.roll(seen[:, 1], 2) + 0.1 * noise(len(seen) // CHUNK, 9)[:, 0]
    )


def test_it_finds_a_delay_and_a_product_and_says_so():
    seen = noise(60)
    cumulants = np.column_stack([1e4 * np.roll(seen[:, 2], 41), 1e-4 * lagged_product(seen)])
    state, info = run(seen, cumulants)
    assert error(info, cumulants[:, 0]) < 1e-3
    assert error(info, cumulants[:, 1], which=1) < 0.12  # the noise leaves 0.1
    assert described(state)[0].timing == "c 40 steps ago"
    assert set(described(state, 1)[0].timing.split(" × ")) == {"(a 2 steps ago)", "(b 1 step ago)"}
    table = AGENT.inspect(AGENT.params(), state)
    trees = plots.dependency_graph(table, NAMES, ax=Figure().subplots()).get_yticklabels()
    assert sum(int(tree.get_text()[3:-1]) for tree in trees) == table.admitted[: AGENT.slots].sum()
    bars = plots.feature_worth(table, NAMES, ax=Figure().subplots(), prediction=1)
    assert bars.get_yticklabels()[0].get_text().startswith("product")


def test_worth_ranks_and_the_table_gives_the_prediction():
    seen = noise(12)
    seen[:, 1] = seen[:, 0] + 0.02 * seen[:, 1]  # a and b need large weights, for little
    cumulants = np.roll(20 * (seen[:, 1] - seen[:, 0]) + seen[:, 2], 1)
    state, info = run(seen[:-CHUNK], cumulants[:-CHUNK], search=False)
    best, *others = described(state)
    assert best.name == "c"
    assert abs(best.weight) < abs(others[0].weight) / 10
    assert best.utility == pytest.approx(1 / (1 + 2 * 0.4**2), abs=0.02)
    state, info = run(seen[-CHUNK:], cumulants[-CHUNK:], state, learn=False, link=0)
    table = AGENT.inspect(AGENT.params(), state)
    np.testing.assert_allclose(table.activation, info.features[-1], atol=1e-5)
    np.testing.assert_allclose(info.features @ table.weight.T, info.prediction, atol=1e-3)
    assert len(plots.feature_worth(table, NAMES, ax=Figure().subplots(), count=2).patches) == 2


def test_the_link_finds_a_staircase_on_the_whole_sum():
    seen = noise(60)
    cumulants = np.roll(np.round(np.tanh(seen @ [0.4, 0.3, -0.5]) * 2), 1)
    linked, linear = (run(seen, cumulants, search=False, link=link)[1] for link in (1, 0))
    np.testing.assert_array_equal(linked.features, linear.features)
    assert error(linked, cumulants) < 0.5 * error(linear, cumulants)


def test_a_discounted_return_is_that_of_the_equations():
    level = lfilter([1], [1, -0.8], noise(30)[:, 0]) + 1000
    _, info = run(np.tile(level[:, None], 3), level, discount=np.array([0.5, 0.99]))
    for which, discount in enumerate((0.5, 0.99)):
        ideal = 1000 / (1 - discount) + (level - 1000) * 0.8 / (1 - 0.8 * discount)
        assert np.abs(info.prediction[-2000:, which] - ideal[-2000:]).mean() < 0.2 / (1 - discount)


def test_it_remembers_the_size_of_a_cue():
    seen, rng = 0 * noise(30), np.random.default_rng(0)
    times = np.cumsum(rng.integers(40, 80, 400))
    seen[times, 0] = rng.uniform(0.2, 1, 400)
    info = run(seen, np.roll(seen[:, 0], 12))[1]
    np.testing.assert_allclose(
        info.prediction[times[-30:] + 11, 0], seen[times[-30:], 0], atol=0.02
    )


def test_a_clock_spans_more_than_any_tap():
    seen = 0 * noise(200)
    times = np.cumsum(np.random.default_rng(0).integers(250, 400, 550))
    seen[times, 0] = 1
    cumulants = np.convolve(seen[:, 0], np.arange(190) >= 170)[: len(seen)]
    state, info = run(seen[: 170 * CHUNK], cumulants[: 170 * CHUNK], discount=np.full(2, 0.9))
    assert error(info, cumulants[: 170 * CHUNK], 0.9) < 0.25
    assert {"timer", "countdown"} & {feature.kind for feature in described(state)[:5]}


@pytest.mark.parametrize(
    ("column", "steps", "value"),
    [(0, slice(40_000, 40_025), -999), (0, 0, 1e9), (3, 0, 1e9), (3, 40_000, 1e6), (0, 45, 1e6)],
)
def test_a_glitch_is_held_and_does_no_lasting_harm(column, steps, value):
    seen = noise(60)
    cumulants = lagged_product(seen)
    both = np.column_stack([seen, cumulants])
    both[steps, column] = value
    info = run(both[:, :3], both[:, 3])[1]
    held = np.column_stack([info.held_inputs, info.held_cumulant])[steps, column]
    assert steps == 0 or held.all()
    assert error(info, cumulants) < 0.12


def test_an_outage_of_one_input_is_waited_out():
    seen = noise(30)
    cumulants = np.roll(seen[:, 0], 2)
    seen[20_000:21_000, 0] = np.nan
    assert error(run(seen, cumulants)[1], cumulants) < 0.01  # learning from it gives 0.1


@pytest.mark.parametrize("out", [np.arange(60 * CHUNK) > 20_000, np.arange(60 * CHUNK) % 100 > 60])
def test_a_change_is_learned_beside_an_input_that_has_died_or_often_drops_out(out):
    seen = noise(60)
    cumulants = np.roll(seen[:, 0], 2) * np.where(np.arange(len(seen)) < 28_000, 1, -1)
    seen[out, 1] = np.nan
    assert error(run(seen, cumulants)[1], cumulants) < 0.03


def test_a_shift_that_lasts_is_believed_and_learned():
    seen = noise(60)
    cumulants = np.roll(seen[:, 0], 2)
    seen[30_000:, 0] = 100 - seen[30_000:, 0]
    info = run(seen, cumulants)[1]
    assert not info.held_inputs[30_500:].any()
    assert error(info, cumulants) < 0.05


def test_a_world_that_has_changed_is_forgotten():
    seen = noise(68)
    cumulants = np.roll(seen[:, 0], 1) * np.where(np.arange(len(seen)) < 45_000, 1, -1)
    alert, slow = (run(seen, cumulants, vigilance=vigilance)[1] for vigilance in (1, 0))
    assert error(alert, cumulants) < 0.2 * error(slow, cumulants)


@pytest.mark.parametrize("spare", ["constant", "copy", "missing", "late"])
def test_a_useless_input_does_no_harm(spare):
    seen = noise(60)
    late = np.where(np.arange(len(seen)) < 5000, np.nan, 1e4 + seen[:, 2])
    seen[:, 2] = {"constant": 7, "copy": seen[:, 0], "missing": np.nan, "late": late}[spare]
    assert error(run(seen, lagged_product(seen))[1], lagged_product(seen)) < 0.12


def test_where_there_is_little_to_learn_it_loses_little():
    draws = noise(40)
    walk, ramp = draws[:, 0].cumsum(), np.arange(len(draws), dtype=float)
    for level, most in ((walk, 1.02), (ramp, 0.1)):
        misses = run(np.tile(level[:, None], 3), level)[1].prediction[:-1, 0] - level[1:]
        assert (
            np.sqrt(np.mean(misses[-10_000:] ** 2) / np.mean(np.diff(level)[-10_000:] ** 2)) < most
        )
    assert error(run(draws, noise(40, 1)[:, 0])[1], noise(40, 1)[:, 0]) < 1.005


def test_flags():
    seen = noise(8)
    state, info = run(seen, lagged_product(seen))
    assert info.replaced[:, :48].any()
    assert not info.replaced[:, 48:].any()
    frozen, info = run(seen, seen[:, 0], state, learn=False)
    chex.assert_trees_all_equal(frozen._learned, state._learned)
    assert not info.replaced.any()
    fixed, info = run(seen, seen[:, 0], state, search=False)
    before, after = (AGENT.inspect(AGENT.params(), each) for each in (state, fixed))
    assert (before.admitted == after.admitted).all()
    assert not info.replaced.any()
    assert (before.weight != after.weight).any()
    # A flag that is off whenever a block would end only delays it.
    most = np.arange(len(seen)) % 128 != 127
    assert run(seen, seen[:, 0], learn=most, search=most)[1].replaced.any()


def test_nothing_crosses_a_reset():
    seen = noise(10)
    state = run(seen, lagged_product(seen))[0]
    others = [run(noise(1, seed), np.zeros(CHUNK), state, learn=False)[0] for seed in (1, 2)]
    first = np.arange(CHUNK) == 0
    one, two = (run(seen[:CHUNK], np.zeros(CHUNK), s, learn=False, reset=first)[1] for s in others)
    np.testing.assert_array_equal(one.features, two.features)


def test_a_saved_agent_carries_on(tmp_path):
    seen = noise(4)
    state = run(seen, lagged_product(seen))[0]
    jaxgt.save_state(tmp_path / "v2.npz", AGENT, AGENT.params(), state)
    agent, _, loaded = jaxgt.load_agent(tmp_path / "v2.npz")
    assert agent == AGENT
    chex.assert_trees_all_equal(*(run(seen, seen[:, 0], each)[1] for each in (state, loaded)))


def test_bad_input_is_named():
    params = AGENT.params()
    state, seen = AGENT.init(params, jax.random.key(0)), np.zeros(3)
    other = jaxgt.Agent.v2(3, slots=40, num_predictions=2)
    for cause, call in {
        "unknown option 'max_traces'": lambda: jaxgt.Agent.v2(3, max_traces=5),
        "num_inputs is 5000.*WideAgent": lambda: jaxgt.LeastSquaresAgent(5000),
        "unknown parameter 'step_size'": lambda: AGENT.params(step_size=0.1),
        "bootstrap is 1": lambda: AGENT.params(bootstrap=1),
        "tolerance is inf.*and finite": lambda: AGENT.params(tolerance=np.inf),
        "but got AgentParams": lambda: AGENT.init(jaxgt.Agent(3).params(), jax.random.key(0)),
        "cumulant has shape.*num_predictions": lambda: AGENT.step(params, state, seen, 0.0),
        "not one state of this agent.*=40": lambda: other.step(params, state, seen, seen[:2]),
    }.items():
        with pytest.raises(jaxgt.JaxgtError, match=cause):
            call()


def test_its_types_hold_with_x64_and_under_vmap_and_grad():
    agent = jaxgt.Agent.v2(2, slots=8)

    def layout(tree):
        return [(leaf.shape, leaf.dtype, leaf.weak_type) for leaf in jax.tree.leaves(tree)]

    def lane(key, seen):
        state = agent.init(agent.params(), key)
        after, info = agent.step(agent.params(), state, seen, 1)
        assert layout(after) == layout(state)
        assert all(leaf.dtype.itemsize <= 4 for leaf in jax.tree.leaves((after, info)))
        return info.prediction

    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"):
        keys = jax.random.split(jax.random.key(0), 3)
        slopes = jax.eval_shape(jax.vmap(jax.grad(lane, 1)), keys, jnp.ones((3, 2)))
    assert slopes.shape == (3, 2)


def test_a_memory_takes_its_features(tmp_path):
    seen, later = noise(12) + 50, noise(1, seed=1) + 50
    state, _ = run(seen, lagged_product(seen - 50))
    resets = np.arange(CHUNK) % 300 == 0
    info = run(later, np.zeros(CHUNK), state, learn=False, reset=resets)[1]
    memory, bank = jaxgt.Memory.from_agent(AGENT, state, jax.random.key(0), slots=1, candidates=1)
    jaxgt.save_state(tmp_path / "bank.npz", memory, memory.params(), bank)
    memory, _, bank = jaxgt.load_agent(tmp_path / "bank.npz")

    def step(carry, now):
        return memory.step(bank, carry, now[0], reset=now[1])

    features = jax.lax.scan(step, memory.initial_carry(bank), (later, resets))[1]
    assert np.sum(info.features[:, :48].std(axis=0) > 0) >= 3
    np.testing.assert_allclose(features[:, 4:-1], info.features[:, :48], atol=1e-3)

"""Kinds of feature, learners and generators that come from outside the package."""

import dataclasses
import functools
import pickle
import warnings

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.features.kinds import KindPool
from tests.agents.parts import Averager, Latch
from tests.helpers import busy_stream, history, returns, run, start

pytestmark = pytest.mark.usefixtures("_quick_compiles")
LATCHED = jaxgt.Agent(8, 6, 2, period=10, kinds=[Latch(3), Latch(4)])
LATCHES = slice(16, 23)


@functools.cache
def latched_history():
    return history(LATCHED, LATCHED.params(maturity=2, patience=1), *busy_stream(3000))


def test_each_latch_follows_its_sources_and_starts_afresh():
    info, after = latched_history()
    sources = np.concatenate([pool.sources for pool in after.pools], axis=1)
    held = np.zeros(7)
    for t in range(1, len(sources)):
        high = info.features[t, sources[t - 1]] > 0.3
        held = after.live[t - 1, LATCHES] * np.where(high[:, 0], 1, np.where(high[:, 1], 0, held))
        np.testing.assert_array_equal(info.features[t, LATCHES], held, str(t))
        held[info.replaced[t, LATCHES]] = 0
    assert info.features[:, LATCHES].any(axis=0).all()
    assert info.replaced[:, LATCHES].sum() > 50
    for name in ("weight", "activation", "admitted", "age"):
        assert not getattr(after, name)[info.replaced].any(), name


def test_what_a_latch_reads_stays_for_as_long_as_it_does():
    info, after = latched_history()
    sources = np.concatenate([pool.sources for pool in after.pools], axis=1)
    live = after.live[:-1, LATCHES]
    read = sources[:-1][live]
    times = np.nonzero(live)[0][:, None] + 1
    assert set(read.ravel()) == set(range(16))
    assert after.live[times, read].all()
    assert not info.replaced[times, read].any()
    assert info.replaced[300:, :8].any(axis=0).sum() > 4  # and is let go afterwards


def test_a_latch_is_described():
    _, after = latched_history()
    last = jax.tree.map(lambda values: values[-1], after)
    described = {feature.row: feature for feature in jaxgt.describe(last, "ABCDEFGH")}
    first, second = (described[row].name for row in last.pools[1].sources[0])
    assert str(described[19]).startswith(f"latch 19 ← {first}")
    assert described[19].timing == f"on from {first} until {second}"
    assert [described[row].name for row in (8, 15, 23)] == ["A", "H", "bias"]


def test_the_search_finds_the_latch_that_a_task_needs():
    """The cumulant is 1 from input 0 until input 1, which come about every 50 steps."""
    observations = np.float32(np.random.default_rng(0).random((30_000, 4)) < 0.02)
    times = np.arange(len(observations))[:, None]
    latest = np.maximum.accumulate(observations * times)
    cumulants = np.float32(latest[:, 0] >= latest[:, 1])
    agent = jaxgt.Agent(4, 0, period=20, kinds=[Latch(4)])
    params, state = start(agent, discount=0.5)
    state, info = run(agent, params, state, observations, cumulants)
    targets = returns(cumulants, 0.5)
    assert np.mean((info.prediction - targets)[-5000:-50] ** 2) < 0.2 * targets.var()
    best = max(jaxgt.describe(agent.inspect(params, state)), key=lambda feature: feature.utility)
    assert best.timing in ("on from input 0 until input 1", "on from input 1 until input 0")

    assert info.features[-1, 4:8].any()
    _, info = run(agent, params, state, 0 * observations, cumulants, reset=True)
    assert not info.features[:, 4:8].any()


def test_a_value_that_is_not_finite_counts_as_0():
    class Logarithm(Latch):
        def step(self, numbers, held, sources):
            return held, jnp.log(sources[0])

    pool = KindPool(Logarithm(), np.ones(3, bool), np.arange(3)[:, None], None)
    assert pool.advance(jnp.zeros(3), jnp.array([-1, 0, np.e]))[1].round(3).tolist() == [0, 0, 1]


def test_a_kind_keeps_its_types_under_every_transformation():
    agent, builder = jaxgt.Agent(2, 0, kinds=[Latch()]), jaxgt.StateBuilder(2, 0, kinds=[Latch()])

    def lane(key, observations):
        def step(states, x):
            built, features = builder.step(builder.params(), states[0], x)
            built, _ = builder.search(builder.params(), built, features)
            state, info = agent.step(agent.params(), states[1], x, x[0])
            return (built, state), info.prediction

        states = builder.init(builder.params(), key), agent.init(agent.params(), key)
        return jax.lax.scan(step, states, observations)[1].sum()

    mesh, spec = jax.sharding.Mesh(jax.devices()[:2], "lanes"), jax.sharding.PartitionSpec("lanes")
    slopes = jax.shard_map(jax.vmap(jax.grad(lane, 1)), mesh=mesh, in_specs=spec, out_specs=spec)
    with jax.enable_x64():
        keys, observations = jax.random.split(jax.random.key(0), 4), jnp.ones((4, 5, 2), "float32")
        assert jax.eval_shape(slopes, keys, observations).shape == (4, 5, 2)


def test_a_learner_brings_traced_numbers_of_its_own(tmp_path):
    agent = jaxgt.LinearAgent(2, learner=Averager())
    params, state = start(agent, gain=-3)
    assert isinstance(params, jaxgt.AgentParams)
    assert jaxgt.Agent(2, learner=Averager()).params().gain == 2

    chex.assert_trees_all_equal(pickle.loads(pickle.dumps(params)), params)
    with pytest.raises(jaxgt.JaxgtError, match="the params lack 'gain'"):
        agent.init(jaxgt.LinearAgent(2).params())

    lanes, _ = jaxgt.grid(params, gain=[1, 4])
    predict = lambda params: agent.step(params, state, jnp.zeros(2), 1.0)[1].prediction  # noqa: E731
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(predict)))(lanes)
    assert (values.tolist(), slopes.gain.tolist()) == ([0.5, 2], [0.5, 0.5])

    jaxgt.save_state(tmp_path / "state.npz", agent, params, state)
    assert jaxgt.load_state(tmp_path / "state.npz", agent)[0].gain == -3
    study = jaxgt.prediction_study(
        agent, jaxgt.TraceConditioning(0), {"gain": [1, 2]}, seeds=1, steps=9
    )
    first, second = study._lanes
    assert (first.group == second.group, first.key == second.key) == (True, False)
    with pytest.raises(jaxgt.JaxgtError, match="gain is nan; pass a finite number"):
        agent.params(gain=np.nan)


@dataclasses.dataclass(frozen=True)
class OutOfRange:
    def trace(self, key, context):
        return context.deep_trace(context.inputs[0], 1.5)

    def imprint(self, key, context):
        return context.imprint(jnp.zeros(8))


def test_proposals_that_are_all_out_of_range_are_counted_and_warned_of():
    agent = jaxgt.Agent(8, 3, 1, period=10, generator=OutOfRange(), kinds=[Latch(1, shift=99)])
    with pytest.warns(UserWarning, match="out of range") as early:
        params, state = start(agent)
    state, _ = run(agent, params, state, *busy_stream(300))
    assert agent.dropped(state) == {"traces": 30 * 8, "imprints": 30, "latch": 30 * 8}
    with pytest.warns(UserWarning, match="out of range") as late:
        agent.inspect(params, state)
    for caught in (early, late):
        assert sum("out of range" in str(each.message) for each in caught) == 3
    assert late.pop(UserWarning).filename == __file__
    with warnings.catch_warnings(action="error"):
        LATCHED.params()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"slots": 0}, "Faulty.slots is 0"),
        ({"init": None}, "pass an object with propose, init, step"),
        ({"propose": lambda *_: (0, ())}, "a vector of integer rows"),
        ({"step": lambda *_: (True, 0.0)}, r"returns bool\[\] and.*like init's, float32\[\]"),
        ({"step": lambda self, numbers, held, sources: (held, sources)}, "and a scalar"),
    ],
)
def test_a_faulty_kind_is_named(members, message):
    methods = {name: getattr(Latch, name) for name in ("slots", "propose", "init", "step", "shift")}

    def step():
        agent = jaxgt.Agent(2, 0, kinds=[type("Faulty", (), methods | members)()])
        agent.step(*start(agent), jnp.zeros(2), 0.0)

    with pytest.raises(jaxgt.JaxgtError, match=message):
        jax.eval_shape(step)

"""`Agent.v1`'s search: its bookkeeping, its tester, and generators that users write."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.search.schedule import Schedule
from jaxgt.search.stats import SlotStats
from tests.agents.test_v1 import BUSY, PERIOD, SLOTS, TRACES
from tests.helpers import busy_stream, run, start

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def carry_on(params, state, times=1):
    for seed in range(times):
        state, _ = run(BUSY, params, state, *busy_stream(400, seed))
    return state


def test_no_slot_is_held_by_a_feature_that_has_gone():
    params = BUSY.params(maturity=4, patience=10)
    state = carry_on(params, start(BUSY)[1], times=15)
    described = {f.row: f for f in jaxgt.describe(BUSY.inspect(params, state))}
    source, expected = np.asarray(BUSY.inspect(params, state).source), np.zeros(SLOTS + 8, int)
    for row in np.flatnonzero((source >= 0) & (source < TRACES)):
        expected[source[row]] += 1
        expected[described[source[row]].root] += described[row].kind == "imprint"
    assert expected.any()
    np.testing.assert_array_equal(state._features.slots.stats.holds, expected)


def test_capacity_may_grow_mid_run_but_keeps_filled_slots():
    _, state = start(BUSY)
    for capacity, live in ((5, 5), (12, 12), (3, 12)):
        params = BUSY.params(trace_capacity=capacity, imprint_capacity=0)
        state = carry_on(params, state)
        assert np.flatnonzero(BUSY.inspect(params, state).live[:SLOTS]).tolist() == [*range(live)]


@pytest.mark.parametrize("slots", [(0, 0), (0, 3)])
def test_either_pool_may_be_missing(slots):
    agent = jaxgt.Agent(8, *slots, period=PERIOD)
    params, state = start(agent)
    state, info = run(agent, params, state, *busy_stream(400))
    assert agent.inspect(params, state).live.all()
    assert np.isfinite(info.prediction).all()


@dataclasses.dataclass(frozen=True)
class Eager:
    def rank(self, params, stats):
        return jnp.full_like(stats.utility, -jnp.inf)


def test_a_part_whose_settings_its_hash_would_miss_is_refused():
    class Sly(jaxgt.Generator):
        def __init__(self, delay):
            self.delay = delay

    with pytest.raises(jaxgt.JaxgtError, match="generator's 'delay' is not a field"):
        jaxgt.Agent(3, generator=Sly(5))


def test_a_round_waits_for_a_flag_that_was_on():
    def ends(learn):
        schedule, found = Schedule.start(), []
        for t, flag in enumerate(learn):
            schedule, due = schedule.advance(3, bool(flag), True)
            found += [t] * bool(due)
        return found

    assert ends([1, 1, 0, 1, 1, 0, 0, 1]) == [3, 7]
    assert ends([1, 0, 0, 0, 0, 0, 0, 0, 0]) == [5, 8]


@pytest.mark.filterwarnings("ignore:.*all .* proposals of imprints")
def test_unsound_proposals_are_dropped_and_empty_slots_come_first():
    @dataclasses.dataclass(frozen=True)
    class Careless:
        def trace(self, key, context):
            first = context.inputs[0]
            proposals = [
                context.deep_trace(first, 0.25),
                context.deep_trace(first, 1.5),
                context.deep_trace(first, jnp.nan),
                context.deep_trace(-1, 0.5),
                context.deep_trace(999, 0.5),
                context.deep_trace(context.imprints[0], 0.5),
                context.timer(context.edge(first), 3, 0),
                context.timer(first, 3, 1),
                context.timer(context.edge(0), 3, 1),
                context.deep_trace(context.edge(first), 0.5),
                context.timer(context.edge(first), 3, 1, stop=jnp.int32(0)),
            ]
            which = jax.random.randint(key, (), 0, len(proposals))
            return jax.tree.map(lambda *fields: jnp.stack(fields)[which], *proposals)

        def imprint(self, key, context):
            return context.imprint(jnp.ones(8), gate=context.inputs[0])

    agent = jaxgt.Agent(8, 6, 2, period=PERIOD, generator=Careless(), tester=Eager())
    params, state = start(agent)
    features = agent.inspect(params, run(agent, params, state, *busy_stream(2000))[0])
    assert features.source[:8].tolist() == [8] * 6 + [-1] * 2
    assert features.decay[:6].tolist() == [0.25] * 6


def test_the_tester_by_hand():
    """Slots: young, promising, failed, long failed, settling, weak, strong, empty."""
    stats = SlotStats(
        live=np.arange(8) < 7,
        admitted=np.array([0, 0, 0, 0, 1, 1, 1, 0], bool),
        utility=np.float32([0, 0, 0, 0, 0.125, 0.25, 0.5, 0]),
        evidence=np.float32([0, 1, 0.1, 1, 0, 0, 0, 0]),
        age=np.float32([11, 99, 12, 101, 100, 100, 100, 0]),
        tenure=np.float32([0, 0, 0, 0, 55, 57, 90, 0]),
    )
    ranks = jaxgt.Tester().rank(BUSY.params(), stats)[:7]
    assert ranks.tolist() == [np.inf, np.inf, -12, -101, np.inf, 0.25, 0.5]
    ranks = jaxgt.Tester().rank(BUSY.params(protection=0.6), stats)[:7]
    assert ranks.tolist() == [np.inf, np.inf, -12, -101, np.inf, np.inf, np.inf]

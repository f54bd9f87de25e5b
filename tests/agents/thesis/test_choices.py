import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxgt._xla.random import Stream
from jaxgt._xla.reductions import NONE, magnitude_bits
from jaxgt.agents.thesis.draws import Draws
from jaxgt.agents.thesis.ranks import kth_smallest
from jaxgt.agents.thesis.slots import Occupancy, Pool
from jaxgt.agents.thesis.tester import cull
from jaxgt.features.traces import weighted_source


def many(choose):
    keys = jax.random.split(jax.random.key(0), 20_000)
    return np.asarray(jax.jit(jax.vmap(lambda key: choose(Draws(Stream.from_key(key)))))(keys))


@pytest.mark.parametrize("guess", [0, 0.5, 7, np.nan])
def test_the_walk_finds_every_rank_among_ties_and_nans(guess):
    values = np.array([3, 0, np.nan, 1, 1, np.inf, 0, 1e-30, 1], np.float32)
    find = jax.vmap(kth_smallest, (None, 0, None))
    found = find(magnitude_bits(values), jnp.arange(9), magnitude_bits(jnp.float32(guess)))
    np.testing.assert_array_equal(found.view(np.float32), np.sort(values))


def test_weighted_sources_follow_eq_4_2():
    weights = jnp.array([0.1, 0, -0.6, 0.05, 0.25])
    counts = np.bincount(many(lambda draws: weighted_source(weights, draws.source_waits(0, 5))))
    assert counts[1] == 0
    assert stats.chisquare(counts[[0, 2, 3, 4]], [2000, 12_000, 1000, 5000]).pvalue > 1e-3
    assert weighted_source(0 * weights, jnp.ones(5)) == NONE


def test_removal_is_uniform_over_pairs_of_exposed_leaves():
    pool = Pool.empty(10, remove_per_round=2)
    pool = pool._replace(
        occupancy=pool.occupancy._replace(reach=jnp.int32(10)),
        utility=jnp.array([9.0, 1, 8, 2, 7, 3, 6, 4, 5, 0]),
        dependants=pool.dependants.at[3].set(1),
    )

    def removed(draws):
        lots = draws.trace_removal_lots(10)
        return jnp.stack(cull(pool, jnp.int32(10), jnp.float32(0.5), lots, True, False)[1])

    pairs, counts = np.unique(many(removed), axis=0, return_counts=True)
    assert pairs.tolist() == [[a, b] for a in (1, 5, 7, 9) for b in (1, 5, 7, 9) if a != b]
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("holes", [(0, 1, 2), (4, NONE, 3), (5, 0, 2), (NONE, NONE, NONE)])
def test_the_nth_live_slot_steps_over_holes(holes):
    occupancy = Occupancy(jnp.int32(7), tuple(map(jnp.int32, holes)))
    live = [slot for slot in range(7) if slot not in holes]
    assert [occupancy.nth_live(rank) for rank in range(occupancy.num_live)] == live


def test_age_stops_rather_than_wraps():
    pool = Pool.empty(1, 1)._replace(age=jnp.array([2**31 - 3], jnp.int32))
    for _ in range(4):
        pool = pool.track(jnp.zeros(1), 0.5)
    assert pool.age.tolist() == [2**31 - 2]

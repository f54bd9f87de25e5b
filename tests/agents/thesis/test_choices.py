import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxgt._xla.random import Stream
from jaxgt._xla.reductions import NONE
from jaxgt.agents.thesis.pool import Occupancy, Pool
from jaxgt.agents.thesis.tester import cull, kth_smallest
from jaxgt.features.traces import weighted_source

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def many(choose):
    streams = Stream(*np.random.default_rng(0).integers(2**32, size=(2, 20_000), dtype=np.uint32))
    return np.asarray(jax.jit(jax.vmap(choose))(streams))


def test_the_walk_finds_every_rank_among_ties_and_nans():
    values = np.array([3, 0, np.nan, 1, 1, np.inf, 0, 1e-30, 1], np.float32)
    find = jax.jit(jax.vmap(kth_smallest, (None, 0, None)))
    for guess in np.float32([0, 0.5, 7, np.nan]):
        found = find(values.view(np.int32), np.arange(9), guess.view(np.int32))
        np.testing.assert_array_equal(np.asarray(found).view(np.float32), np.sort(values))


def test_weighted_sources_follow_eq_4_2():
    weights = np.float32([0.1, 0, -0.6, 0.05, 0.25])
    sources = many(lambda random: weighted_source(weights, -jnp.log(random.uniform(0, 5))))
    counts = np.bincount(sources)
    assert counts[1] == 0
    assert stats.chisquare(counts[[0, 2, 3, 4]], [2000, 12_000, 1000, 5000]).pvalue > 1e-3
    assert jax.jit(weighted_source)(0 * weights, np.ones(5)) == NONE


def test_removal_is_uniform_over_pairs_of_exposed_leaves():
    pool = Pool.empty(10, remove_per_round=2)
    pool = pool._replace(
        occupancy=pool.occupancy._replace(reach=jnp.int32(10)),
        utility=jnp.array([9.0, 1, 8, 2, 7, 3, 6, 4, 5, 0]),
        dependants=np.int32(np.arange(10) == 3),
    )

    def removed(random):
        order = (random.bits(0, 10) >> 1).astype(jnp.int32)
        return jnp.stack(cull(pool, jnp.int32(10), jnp.float32(0.5), order, True, False)[1])

    pairs, counts = np.unique(many(removed), axis=0, return_counts=True)
    assert pairs.tolist() == [[a, b] for a in (1, 5, 7, 9) for b in (1, 5, 7, 9) if a != b]
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("holes", [(0, 1, 2), (4, NONE, 3), (5, 0, 2), (NONE, NONE, NONE)])
def test_the_nth_live_slot_steps_over_holes(holes):
    occupancy = Occupancy(np.int32(7), tuple(map(np.int32, holes)))
    live = [slot for slot in range(7) if slot not in holes]
    assert [occupancy.nth_live(rank) for rank in range(occupancy.num_live)] == live


def test_age_stops_rather_than_wraps():
    pool = Pool.empty(1, 1)._replace(age=jnp.array([2**31 - 3], jnp.int32))
    for _ in range(4):
        pool = pool.track(jnp.zeros(1), 0.5)
    assert pool.age.tolist() == [2**31 - 2]

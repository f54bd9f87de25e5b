"""The thesis's tester: it empties slots of low utility that nothing depends on."""

import functools

import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.control import unfused
from jaxgt._xla.reductions import NONE, largest, magnitude_bits, positions, tag, untag
from jaxgt.agents.thesis.ranks import TOP, kth_smallest
from jaxgt.agents.thesis.slots import Pool, Slots


def cull(
    pool: Pool, capacity: Array, protection: Array, lots: Array, due: Array, weakest_first: bool
) -> tuple[Pool, Slots]:
    """If due, takes the pool's median and, if it is full, empties some slots. Also returns those.

    The highest random `lots` go, or with `weakest_first` they only break ties.
    """
    ranked = jnp.where(positions(pool.size) < capacity, magnitude_bits(pool.utility), TOP)
    median_rank = (capacity - 1) >> 1
    ranking = due & (capacity > 0)
    median = kth_smallest(ranked, median_rank, magnitude_bits(pool.median), known=~ranking)

    # The 1e-3 keeps rounding from exposing one slot too many.
    exposed_share = (1 - protection) * capacity.astype(jnp.float32) - 1e-3
    num_exposed = jnp.minimum(jnp.ceil(exposed_share).astype(jnp.int32), capacity)
    testing = due & (pool.occupancy.num_live == capacity) & (num_exposed > 0)
    is_median = num_exposed - 1 == median_rank
    guess = jnp.where(is_median, median, magnitude_bits(pool.cutoff))
    cutoff = kth_smallest(ranked, num_exposed - 1, guess, known=is_median | ~testing)

    # Staying below TOP keeps a NaN's bits from exposing the slots that are not in use.
    highest_exposed = jnp.where(testing, jnp.minimum(cutoff, TOP - 1), NONE)
    removable = (ranked <= highest_exposed) & (pool.dependants == 0)
    tickets = jnp.where(removable, tag(lots), NONE)
    draw = functools.partial(_draw, count=len(pool.occupancy.holes), weakest_first=weakest_first)
    slots = unfused(draw, tickets, ranked)
    pool = pool._replace(
        median=lax.bitcast_convert_type(median, jnp.float32),
        cutoff=lax.bitcast_convert_type(cutoff, jnp.float32),
    )
    return pool.vacate(slots), slots


def _draw(tickets: Array, utilities: Array, count: int, weakest_first: bool) -> Slots:
    slots = []
    for _ in range(count):
        entered = tickets
        if weakest_first:
            weakness = jnp.where(tickets == NONE, NONE, TOP - utilities)
            entered = jnp.where(weakness == largest(weakness), tickets, NONE)
        winner = largest(entered)
        tickets = jnp.where(tickets == winner, NONE, tickets)
        slots.append(untag(winner, len(tickets)))
    return tuple(slots)

"""The thesis's tester: it empties slots of low utility that nothing depends on."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import by_platform, unfused
from jaxgt._xla.reductions import NONE, largest, magnitude_bits, positions, tag, untag
from jaxgt._xla.varying import varying_as
from jaxgt.agents.thesis.pool import Pool, Slots

TOP = np.int32(2**31 - 1)
_MOST_FOR_PAIRWISE = 1024


def cull(
    pool: Pool, capacity: Array, protection: Array, order: Array, due: Array, weakest_first: bool
) -> tuple[Pool, Slots]:
    """If due, takes the pool's median and, if it is full, empties some slots. Also returns those.

    Those highest in the random `order` go, or with `weakest_first` it only breaks ties.
    """

    def pick(tagged: Array, utilities: Array) -> Slots:
        slots = []
        for _ in pool.occupancy.holes:
            eligible = tagged
            if weakest_first:
                weakness = jnp.where(tagged == NONE, NONE, TOP - utilities)
                eligible = jnp.where(weakness == largest(weakness), tagged, NONE)
            highest = largest(eligible)
            tagged = jnp.where(tagged == highest, NONE, tagged)
            slots.append(untag(highest, len(tagged)))
        return tuple(slots)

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
    slots = unfused(pick, jnp.where(removable, tag(order), NONE), ranked)
    pool = pool._replace(
        median=lax.bitcast_convert_type(median, jnp.float32),
        cutoff=lax.bitcast_convert_type(cutoff, jnp.float32),
    )
    return pool.vacate(slots), slots


def kth_smallest(values: Array, rank: Array, guess: Array, known: Array | bool = False) -> Array:
    """Returns the value of the given rank, from 0, among non-negative int32 values, with no sort.

    Utilities come as their bit patterns: a walk over floats would never end once one is NaN.
    `known` says that the guess is right already.
    """
    if len(values) > _MOST_FOR_PAIRWISE:
        return _walk(values, rank, guess, known)
    return by_platform(
        cpu=lambda: _walk(values, rank, guess, known),
        accelerator=lambda: jnp.where(known, guess, _count_pairwise(values, rank)),
    )


def _walk(values: Array, rank: Array, guess: Array, known: Array | bool) -> Array:
    """Moves from the guess to its neighbour until it has the rank: a pass or two, most steps."""

    def move(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        guess = carry[0]
        below, above = values < guess, values > guess
        num_below, num_above, lower, higher = lax.reduce(
            (
                below.astype(jnp.int32),
                above.astype(jnp.int32),
                jnp.where(below, values, 0),
                jnp.where(above, values, TOP),
            ),
            (np.int32(0), np.int32(0), np.int32(0), TOP),
            lambda a, b: (a[0] + b[0], a[1] + b[1], lax.max(a[2], b[2]), lax.min(a[3], b[3])),
            (0,),
        )
        down, up = num_below - rank, rank + 1 - (len(values) - num_above)
        guess = jnp.where(down > 0, lower, jnp.where(up > 0, higher, guess))
        return guess, (down > 1) | (up > 1)

    start = varying_as((guess, ~jnp.asarray(known)), values, rank)
    return lax.while_loop(lambda carry: carry[1], move, start)[0]


def _count_pairwise(values: Array, rank: Array) -> Array:
    """Finds the value by comparing every pair, which takes two kernels and no loop."""
    num_below = jnp.sum(values[None, :] < values[:, None], axis=1, dtype=jnp.int32)
    return jnp.max(jnp.where(num_below <= rank, values, 0))

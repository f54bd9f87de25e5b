"""The k-th smallest utility, without sorting."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import by_platform
from jaxgt._xla.varying import varying_as

TOP = np.int32(2**31 - 1)
_MOST_FOR_PAIRWISE = 1024


def kth_smallest(values: Array, rank: Array, guess: Array, known: Array | bool = False) -> Array:
    """The value of the given rank, from 0, among non-negative int32 values.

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
    """Quadratic, but two kernels and no loop."""
    num_below = jnp.sum(values[None, :] < values[:, None], axis=1, dtype=jnp.int32)
    return jnp.max(jnp.where(num_below <= rank, values, 0))

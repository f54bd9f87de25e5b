"""Reductions of a vector, in the forms that XLA's CPU backend vectorises.

It splits a plain reduction of more than 32 elements into scalar passes, two to four times slower.
"""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

NONE = -1
"""The index that stands for "no slot": it equals no position in a vector."""

_VECTOR = 8
_MOST_ROWS = 16


def total(values: Array) -> Array:
    """Returns the sum, in an order that does not depend on batching: by rows of 8, then across."""
    if len(values) < 2 * _VECTOR:
        return jnp.sum(values)
    width = _VECTOR * -(-len(values) // (_VECTOR * _MOST_ROWS))
    whole = len(values) - len(values) % width
    rows = [values[start : start + width] for start in range(0, whole, width)]
    return total(functools.reduce(lax.add, rows)) + total(values[whole:])


def largest(values: Array, floor: int = NONE) -> Array:
    """Returns the maximum of int32 values, or `floor` if that is larger."""
    # A reduction with two results is left whole. The halves may overlap by one element.
    half = (len(values) + 1) // 2
    left, right = lax.reduce(
        (values[:half], values[-half:]),
        (np.int32(floor), np.int32(floor)),
        lambda a, b: (lax.max(a[0], b[0]), lax.max(a[1], b[1])),
        (0,),
    )
    return lax.max(left, right)


def first_lowest(values: Array) -> Array:
    """Returns the `argmin` of float32 values without NaN."""
    magnitude = magnitude_bits(values)
    depth = jnp.where(values < 0, magnitude, -magnitude)
    from_end = jnp.where(depth == largest(depth, -(2**31)), len(values) - positions(len(values)), 0)
    return len(values) - largest(from_end)


def positions(size: int) -> Array:
    """Returns int32 0, 1, …, size − 1, read from a table.

    Seeing a plain range, XLA would use the loop's 64-bit counter, and compare at half the width.
    """
    table: Array = lax.optimization_barrier(np.append(np.arange(size), 0).astype(np.int32))
    return table[:size]


def magnitude_bits(values: Array) -> Array:
    """Returns integers in the order of |values|, with NaN above infinity."""
    return lax.bitcast_convert_type(lax.stop_gradient(values), jnp.int32) & 0x7FFFFFFF


def tag(scores: Array) -> Array:
    """Puts the positions of non-negative int32 scores in their low bits, so max gives argmax."""
    return (scores & ~_position_bits(len(scores))) | positions(len(scores))


def untag(tagged: Array, size: int) -> Array:
    """Returns the position in a tagged score. NONE stays NONE."""
    return jnp.where(tagged == NONE, NONE, tagged & _position_bits(size))


def _position_bits(size: int) -> int:
    return (1 << (size - 1).bit_length()) - 1

"""Ring buffers that take a row at every step, and are read whole only now and then.

They are kept flat. Given a matrix, XLA picks the layout that suits its rare reader, and then
transposes it at every step.
"""

import math
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")


def empty_ring(length: int, row: T) -> T:
    """Returns a ring of zeros for each array of a row."""
    ring: T = jax.tree.map(lambda x: jnp.zeros(length * math.prod(x.shape), x.dtype), row)
    return ring


def write_row(ring: T, place: Array, row: T) -> T:
    """Returns the rings with a row written at `place`."""

    def write(rows: Array, values: Array) -> Array:
        start = (place * values.size,)
        return lax.dynamic_update_slice(rows, values.ravel(), start, allow_negative_indices=False)

    written: T = jax.tree.map(write, ring, row)
    return written


def as_rows(ring: T, length: int) -> T:
    """Returns each ring as a matrix, with a row for each place."""
    rows: T = jax.tree.map(lambda x: x.reshape(length, x.size // length), ring)
    return rows

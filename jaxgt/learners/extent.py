"""The range of the returns so far, to which predictions are clipped.

A product or a threshold can take a value that it never had while its weight was fitted. Unclipped,
that spike would be in the error, and then in the targets that are bootstrapped from it.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt.io.names import stored

Interval = tuple[Array, Array]
_MARGIN = 0.15  # of the range


def empty_interval(size: int) -> Interval:
    return jnp.full(size, jnp.inf, jnp.float32), jnp.full(size, -jnp.inf, jnp.float32)


def widened(interval: Interval, values: Array, counted: Array) -> Interval:
    """Returns each column's interval, with its values at the `counted` steps taken in."""
    low = jnp.where(counted, values, jnp.inf).min(axis=0)
    high = jnp.where(counted, values, -jnp.inf).max(axis=0)
    return jnp.minimum(interval[0], low), jnp.maximum(interval[1], high)


@stored("Extent", "returns cumulants")
class Extent(NamedTuple):
    """The range of each prediction's returns so far, and of its cumulants."""

    returns: Interval  # empty at first
    cumulants: Interval  # their range when that of the returns was last widened

    @classmethod
    def empty(cls, predictions: int) -> "Extent":
        zeros = jnp.zeros(predictions, jnp.float32)
        return cls(empty_interval(predictions), (zeros, zeros))

    def bounds(self, cumulants: Interval, discount: Array) -> Interval:
        """Returns the range with a margin, and with room for what new cumulants could add."""
        (low, high), horizon = self.returns, 1 / jnp.maximum(1 - discount, 1e-6)
        known, margin = high > low, _MARGIN * (high - low)
        low -= margin + horizon * (self.cumulants[0] - cumulants[0])
        high += margin + horizon * (cumulants[1] - self.cumulants[1])
        return jnp.where(known, low, -jnp.inf), jnp.where(known, high, jnp.inf)

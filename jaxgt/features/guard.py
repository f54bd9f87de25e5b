"""Outlier detection for `Agent.v2`, since one glitch would stay in its least-squares sums."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import select
from jaxgt.io.names import stored

_IGNORED, _MUTED = 32, 64  # a signal's first 32 values are ignored; the next 32 set its origin
_JUDGED = 40  # no value is wild until a signal has had this many
# The slack grows with each wild value and after each run of them, and shrinks with each other one.
_GROWTH, _RECURRENCE, _RELAXATION = 1.01, 3.0, 1e-4


@stored("Guard", "seen origin mean low high slack wild")
class Guard(NamedTuple):
    """The range of each signal's accepted values. One that lies far outside it is *wild*.

    A wild value that persists, or recurs, is no glitch. So each widens the `slack`, until one is
    accepted and the range takes it in.
    """

    seen: Array  # values, up to _MUTED + 1
    origin: Array  # the early value that is nearest 0; subtracting it loses no precision
    mean: Array  # of the first values
    low: Array
    high: Array
    slack: Array
    wild: Array  # whether the last value was wild

    @classmethod
    def start(cls, size: int) -> "Guard":
        zeros = jnp.zeros(size, jnp.float32)
        return cls(zeros, zeros, zeros, zeros, zeros, zeros + 1, zeros > 0)

    @property
    def ready(self) -> Array:
        return self.seen > _MUTED

    def judge(self, value: Array, tolerance: Array) -> "Guard":
        """Returns the guard after one value of each signal, and ignores those that are not finite.

        A value is wild if it is outside the range by over `tolerance` × slack × the range's width.
        """
        seen, span = jnp.minimum(self.seen + 1, _MUTED + 1), self.high - self.low
        excess = jnp.maximum(self.low - value, value - self.high)
        wild = (seen > _JUDGED) & (span > 0) & (excess > tolerance * self.slack * span)
        calm = jnp.where(self.wild, _RECURRENCE, 1 - _RELAXATION) * self.slack
        restarts, settling = seen <= _IGNORED + 1, (seen <= _MUTED) & ~wild
        nearer = restarts | (settling & (jnp.abs(value) < jnp.abs(self.origin)))
        counted = jnp.where(seen > _IGNORED, seen - _IGNORED, seen)
        judged = Guard(
            seen=seen,
            origin=jnp.where(nearer, value, self.origin),
            mean=jnp.where(settling, self.mean * (1 - 1 / counted) + value / counted, self.mean),
            low=jnp.where(restarts | (~wild & (value < self.low)), value, self.low),
            high=jnp.where(restarts | (~wild & (value > self.high)), value, self.high),
            slack=jnp.where(wild, _GROWTH * self.slack, jnp.maximum(calm, 1)),
            wild=wild,
        )
        # Once such values are in the range, the slack that let them in is no longer needed.
        judged = judged._replace(slack=jnp.where(~wild & (excess > span), 1, judged.slack))
        return select(jnp.isfinite(value), judged, self._replace(wild=jnp.zeros_like(self.wild)))

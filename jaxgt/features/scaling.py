"""Inputs without their units: centred, divided by their range, and read as on or off."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import select
from jaxgt.io.names import stored

MEMORY = 100_000
"""Running means and ranges forget over about this many steps."""

_MOST_GROWTH = 0.25  # of an interval in one step, so that an outlier does little harm
_ON_ABOVE, _OFF_BELOW = 0.6, 0.4  # the gap keeps noise from making edges
_LEVEL_RATE = 0.1


@stored("_Interval", "low high")
class _Interval(NamedTuple):
    low: Array
    high: Array

    @property
    def span(self) -> Array:
        return self.high - self.low

    def within_reach(self, value: Array) -> Array:
        """Clips a value to the widest that the interval may become in one step."""
        reach = _MOST_GROWTH * self.span
        return jnp.where(reach > 0, jnp.clip(value, self.low - reach, self.high + reach), value)

    def in_spans(self, distance: Array) -> Array:
        """Returns a distance in units of the interval's width, or 0 if that is 0."""
        return jnp.where(self.span > 0, distance / jnp.where(self.span > 0, self.span, 1), 0)

    def taking_in(self, value: Array, rise: Array, fall: Array) -> "_Interval":
        """Raises `low` by `rise` and lowers `high` by `fall`, but keeps the value between them."""
        value = self.within_reach(value)
        return _Interval(jnp.minimum(value, self.low + rise), jnp.maximum(value, self.high - fall))


@stored("Scaler", "seen origin mean range levels")
class Scaler(NamedTuple):
    """Each input's running statistics, as offsets from `origin`, which keeps them precise."""

    seen: Array  # steps, up to MEMORY
    origin: Array  # the first value
    mean: Array
    range: _Interval  # it moves slowly, since weights depend on it
    levels: _Interval  # of off and on; each is drawn to the values near it, so a glitch soon passes

    @classmethod
    def zeros(cls, num_inputs: int) -> "Scaler":
        zeros = jnp.zeros(num_inputs, jnp.float32)
        return cls(zeros, zeros, zeros, _Interval(zeros, zeros), _Interval(zeros, zeros))

    def adapt(self, observation: Array, fresh: Array) -> "Scaler":
        """Takes in the inputs that are `fresh`."""
        origin = jnp.where(self.seen > 0, self.origin, observation)
        value, seen = observation - origin, jnp.minimum(self.seen + 1, MEMORY)
        mean = self.mean + (self.range.within_reach(value) - self.mean) / seen
        slack = self.range.span / MEMORY
        up = jnp.clip(self.levels.in_spans(value - self.levels.low), 0, 1)
        pull = _LEVEL_RATE * self.levels.span * up * (1 - up)
        levels = self.levels.taking_in(value, pull * (1 - up) ** 2, pull * up**2)
        adapted = Scaler(seen, origin, mean, self.range.taking_in(value, slack, slack), levels)
        return select(fresh, adapted, self)

    def read(self, observation: Array, was_on: Array) -> tuple[Array, Array]:
        """Returns each input within ±1.25, and whether it is on. Both are 0 until it varies."""
        value, (low, high) = observation - self.origin, self.levels
        bar = jnp.where(was_on, jnp.float32(_OFF_BELOW), jnp.float32(_ON_ABOVE))
        on = (high > low) & (value > low + bar * self.levels.span)
        return self.range.in_spans(self.range.within_reach(value) - self.mean), on

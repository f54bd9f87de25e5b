"""Inputs without their units: centred, divided by their range, and read as on or off."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

MEMORY = 100_000
"""Running means and ranges forget over about this many steps."""

_MOST_GROWTH = 0.25  # of a range in one step, so that an outlier does little harm
_ON_ABOVE, _OFF_BELOW = 0.6, 0.4  # the gap keeps noise from making edges


class Scaler(NamedTuple):
    """float32[inputs] each. The last three are offsets from `origin`, which keeps them precise."""

    seen: Array  # steps, up to MEMORY
    origin: Array  # the first value
    mean: Array
    low: Array
    high: Array

    @classmethod
    def zeros(cls, num_inputs: int) -> "Scaler":
        return cls(*(jnp.zeros(num_inputs, jnp.float32) for _ in cls._fields))

    def adapt(self, observation: Array, fresh: Array) -> "Scaler":
        """Takes in the inputs that are `fresh`."""
        origin = jnp.where(self.seen > 0, self.origin, observation)
        value, slack = self._within_reach(observation - origin), (self.high - self.low) / MEMORY
        seen = jnp.minimum(self.seen + 1, MEMORY)
        mean = self.mean + (value - self.mean) / seen
        low, high = jnp.minimum(value, self.low + slack), jnp.maximum(value, self.high - slack)
        pairs = zip((seen, origin, mean, low, high), self, strict=True)
        return Scaler(*(jnp.where(fresh, new, old) for new, old in pairs))

    def read(self, observation: Array, was_on: Array) -> tuple[Array, Array]:
        """Each input's value, within ±1.25, and whether it is on. Both are 0 until it varies."""
        value, span = self._within_reach(observation - self.origin), self.high - self.low
        varies = span > 0
        scaled = jnp.where(varies, (value - self.mean) / jnp.where(varies, span, 1), 0)
        bar = jnp.where(was_on, jnp.float32(_OFF_BELOW), jnp.float32(_ON_ABOVE))
        return scaled, varies & (value > self.low + bar * span)

    def _within_reach(self, value: Array) -> Array:
        reach = _MOST_GROWTH * (self.high - self.low)
        return jnp.where(reach > 0, jnp.clip(value, self.low - reach, self.high + reach), value)

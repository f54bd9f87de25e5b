"""Every random choice that the search makes in one step."""

import enum
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.random import Stream


class _Purpose(enum.IntEnum):
    TRACE_REMOVAL = 0
    IMPRINT_REMOVAL = 1
    SOURCE = 2
    DECAY = 3
    SELECTION_NOISE = 4
    FALLBACK_INPUTS = 5


class Draws(NamedTuple):
    """A lot is a random non-negative int32. `attempt` counts the features tried in this step."""

    stream: Stream

    def _lots(self, purpose: int, size: int) -> Array:
        return (self.stream.bits(purpose, size) >> 1).astype(jnp.int32)

    def trace_removal_lots(self, size: int) -> Array:
        return self._lots(_Purpose.TRACE_REMOVAL, size)

    def imprint_removal_lots(self, size: int) -> Array:
        return self._lots(_Purpose.IMPRINT_REMOVAL, size)

    def source_place(self, attempt: int) -> Array:
        """Uniform on (0, 1): how far along the candidates a uniform source lies."""
        return self.stream.uniform(_of(_Purpose.SOURCE, attempt))

    def source_waits(self, attempt: int, size: int) -> Array:
        """Exponential waiting times, for a choice in proportion to weights."""
        return -jnp.log(self.stream.uniform(_of(_Purpose.SOURCE, attempt), size))

    def decay(self, attempt: int) -> Array:
        return self.stream.uniform(_of(_Purpose.DECAY, attempt))

    def selection_noise(self, attempt: int, size: int) -> Array:
        return self.stream.normal(_of(_Purpose.SELECTION_NOISE, attempt), size)

    def fallback_lots(self, attempt: int, size: int) -> Array:
        return self._lots(_of(_Purpose.FALLBACK_INPUTS, attempt), size)


def _of(purpose: _Purpose, attempt: int) -> int:
    return purpose + attempt * len(_Purpose)

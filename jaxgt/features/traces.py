"""Deep traces: fading memories of an input, or of another feature (thesis, section 4.1)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.gather import gather
from jaxgt._xla.reductions import NONE, largest, magnitude_bits, positions, tag, untag
from jaxgt.io.names import stored


@stored("Traces", "source decay")
class Traces(NamedTuple):
    """A source and a decay for each slot. An empty slot has decay 1, so it stays at 0."""

    source: Array  # int32[size], a position in the feature vector
    decay: Array  # float32[size]

    @classmethod
    def empty(cls, size: int) -> "Traces":
        return cls(jnp.zeros(size, jnp.int32), jnp.ones(size, jnp.float32))

    def activations(self, signals: Array) -> Array:
        """Applies Eq. 4.1. `signals` is [traces at t-1, imprints at t-1, events at t]."""
        sources = gather(signals, self.source)
        return self.decay * signals[: len(self.decay)] + (1 - self.decay) * sources

    def sources_of(self, slots: tuple[Array, ...]) -> tuple[Array, ...]:
        return tuple(jnp.where(slot == NONE, NONE, self.source[slot]) for slot in slots)

    def put(self, slot: Array, source: Array, decay: Array) -> "Traces":
        here = positions(len(self.source)) == slot
        return Traces(jnp.where(here, source, self.source), jnp.where(here, decay, self.decay))

    def clear(self, slots: Array) -> "Traces":
        return self._replace(decay=jnp.where(slots, 1, self.decay))


def weighted_source(weights: Array, waits: Array) -> Array:
    """Draws a position in proportion to |weight| (Eq. 4.2), or NONE while all are zero.

    It takes the largest |weight| / wait, for exponential waits. Unlike a cumulative sum, that
    vectorises.
    """
    tickets = jnp.where(weights == 0, NONE, tag(magnitude_bits(weights / waits)))
    return untag(largest(tickets), len(weights))

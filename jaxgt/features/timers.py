"""`Agent.v1`'s trace slots, each of which holds a timer or a deep trace."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.gather import gather
from jaxgt.features.layout import LONG_AGO, Layout
from jaxgt.io.names import stored


def triangle(clock: Array, delay: Array, width: Array) -> Array:
    """Returns a timer's value: 1 when the clock is at `delay`, and 0 from `width` either side."""
    return jnp.maximum(0, 1 - jnp.abs(clock - delay) / width)


@stored("Trace", "source decay delay width stop")
class Trace(NamedTuple):
    """One trace slot, or all of them. It is a timer if its source is a clock.

    A deep trace is s ← decay·s + (1 − decay)·source. A timer is a triangle over its source's clock,
    with its peak at `delay` and its feet `width` away, and is 0 once `stop` has come after that.
    """

    source: Array  # int32, a signal
    decay: Array
    delay: Array
    width: Array
    stop: Array  # int32, a signal

    @classmethod
    def empty(cls, layout: Layout, shape: tuple[int, ...] = ()) -> "Trace":
        one, source = jnp.ones(shape, jnp.float32), jnp.zeros(shape, jnp.int32)
        return cls(source, one, 0 * one, one, source + layout.never)

    def activations(self, signals: Array, layout: Layout) -> Array:
        source, stop = gather(signals, self.source), gather(signals, self.stop)
        deep = self.decay * signals[: layout.num_traces] + (1 - self.decay) * source
        timer = triangle(source, self.delay, self.width)
        return jnp.where(self.source < layout.num_rows, deep, jnp.where(stop < source, 0, timer))

    def is_in_range(self, layout: Layout, live: Array) -> Array:
        """Returns whether one proposal reads a live row, and has numbers that make sense."""
        source, stop = self.source, self.stop
        reads = (source >= 0) & (source < layout.never) & live[layout.row_of(source)]
        on_input = (stop >= layout.num_rows) & (layout.row_of(stop) >= layout.num_slots)
        stops = (stop == layout.never) | (on_input & (stop < layout.never))
        fades = (self.decay >= 0) & (self.decay <= 1)
        peaks = (self.width > 0) & (jnp.abs(self.delay) + self.width < LONG_AGO)
        return reads & stops & fades & peaks

"""What a generator sees, and how it writes down a feature."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.reductions import NONE
from jaxgt.features.bank import Bank, Layout, Trace


class Imprint(NamedTuple):
    pattern: Array  # int32[inputs]: +1 must be on, −1 must be off, 0 is not read
    gate: Array  # int32, the row of a trace that must have been active a step ago, or −1


@dataclasses.dataclass(frozen=True)
class GeneratorContext:
    """Arrays over rows run: traces, imprints, inputs. docs/parts.md lists what is public."""

    live: Array
    utility: Array  # a share of the whole
    credit: Array  # the same, but an imprint's or input's includes all that descends from it
    new_imprint: Array  # the row of one that was made just now and needs a timer, or −1
    _layout: Layout
    _bank: Bank
    _moment: Array  # the signals at a surprising step of this round

    @property
    def traces(self) -> range:
        return range(self._layout.num_traces)

    @property
    def imprints(self) -> range:
        return range(self._layout.num_traces, self._layout.num_slots)

    @property
    def inputs(self) -> range:
        return range(self._layout.num_slots, self._layout.num_rows)

    @property
    def values(self) -> Array:
        """Each row's value at the surprising step."""
        return self._moment[: self._layout.num_rows]

    @property
    def inputs_on(self) -> Array:
        """At the surprising step."""
        rows = jnp.array(self.inputs, jnp.int32)
        return self.steps_since(self.edge(rows)) < self.steps_since(self.edge(rows, offset=True))

    def edge(self, row: ArrayLike, offset: ArrayLike = False) -> Array:
        """The event that an input or imprint comes on, or with `offset` that it goes off."""
        row = jnp.asarray(row, jnp.int32)
        is_condition = (row >= self.imprints.start) & (row < self.inputs.stop)
        return jnp.where(is_condition, self._layout.edge(row, offset), NONE)

    def steps_since(self, event: Array) -> Array:
        """At the surprising step; over 10⁹ if the event had not happened."""
        return self._moment[event]

    def deep_trace(self, source: ArrayLike, decay: ArrayLike) -> Trace:
        """Of any live row."""
        source, decay = jnp.asarray(source, jnp.int32), jnp.asarray(decay, jnp.float32)
        source = jnp.where(source < self._layout.num_rows, source, NONE)
        return Trace.empty(self._layout)._replace(source=source, decay=decay)

    def timer(
        self, start: Array, delay: ArrayLike, width: ArrayLike, stop: Array | None = None
    ) -> Trace:
        """`start` is an edge of an input or imprint, and `stop` an edge of an input."""
        delay, width = jnp.asarray(delay, jnp.float32), jnp.asarray(width, jnp.float32)
        start = jnp.where(start >= self._layout.num_rows, start, NONE).astype(jnp.int32)
        timer = Trace.empty(self._layout)._replace(source=start, delay=delay, width=width)
        return timer if stop is None else timer._replace(stop=jnp.asarray(stop, jnp.int32))

    def imprint(self, pattern: ArrayLike, gate: ArrayLike = NONE) -> Imprint:
        """See `Imprint`."""
        return Imprint(jnp.asarray(pattern, jnp.int32), jnp.asarray(gate, jnp.int32))

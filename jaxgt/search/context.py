"""What a generator sees, and how it writes down a feature."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.reductions import NONE
from jaxgt.features.bank import Bank
from jaxgt.features.layout import Layout
from jaxgt.features.timers import Trace


class Imprint(NamedTuple):
    pattern: Array  # int32[inputs]: +1 must be on, −1 must be off, 0 is not read
    gate: Array  # int32, the row of a trace that must have been active a step ago, or −1


@dataclasses.dataclass(frozen=True)
class GeneratorContext:
    """What a generator is shown. Arrays run over the built-in rows; see docs/parts.md."""

    live: Array
    utility: Array  # a share of the whole
    credit: Array  # the same, but an imprint's or input's includes all that descends from it
    new_imprint: Array  # the row of one that was made just now and needs a timer, or −1
    _layout: Layout
    _bank: Bank
    _signals: Array  # at a surprising step of this round

    @classmethod
    def synthetic(cls, layout: Layout, key: Array, first_live: int = 0) -> "GeneratorContext":
        """Returns a context with a random step, for trying a generator outside any run."""
        live = jnp.arange(layout.num_rows) >= first_live
        utility = live.astype(jnp.float32) / (layout.num_rows - first_live)
        draws = jax.random.uniform(key, (layout.never + 1,), jnp.float32)
        signals = draws.at[layout.num_rows :].set(jnp.floor(20 * draws[layout.num_rows :]))
        new = jnp.where((draws[-1] < 0.5) & (layout.num_imprints > 0), layout.num_traces, NONE)
        return cls(live, utility, utility, new, layout, Bank.empty(layout), signals)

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
        return self._signals[: self._layout.num_rows]

    @property
    def inputs_on(self) -> Array:
        """Whether each input was on at the surprising step."""
        rows = jnp.array(self.inputs, jnp.int32)
        return self.steps_since(self.edge(rows)) < self.steps_since(self.edge(rows, offset=True))

    def edge(self, row: ArrayLike, offset: ArrayLike = False) -> Array:
        """Returns the event that an input or imprint comes on, or with `offset` goes off."""
        row = jnp.asarray(row, jnp.int32)
        is_condition = (row >= self.imprints.start) & (row < self.inputs.stop)
        return jnp.where(is_condition, self._layout.edge(row, offset), NONE)

    def steps_since(self, event: Array) -> Array:
        """Returns how long before the surprising step the event came; over 10⁹ if it had not."""
        return self._signals[event]

    def deep_trace(self, source: ArrayLike, decay: ArrayLike) -> Trace:
        """Returns a deep trace, whose source may be any live row."""
        source, decay = jnp.asarray(source, jnp.int32), jnp.asarray(decay, jnp.float32)
        source = jnp.where(source < self._layout.num_rows, source, NONE)
        return Trace.empty(self._layout)._replace(source=source, decay=decay)

    def timer(
        self, start: Array, delay: ArrayLike, width: ArrayLike, stop: Array | None = None
    ) -> Trace:
        """Returns a timer. `start` is an edge of an input or imprint, and `stop` of an input."""
        delay, width = jnp.asarray(delay, jnp.float32), jnp.asarray(width, jnp.float32)
        start = jnp.where(start >= self._layout.num_rows, start, NONE).astype(jnp.int32)
        timer = Trace.empty(self._layout)._replace(source=start, delay=delay, width=width)
        return timer if stop is None else timer._replace(stop=jnp.asarray(stop, jnp.int32))

    def imprint(self, pattern: ArrayLike, gate: ArrayLike = NONE) -> Imprint:
        """Returns an imprint: +1, −1 or 0 for each input, and a trace that must be active."""
        return Imprint(jnp.asarray(pattern, jnp.int32), jnp.asarray(gate, jnp.int32))

"""The default agent's features: deep traces, timers and imprints, and how they advance.

Features have rows: traces, imprints, inputs, bias. Imprints and inputs are also *conditions*, which
are on or off. A *signal* is what a trace slot reads: a feature's value, or the clock of a
condition's onset or offset, which counts the steps since that last happened.
"""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.control import join, unfused
from jaxgt._xla.gather import gather
from jaxgt._xla.reductions import NONE
from jaxgt.features.imprints import Imprints, pack
from jaxgt.io.names import stored

LONG_AGO = 2.0**30
"""The clock of what has not happened. In float32, adding 1 leaves it as it is."""
ACTIVE = 0.01
"""A trace opens a gate while it is above this."""


@dataclasses.dataclass(frozen=True)
class Layout:
    """Signals run: every row but the bias, onsets, offsets, and one clock that never starts."""

    num_traces: int
    num_imprints: int
    num_inputs: int

    @property
    def num_slots(self) -> int:
        return self.num_traces + self.num_imprints

    @property
    def num_conditions(self) -> int:
        return self.num_imprints + self.num_inputs

    @property
    def num_rows(self) -> int:
        """Without the bias."""
        return self.num_slots + self.num_inputs

    @property
    def never(self) -> int:
        return self.num_rows + 2 * self.num_conditions

    def edge(self, row: ArrayLike, offset: ArrayLike = False) -> Array:
        """The signal of a condition's onset, or of its offset."""
        clock = 1 + jnp.asarray(offset, jnp.int32)
        return jnp.asarray(row, jnp.int32) + clock * self.num_conditions

    def row_of(self, signal: Array) -> Array:
        clocks = (signal >= self.num_rows).astype(jnp.int32) + self.is_offset(signal).astype(
            jnp.int32
        )
        return jnp.where(signal == self.never, NONE, signal - clocks * self.num_conditions)

    def is_offset(self, signal: Array) -> Array:
        return signal >= self.num_rows + self.num_conditions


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


class Bank(NamedTuple):
    """What each slot computes."""

    traces: Trace
    imprints: Imprints
    gates: Array  # int32[imprints], a trace that must have been active a step ago, or the bias

    @classmethod
    def empty(cls, layout: Layout) -> "Bank":
        gates = jnp.full(layout.num_imprints, layout.num_rows, jnp.int32)
        imprints = Imprints.empty(layout.num_imprints, layout.num_inputs)
        return cls(Trace.empty(layout, (layout.num_traces,)), imprints, gates)


@stored("Activity", "features on onset_clocks offset_clocks")
class Activity(NamedTuple):
    """What a reset clears."""

    features: Array  # float32[rows + 1]; the bias is 0 until a step has been taken
    on: Array  # float32[conditions], 0 or 1
    onset_clocks: Array  # float32[conditions]
    offset_clocks: Array

    @classmethod
    def blank(cls, layout: Layout) -> "Activity":
        off = jnp.zeros(layout.num_conditions, jnp.float32)
        return cls(jnp.zeros(layout.num_rows + 1, jnp.float32), off, off + LONG_AGO, off + LONG_AGO)

    def without(self, layout: Layout, rows: Array) -> "Activity":
        """Blank where `rows`, bool[features], is true."""
        masks = rows, *[rows[layout.num_traces : -1]] * 3
        return Activity(*map(jnp.where, masks, Activity.blank(layout), self))

    def clocks(self) -> tuple[Array, Array, Array]:
        """The signals that follow the rows."""
        return self.onset_clocks, self.offset_clocks, jnp.full(1, LONG_AGO, jnp.float32)


def advance(
    layout: Layout, bank: Bank, before: Activity, inputs: Array, inputs_on: Array
) -> Activity:
    """One step. Slots read traces as they were a step ago, and all else as it is now."""
    imprints = jnp.zeros(0, jnp.float32)
    if layout.num_imprints:
        open_ = (bank.gates == layout.num_rows) | (gather(before.features, bank.gates) > ACTIVE)
        imprints = jnp.where(open_, bank.imprints.activations(pack(inputs_on), exact=True), 0)
    on = join(imprints, inputs_on.astype(jnp.float32))
    now = Activity(
        before.features,
        on,
        jnp.where(on > before.on, 0, before.onset_clocks + 1),
        jnp.where(on < before.on, 0, before.offset_clocks + 1),
    )

    def traces(slots: Trace, signals: Array) -> Array:
        source, stop = gather(signals, slots.source), gather(signals, slots.stop)
        deep = slots.decay * signals[: layout.num_traces] + (1 - slots.decay) * source
        timer = jnp.maximum(0, 1 - jnp.abs(source - slots.delay) / slots.width)
        return jnp.where(slots.source < layout.num_rows, deep, jnp.where(stop < source, 0, timer))

    signals = join(before.features[: layout.num_traces], imprints, inputs, *now.clocks())
    values = unfused(traces, bank.traces, signals)
    return now._replace(features=join(values, imprints, inputs, jnp.ones(1, jnp.float32)))

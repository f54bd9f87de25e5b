"""The bank of `Agent.v2`, in which any slot can hold a feature of any kind.

A slot's *recipe* forms two signals, p and q, each from two columns of the history as they were some
steps ago. To p it adds a filter on the window. Its *kind* says what it computes from p, q and its
imprint, and its *bend* is a non-linearity that is applied last. docs/v2.md has the equations.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import unfused
from jaxgt._xla.reductions import positions
from jaxgt.features.imprints import Imprints
from jaxgt.features.timers import triangle
from jaxgt.io.names import stored

LONGEST_LAG = 128
READS = 4  # two for p, then two for q
_REACH = 0.5  # of a slot's range so far, by which it may leave that range in one block
_LARGEST = 1e6  # features are near 1, so this only keeps a product of products finite


class Kind:
    """The kinds of feature. Files hold these numbers, so a new kind goes last."""

    EMPTY, SUM, PRODUCT, TRACE, WAVE, LATCH, TALLY, PEAK, IMPRINT, TIMER, COUNTDOWN = range(11)
    FITTED, RANDOM = 11, 12  # sums whose filter was trained, or drawn at random
    SNAPSHOT = 13  # only a `Memory` has these


class Bend:
    """The non-linearity on a slot's output: none, max(0, x), tanh(x) or x²."""

    NONE, HINGE, STEP, SQUARE = range(4)


def is_among(kind: Array, *kinds: int) -> Array:
    found: Array = functools.reduce(jnp.logical_or, (kind == each for each in kinds))
    return found


def bent(bend: Array, values: Array) -> Array:
    """Returns each value after its slot's non-linearity."""
    values = jnp.where(bend == Bend.HINGE, jnp.maximum(values, 0), values)
    values = jnp.where(bend == Bend.SQUARE, values * values, values)
    return jnp.where(bend == Bend.STEP, jnp.tanh(values), values)


SlotMemory = tuple[Array, Array]
"""Each slot's value, and a second number: a wave's other phase, the last imprint or event count."""


@stored(
    "Recipes",
    "kind column lag gain offset filter imprint falling rate span bend slope shift low high",
)
class Recipes(NamedTuple):
    """What each slot computes. The last axis runs over slots."""

    kind: Array  # int32
    column: Array  # int32[READS, slots]
    lag: Array  # int32[READS, slots]; at least 1 if the column is a slot's
    gain: Array  # float32[READS, slots]; 0 for a column that is not read
    offset: Array  # float32[2, slots], of p and q
    filter: Array  # float32[window, slots]
    imprint: Imprints
    falling: Array  # bool: whether a clock starts when the imprint goes off, and not on
    rate: Array  # how fast the value changes
    span: Array  # a wave's angle a step, a latch's dead band, a tally's limit, or a clock's delay
    bend: Array  # int32
    slope: Array  # what is bent is slope·value + shift
    shift: Array
    low: Array  # the limits of the result
    high: Array

    @classmethod
    def empty(cls, slots: int, window: int, num_inputs: int) -> "Recipes":
        whole, real = jnp.zeros(slots, jnp.int32), jnp.zeros(slots, jnp.float32)
        return cls(
            kind=whole,
            column=jnp.tile(whole, (READS, 1)),
            lag=jnp.tile(whole, (READS, 1)),
            gain=jnp.tile(real, (READS, 1)),
            offset=jnp.tile(real, (2, 1)),
            filter=jnp.tile(real, (window, 1)),
            imprint=Imprints.empty(slots, num_inputs),
            falling=whole > 0,
            rate=real,
            span=real,
            bend=whole,
            slope=real + 1,
            shift=real,
            low=real - _LARGEST,
            high=real + _LARGEST,
        )

    @property
    def has_filter(self) -> Array:
        return jnp.any(self.filter != 0, axis=0)

    @property
    def is_clocked(self) -> Array:
        return is_among(self.kind, Kind.TIMER, Kind.COUNTDOWN)

    @property
    def has_imprint(self) -> Array:
        return self.is_clocked | (self.kind == Kind.IMPRINT)

    def reads(self, columns: int) -> Array:
        """Returns whether each slot reads each of the first columns, as float32[slots, columns]."""
        read = jnp.where(self.gain != 0, self.column, -1)
        each = (row[:, None] == positions(columns) for row in read)
        return jnp.asarray(functools.reduce(jnp.logical_or, each), jnp.float32)

    def limited(self, admitted: Array, low: Array, high: Array) -> "Recipes":
        """Keeps the admitted slots near the range that they have had, and frees the others.

        A weight says nothing of values far beyond those that it was fitted on.
        """
        margin = jnp.where(admitted & (high > low), _REACH * (high - low), jnp.inf)
        low, high = jnp.minimum(low, _LARGEST), jnp.maximum(high, -_LARGEST)
        return self._replace(low=_bounded(low - margin), high=_bounded(high + margin))

    def activate(
        self, p: Array, q: Array, on: Array, memory: SlotMemory
    ) -> tuple[SlotMemory, Array]:
        """Returns the next memory, which starts as zeros, and the slots' values.

        `on` is the bit set of the inputs that are on.
        """
        small = self._replace(filter=None)  # type: ignore[arg-type]
        memory, value = unfused(Recipes._remember, small, p, q, on, memory)
        return memory, self._within_limits(bent(self.bend, self.slope * value + self.shift))

    def recall(self, p: Array, q: Array, memory: SlotMemory) -> tuple[SlotMemory, Array]:
        """Does what `activate` does, for a `Memory`, which has snapshots and no imprint or bend."""
        (held, other), events = memory, memory[1] + (q > 0)
        kept = self._kept(p, q, memory)
        kept[Kind.SNAPSHOT] = jnp.where((q > 0) & (other == self.span), p, held)
        held = _bounded(self._by_kind(kept, p + q))
        other = jnp.where(self.kind == Kind.WAVE, self._turned(held, other), events)
        return (held, other), self._within_limits(self.slope * held + self.shift)

    def _within_limits(self, values: Array) -> Array:
        return jnp.clip(values, self.low, self.high)

    def _by_kind(self, values: dict[int, Array], otherwise: Array) -> Array:
        for kind, each in values.items():
            otherwise = jnp.where(self.kind == kind, each, otherwise)
        return otherwise

    def _turned(self, held: Array, other: Array) -> Array:
        return (1 - self.rate) * other + self.span * held

    def _kept(self, p: Array, q: Array, memory: SlotMemory) -> dict[int, Array]:
        """Returns what each kind that reads only p and q would hold next."""
        (held, other), rate, span = memory, self.rate, self.span
        towards = rate * (p - held)
        opening = jnp.clip(jnp.where(span > 0, jnp.abs(q) - span, q), 0, 1)
        return {
            Kind.PRODUCT: p * q,
            Kind.TRACE: held + towards,
            Kind.WAVE: held + towards - span * other,
            Kind.LATCH: held + opening * towards,
            Kind.TALLY: jnp.where(q > 0, p, jnp.clip((1 - rate) * held + p, -span, span)),
            Kind.PEAK: jnp.maximum(p, held + towards),
        }

    def _remember(
        self, p: Array, q: Array, on: Array, memory: SlotMemory
    ) -> tuple[SlotMemory, Array]:
        (held, other), rate, span = memory, self.rate, self.span
        imprint = self.imprint.activations(on, exact=True)
        starts = jnp.where(self.falling, imprint < other, imprint > other)
        kept = self._kept(p, q, memory) | {Kind.IMPRINT: imprint}
        # A clock counts from 1, and is 0 before its first start and after a stop.
        clock = jnp.where(starts, 1, jnp.where((held > 0) & (q <= 0), held + 1, 0))
        held = unfused(_bounded, self._by_kind(kept, jnp.where(self.is_clocked, clock, p + q)))

        left = span + 1 - held
        countdown = jnp.where(left >= 0, jnp.exp(-rate * jnp.abs(left)), 0)
        timed = jnp.where(self.kind == Kind.TIMER, triangle(held - 1, span, 1 / rate), countdown)
        value = jnp.where(self.is_clocked, jnp.where(held > 0, timed, 0), held)
        other = jnp.where(self.kind == Kind.WAVE, self._turned(held, other), imprint)
        return (held, other), value


def _bounded(values: Array) -> Array:
    return jnp.clip(values, -_LARGEST, _LARGEST)

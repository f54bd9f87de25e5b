"""Where each feature lies in `Agent.v1`'s vectors.

Features have rows: traces, imprints, inputs, any added kinds, and the bias. Imprints and inputs are
also *conditions*, which are on or off. A *signal* is what a trace slot reads: a row's value, or the
clock of a condition's onset or offset, which counts the steps since that last happened.
"""

import dataclasses

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.reductions import NONE
from jaxgt.base import FeatureKind

LONG_AGO = 2.0**30
"""The clock of what has not happened. In float32, adding 1 leaves it as it is."""


@dataclasses.dataclass(frozen=True)
class Layout:
    """The sizes. Signals run: built-in rows, onset clocks, offset clocks, and `never`."""

    num_traces: int
    num_imprints: int
    num_inputs: int
    kinds: tuple[FeatureKind, ...] = ()

    @property
    def num_slots(self) -> int:
        return self.num_traces + self.num_imprints

    @property
    def num_conditions(self) -> int:
        return self.num_imprints + self.num_inputs

    @property
    def num_rows(self) -> int:
        """The number of built-in rows, which are those that a feature can read."""
        return self.num_slots + self.num_inputs

    @property
    def num_features(self) -> int:
        return self.num_rows + sum(kind.slots for kind in self.kinds) + 1

    @property
    def never(self) -> int:
        """The signal of an event that never comes, which is the `stop` of a timer with none."""
        return self.num_rows + 2 * self.num_conditions

    def rows_of_kind(self, index: int) -> slice:
        start = self.num_rows + sum(kind.slots for kind in self.kinds[:index])
        return slice(start, start + self.kinds[index].slots)

    def edge(self, row: ArrayLike, offset: ArrayLike = False) -> Array:
        """Returns the signal of a condition's onset, or of its offset."""
        clock = 1 + jnp.asarray(offset, jnp.int32)
        return jnp.asarray(row, jnp.int32) + clock * self.num_conditions

    def row_of(self, signal: Array) -> Array:
        clocks = (signal >= self.num_rows).astype(jnp.int32)
        clocks += self.is_offset(signal).astype(jnp.int32)
        return jnp.where(signal == self.never, NONE, signal - clocks * self.num_conditions)

    def is_offset(self, signal: Array) -> Array:
        return signal >= self.num_rows + self.num_conditions

"""The activations of `Agent.v2`: the latest steps of one stream, and its slots' memories."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import join, select, settled, unfused
from jaxgt._xla.gather import gather
from jaxgt.features.imprints import pack
from jaxgt.features.recipes import LONGEST_LAG, READS, Recipes, SlotMemory
from jaxgt.features.window import Window
from jaxgt.io.names import stored

_LONGEST_WRITTEN_OUT = 96


@dataclasses.dataclass(frozen=True)
class Columns:
    """The layout of one step in the history: slots, window, inputs' on flags, learner's notes.

    The notes are the cumulant and whatever else the learner needs of the step. The window starts
    with the inputs, so the first columns are the features.
    """

    slots: int
    num_inputs: int
    num_notes: int

    @property
    def window(self) -> Window:
        return Window(self.num_inputs)

    @property
    def features(self) -> slice:
        return slice(0, self.slots + self.num_inputs)

    @property
    def entries(self) -> slice:
        return slice(self.slots, self.slots + self.window.size)

    @property
    def on(self) -> slice:
        return slice(self.entries.stop, self.entries.stop + self.num_inputs)

    @property
    def notes(self) -> slice:
        return slice(self.on.stop, self.on.stop + self.num_notes)

    @property
    def width(self) -> int:
        return int(self.notes.stop)

    def empty_recipes(self) -> Recipes:
        return Recipes.empty(self.slots, self.window.size, self.num_inputs)


@stored("Past", "ring place")
class Past(NamedTuple):
    """A flat ring buffer of the latest steps, each with all the columns."""

    ring: Array
    place: Array  # of the latest step

    def locate(self, columns: Columns, column: Array, lag: Array) -> Array:
        """Returns the index in the ring of a column as it was `lag` steps ago."""
        index = (self.place - lag) * columns.width + column
        return jnp.where(index < 0, index + len(self.ring), index)

    def latest(self, columns: Columns, steps: int, part: slice) -> Array:
        """Returns some columns of so many steps, oldest first."""
        length = len(self.ring) // columns.width
        places = (self.place + length - np.arange(steps, dtype=np.int32)[::-1]) % length
        starts = settled(places * columns.width + part.start)[:, None]
        numbers = lax.GatherDimensionNumbers((1,), (), (0,))
        return lax.gather(self.ring, starts, numbers, (part.stop - part.start,), mode="clip")

    def written(self, columns: Columns, first: int, values: Array) -> "Past":
        """Returns the ring with these values in the latest step, from column `first` on."""
        start = (self.place * columns.width + first,)
        ring = lax.dynamic_update_slice(self.ring, values, start, allow_negative_indices=False)
        return self._replace(ring=ring)


@stored("History", "past age window memory")
class History(NamedTuple):
    """All that the features of one stream remember."""

    past: Past
    age: Array  # the steps since a reset, up to the longest lag; those before it are read as 0
    window: Array
    memory: SlotMemory

    @classmethod
    def blank(cls, columns: Columns, length: int) -> "History":
        sizes = length * columns.width, columns.window.size, columns.slots
        ring, window, memory = (jnp.zeros(size, jnp.float32) for size in sizes)
        return cls(Past(ring, jnp.int32(0)), jnp.int32(0), window, (memory, memory))

    def reset(self, due: Array | bool) -> "History":
        zeros: Any = 0, 0, (0, 0)
        return History(self.past, *select(due, zeros, self[1:]))

    def advance(
        self, columns: Columns, recipes: Recipes, inputs: Array, on: Array, notes: Array
    ) -> tuple["History", Array]:
        """Takes one step. Returns the features: the slots' values, and then the inputs."""
        place = self.past.place + 1
        place = jnp.where(place * columns.width < len(self.past.ring), place, 0)
        window = columns.window.advance(self.window, inputs)
        given = join(window, on.astype(jnp.float32), notes)
        past = Past(self.past.ring, place).written(columns, columns.slots, given)

        indices = past.locate(columns, recipes.column.ravel(), recipes.lag.ravel())
        read = unfused(gather, past.ring, settled(indices)).reshape(READS, -1)

        def mix() -> tuple[Array, Array]:
            terms = [
                jnp.where(recipes.lag[n] > self.age, 0, recipes.gain[n] * read[n])
                for n in range(READS)
            ]
            p = terms[0] + terms[1] + recipes.offset[0] + _filtered(recipes.filter, window)
            return p, terms[2] + terms[3] + recipes.offset[1]

        memory, values = recipes.activate(*unfused(mix), pack(on), self.memory)
        features, age = join(values, inputs), jnp.minimum(self.age + 1, LONGEST_LAG)
        return History(past.written(columns, 0, features), age, window, memory), features


def _filtered(filters: Array, window: Array) -> Array:
    """Returns window @ filters. A product would keep some versions of XLA from fusing the step."""
    if len(window) > _LONGEST_WRITTEN_OUT:
        return jnp.matmul(window, filters, precision=lax.Precision.HIGHEST)
    terms = [window[entry] * filters[entry] for entry in range(len(window))]
    chains = (functools.reduce(lax.add, terms[first::3]) for first in range(3))  # they overlap
    return functools.reduce(lax.add, chains)

"""The activations of a `Memory`: the latest inputs of one episode, and what its slots hold.

Its slots read only inputs, so any can be replaced alone, and no history of their values is kept.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import select
from jaxgt.features.recipes import Recipes, SlotMemory
from jaxgt.io.names import stored

_READS = 3  # two for p, and one for q


@stored("Recent", "inputs memory started")
class Recent(NamedTuple):
    """One environment's activations. A lag from before the episode reads its first step."""

    inputs: Array  # float32[reach + 2, inputs]: by lag, and then the episode's first
    memory: SlotMemory
    started: Array

    @classmethod
    def blank(cls, num_inputs: int, reach: int, slots: int) -> "Recent":
        inputs, zeros = (jnp.zeros(size, jnp.float32) for size in ((reach + 2, num_inputs), slots))
        return cls(inputs, (zeros, zeros), jnp.bool_(False))

    def advance(self, recipes: Recipes, now: Array, starts: Array) -> tuple["Recent", Array]:
        """Takes in a step's inputs, and returns the slots' values."""
        shifted = jnp.vstack([now, self.inputs[:-2], self.inputs[-1]])
        inputs = jnp.where(starts, now[None], shifted)
        places = (recipes.lag * len(now) + recipes.column - len(recipes.kind))[:_READS]
        read = inputs.ravel().at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
        terms = recipes.gain[:_READS] * read
        p, q = terms[0] + terms[1] + recipes.offset[0], terms[2] + recipes.offset[1]
        memory, values = recipes.recall(p, q, select(starts, (0, 0), self.memory))  # type: ignore[arg-type]
        return Recent(inputs, memory, self.started | True), values

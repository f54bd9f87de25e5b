"""The buffer of observations, each stored once, and the network inputs made from it."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgt.checks import check_names
from jaxgt.io.names import stored

# The weights of the latest frames, newest first.
_VIEWS: dict[str, list[float]] = {
    "frame": [1],
    "difference": [1, -1],
    "amplified difference": [16, -16],  # about as strong as a capsule encoder's coordinates
    "average": [0.5**k for k in (1, 2, 3, 4, 5, 5)],
}
_MEMORY_SPAN = 4


@stored("Record", "percepts ages actions rewards terminal seen")
class Buffer(NamedTuple):
    """A ring buffer with a row for each observation: a state vector, or a uint8 frame."""

    observations: Array
    ages: Array  # steps since its episode began
    actions: Array  # what was done on seeing it; −1 at an episode's end
    rewards: Array
    terminal: Array  # whether the next observation has no future
    added: Array  # how many observations so far; the newest is at added − 1

    @classmethod
    def empty(cls, size: int, like: jax.ShapeDtypeStruct) -> "Buffer":
        observations, ages = jnp.zeros((size, *like.shape), like.dtype), jnp.zeros(size, jnp.int32)
        rewards, terminal = jnp.zeros(size, jnp.float32), jnp.zeros(size, bool)
        return cls(observations, ages, ages - 1, rewards, terminal, jnp.int32(0))

    def _set(self, row: Array, **values: ArrayLike) -> "Buffer":
        def put(rows: Array, value: ArrayLike) -> Array:
            value = jnp.asarray(value, rows.dtype)
            return jnp.asarray(lax.dynamic_update_index_in_dim(rows, value, row % len(rows), 0))

        return self._replace(**{name: put(getattr(self, name), v) for name, v in values.items()})

    def add_observation(self, observation: Array, age: ArrayLike) -> "Buffer":
        buffer = self._set(self.added, observations=observation, ages=age, actions=-1)
        return buffer._replace(added=self.added + 1)

    def add_action(self, action: Array, reward: Array, terminal: Array) -> "Buffer":
        return self._set(self.added - 1, actions=action, rewards=reward, terminal=terminal)


class Transitions(NamedTuple):
    """A batch of steps, with each observation made into a network's input."""

    inputs: Array
    actions: Array
    rewards: Array
    terminal: Array
    next_inputs: Array


@stored("Sight", "view")
@dataclasses.dataclass(frozen=True)
class Preprocessor:
    """Makes a network's input from the latest observations.

    Args:
        view: "state" is the latest state, and "memory" the last four. The rest read frames:
            "frame" is the latest, "difference" is that less the one before, and "amplified
            difference" is 16 times as much. In "average", each has half the weight of the next.
    """

    view: str = "state"

    def __post_init__(self) -> None:
        check_names([self.view], ("state", "memory", *_VIEWS), "view")

    @property
    def has_pixels(self) -> bool:
        return self.view in _VIEWS

    @property
    def span(self) -> int:
        """How many observations make one input."""
        return len(_VIEWS.get(self.view, [1])) if self.view != "memory" else _MEMORY_SPAN

    def inputs(self, buffer: Buffer, row: Array) -> Array:
        """Returns the input at a row. An episode's first observation stands in for earlier ones."""
        size = len(buffer.ages)
        rows = (row - jnp.minimum(k, buffer.ages[row % size]) for k in range(self.span))
        latest = [buffer.observations[each % size] for each in rows]
        if not self.has_pixels:
            return jnp.concatenate(latest)
        weights = np.array(_VIEWS[self.view], np.float32) / 255
        terms: list[Array] = [w * (255 - frame) for w, frame in zip(weights, latest, strict=True)]
        return sum(terms[1:], terms[0])

    def newest(self, buffer: Buffer) -> Array:
        return self.inputs(buffer, buffer.added - 1)

    def transitions(self, buffer: Buffer, rows: Array) -> Transitions:
        inputs = jax.vmap(self.inputs, (None, 0))
        at = rows % len(buffer.ages)
        outcomes = buffer.actions[at], buffer.rewards[at], buffer.terminal[at]
        return Transitions(inputs(buffer, rows), *outcomes, inputs(buffer, rows + 1))

"""What an agent has perceived, stored once, and the inputs that are made from it."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt.checks import check_names
from jaxgt.io.names import stored

# The weights of the latest frames, newest first.
_VIEWS: dict[str, list[float]] = {
    "frame": [1],
    "difference": [1, -1],
    "average": [0.5**k for k in (1, 2, 3, 4, 5, 5)],
}
_REMEMBERED = 4


@stored("Record", "percepts ages actions rewards terminal seen")
class Buffer(NamedTuple):
    """A ring with a row for each observation: an observation, or a frame as uint8."""

    observations: Array
    ages: Array  # steps since its episode began
    actions: Array  # what was done on seeing it; −1 at an episode's end
    rewards: Array
    terminal: Array  # whether the next observation has no future
    count: Array  # observations so far; the newest is at seen − 1

    @classmethod
    def empty(cls, size: int, observation: Any) -> "Buffer":
        observations, whole = (
            jnp.zeros((size, *observation.shape), observation.dtype),
            jnp.zeros(size, "int32"),
        )
        rewards = jnp.zeros(size, jnp.float32)
        return cls(observations, whole, whole - 1, rewards, whole > 0, jnp.int32(0))

    def _with(self, row: Array, **values: Any) -> "Buffer":
        def put(rows: Array, value: Any) -> Array:
            value = jnp.asarray(value, rows.dtype)
            return jnp.asarray(lax.dynamic_update_index_in_dim(rows, value, row % len(rows), 0))

        return self._replace(**{name: put(getattr(self, name), v) for name, v in values.items()})

    def perceived(self, observation: Array, age: Array | int) -> "Buffer":
        buffer = self._with(self.count, observations=observation, ages=age, actions=-1)
        return buffer._replace(count=self.count + 1)

    def acted(self, action: Array, reward: Array, terminal: Array) -> "Buffer":
        return self._with(self.count - 1, actions=action, rewards=reward, terminal=terminal)


@stored("Sight", "view")
@dataclasses.dataclass(frozen=True)
class Preprocessor:
    """How a network sees the world.

    Args:
        view: "state"; "memory", the last four states; or of frames, "frame", "difference" or
            "average", in which each frame has half the weight of the next.
    """

    view: str = "state"

    def __post_init__(self) -> None:
        check_names([self.view], ("state", "memory", *_VIEWS), "view")

    @property
    def has_pixels(self) -> bool:
        return self.view in _VIEWS

    @property
    def span(self) -> int:
        return len(_VIEWS.get(self.view, [1])) if self.view != "memory" else _REMEMBERED

    def observe(self, world: Any, state: Any, observation: Array) -> Array:
        return jnp.asarray(world.frame(state) if self.has_pixels else observation)

    def inputs(self, buffer: Buffer, rows: Array) -> Array:
        """For each row. An episode's first observation stands in for those before it."""
        size = len(buffer.ages)

        def one(row: Array) -> Array:
            age = buffer.ages[row % size]
            latest = [
                buffer.observations[(row - jnp.minimum(k, age)) % size] for k in range(self.span)
            ]
            if not self.has_pixels:
                return jnp.concatenate(latest)
            weights = np.array(_VIEWS[self.view], np.float32) / 255
            inks: list[Array] = [
                w * (255 - frame) for w, frame in zip(weights, latest, strict=True)
            ]
            return sum(inks[1:], inks[0])

        return one(rows[0])[None] if len(rows) == 1 else jax.vmap(one)(rows)

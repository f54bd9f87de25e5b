"""A frame stack, with the methods of a `Memory` whose search is off."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxgt.checks import check_count
from jaxgt.features.inputs import last_action
from jaxgt.io.names import stored


@stored("FrameStack")
@dataclasses.dataclass(frozen=True)
class FrameStack:
    """The latest observations, each with the action that led to it: a memory for `Ppo`.

    >>> from jaxgt import hosts
    >>> hosts.FrameStack(num_inputs=4, num_actions=2, frames=3).num_features
    18
    """

    num_inputs: int
    num_actions: int
    frames: int = 4

    def __post_init__(self) -> None:
        for name in ("num_inputs", "num_actions", "frames"):
            check_count(name, getattr(self, name), 1)

    @property
    def num_features(self) -> int:
        """The length of the feature vector."""
        return self.frames * (self.num_inputs + self.num_actions)

    def initial_carry(self, bank: Any) -> Array:
        """Returns the frames before a first observation. A stack has no bank."""
        return jnp.zeros(self.num_features, jnp.float32)

    def step(
        self, bank: Any, carry: Array, observation: Array, action: Array, *, reset: Array
    ) -> tuple[Array, Array]:
        """Returns the next carry and the features. An episode's first frame fills the stack."""
        chosen = last_action(action, self.num_actions) & ~reset
        frame = jnp.append(observation, chosen.astype(jnp.float32))
        frames = jnp.append(frame, carry[: -len(frame)])
        frames = jnp.where(reset, jnp.tile(frame, self.frames), frames)
        return frames, frames

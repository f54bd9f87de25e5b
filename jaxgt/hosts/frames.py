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
    """A memory for `Ppo`: the latest observations, each with the action that led to it.

    Args:
        num_inputs: the length of an observation.
        num_actions: the number of actions, which are coded one-hot.
        frames: how many steps are kept.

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
        """Returns the empty stack. `bank` is ignored; it is there to match `Memory`."""
        return jnp.zeros(self.num_features, jnp.float32)

    def step(
        self, bank: Any, carry: Array, observation: Array, action: Array, *, reset: Array
    ) -> tuple[Array, Array]:
        """Adds one frame of one environment to the stack.

        Args:
            bank: ignored.
            carry: from `initial_carry`, or from the last step.
            observation: of shape `(num_inputs,)`.
            action: the integer that led to this observation.
            reset: true for an episode's first observation, which then fills the whole stack.

        Returns:
            The next carry and the features. Both are `float32[num_features]`, newest frame first.
        """
        chosen = last_action(action, self.num_actions) & ~reset
        frame = jnp.append(observation, chosen.astype(jnp.float32))
        frames = jnp.append(frame, carry[: -len(frame)])
        frames = jnp.where(reset, jnp.tile(frame, self.frames), frames)
        return frames, frames

"""Moore's (1990) mountain car, with Gymnasium's constants."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.varying import shardable
from jaxgt.base import Outcome
from jaxgt.checks import check_count
from jaxgt.envs.frames import car_on_hill
from jaxgt.io.names import stored

_LEFT, _GOAL, _RIGHT, _FASTEST = -1.2, 0.5, 0.6, 0.07
_PUSH, _GRAVITY = 0.001, 0.0025


@stored("MountainCarState")
class MountainCarState(NamedTuple):
    physics: Array  # position, velocity
    steps: Array


@stored("MountainCar")
@dataclasses.dataclass(frozen=True)
class MountainCar:
    """The task of driving a weak car out of a valley, which matches Gymnasium's step for step.

    Action 0 pushes the car left, 1 does nothing, and 2 pushes it right. An observation holds its
    position and velocity. Each step has a reward of −1, and an episode terminates when the car
    reaches the flag on the right, at position 0.5. To get there, it must first swing to the left.

    Args:
        max_steps: The length at which an episode is truncated.

    >>> import jax, jaxgt
    >>> world = jaxgt.MountainCar()
    >>> state, observation = world.reset(jax.random.key(0))
    >>> print(observation.shape, jax.jit(world.step)(state, 2)[1].reward)
    (2,) -1.0
    """

    max_steps: int = 200
    num_inputs: ClassVar[int] = 2
    num_actions: ClassVar[int] = 3

    def __post_init__(self) -> None:
        check_count("max_steps", self.max_steps, 1, 2**31 - 1)

    @shardable
    def reset(self, key: Array) -> tuple[MountainCarState, Array]:
        """Returns an episode's first state and observation."""
        physics = jnp.pad(jax.random.uniform(key, (1,), jnp.float32, -0.6, -0.4), (0, 1))
        return MountainCarState(physics, jnp.zeros((), jnp.int32)), physics

    @shardable
    def step(self, state: MountainCarState, action: ArrayLike) -> tuple[MountainCarState, Outcome]:
        """Returns the state after an action, and the step's `Outcome`.

        It does not start the next episode: once one has ended, call `reset`.
        """
        position, velocity = state.physics
        velocity += (jnp.asarray(action, jnp.float32) - 1) * _PUSH
        velocity = jnp.clip(velocity - _GRAVITY * jnp.cos(3 * position), -_FASTEST, _FASTEST)
        position = jnp.clip(position + velocity, _LEFT, _RIGHT)
        velocity = jnp.where((position == _LEFT) & (velocity < 0), 0, velocity)
        physics, steps = jnp.stack([position, velocity]), state.steps + 1
        arrived = (position >= _GOAL) & (velocity >= 0)
        outcome = Outcome(physics, jnp.float32(-1), arrived, steps >= self.max_steps)
        return MountainCarState(physics, steps), outcome

    def frame(self, state: MountainCarState) -> Array:
        """Returns a grey picture of the scene, as a `uint8` array of shape `(100, 150)`."""
        return car_on_hill(state.physics[0])

"""The cart and pole of Barto, Sutton and Anderson (1983), with Gymnasium's constants."""

import dataclasses
import math
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.varying import shardable
from jaxgt.base import Outcome
from jaxgt.checks import check_count, check_number, check_switch
from jaxgt.envs.frames import cart_and_pole, pole_close_up
from jaxgt.io.names import ADDED, stored

TRACK_END, MOST_TILT = 2.4, math.radians(12)
_GRAVITY, _PUSH, _SECONDS = 9.8, 10.0, 0.02
_POLE_MASS, _WHOLE_MASS, _HALF_POLE = 0.1, 1.1, 0.5


@stored("CartPoleState")
class CartPoleState(NamedTuple):
    physics: Array  # position, velocity, angle, angular velocity
    steps: Array


@stored("CartPole")
@dataclasses.dataclass(frozen=True)
class CartPole:
    """The task of balancing a pole on a cart, which matches Gymnasium's step for step.

    Action 0 pushes the cart left, and action 1 right. An observation holds the cart's position and
    velocity, then the pole's angle and angular velocity. An episode terminates when the pole leans
    more than 12°, or the cart is more than 2.4 from the centre.

    Args:
        hidden: Whether to leave both velocities out of the observation, so that it takes memory.
        max_steps: The length at which an episode is truncated: 500 in Gymnasium's CartPole-v1,
            and 200 in its v0.
        reward: The reward for each step. POPGym's position-only CartPole pays `1 / max_steps`.

    >>> import jax, jaxgt
    >>> world = jaxgt.CartPole(hidden=True)
    >>> state, observation = world.reset(jax.random.key(0))
    >>> state, outcome = world.step(state, 1)
    >>> print(outcome.observation.shape, outcome.reward, outcome.terminated, outcome.truncated)
    (2,) 1.0 False False
    """

    hidden: bool = False
    max_steps: int = 500
    reward: float = dataclasses.field(default=1.0, metadata=ADDED)
    num_actions: ClassVar[int] = 2

    def __post_init__(self) -> None:
        check_switch("hidden", self.hidden)
        check_count("max_steps", self.max_steps, 1, 2**31 - 1)
        check_number("reward", self.reward)

    @property
    def num_inputs(self) -> int:
        """The length of an observation."""
        return 2 if self.hidden else 4

    @shardable
    def reset(self, key: Array) -> tuple[CartPoleState, Array]:
        """Returns an episode's first state and observation."""
        physics = jax.random.uniform(key, (4,), jnp.float32, -0.05, 0.05)
        return CartPoleState(physics, jnp.zeros((), jnp.int32)), self._observe(physics)

    @shardable
    def step(self, state: CartPoleState, action: ArrayLike) -> tuple[CartPoleState, Outcome]:
        """Returns the state 0.02 s after an action, and the step's `Outcome`.

        It does not start the next episode: once one has ended, call `reset`.
        """
        _, velocity, angle, spin = state.physics
        sin, cos, leverage = jnp.sin(angle), jnp.cos(angle), _POLE_MASS * _HALF_POLE / _WHOLE_MASS
        push = jnp.where(action == 1, jnp.float32(_PUSH), -_PUSH)
        drive = push / _WHOLE_MASS + leverage * spin**2 * sin
        turning = (_GRAVITY * sin - cos * drive) / (4 / 3 * _HALF_POLE - leverage * cos**2)
        rates = jnp.stack([velocity, drive - leverage * turning * cos, spin, turning])
        physics, steps = state.physics + _SECONDS * rates, state.steps + 1
        fallen = (jnp.abs(physics[0]) > TRACK_END) | (jnp.abs(physics[2]) > MOST_TILT)
        late = steps >= self.max_steps
        outcome = Outcome(self._observe(physics), jnp.float32(self.reward), fallen, late)
        return CartPoleState(physics, steps), outcome

    def frame(self, state: CartPoleState) -> Array:
        """Returns a grey picture around the cart, as a `uint8` array of shape `(40, 90)`."""
        return cart_and_pole(state.physics[0], state.physics[2])

    def _observe(self, physics: Array) -> Array:
        return physics[::2] if self.hidden else physics


class CloseUpCartPole(CartPole):
    """`CartPole` with frames that show only the pole, and have under a quarter of the pixels."""

    def frame(self, state: CartPoleState) -> Array:
        """Returns a grey picture of the pole, as a `uint8` array of shape `(29, 29)`."""
        return pole_close_up(state.physics[2])

"""The T-maze of Bakker (2001), whose cue is shown once, at the start."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.varying import shardable
from jaxgt.base import Outcome
from jaxgt.checks import check_count, check_switch
from jaxgt.io.names import stored

_NORTH, _EAST, _SOUTH, _WEST = range(4)
_PRIZE, _PENALTY = 4.0, -0.1
_PATIENCE = 20  # times the shortest episode


@stored("TMazeState")
class TMazeState(NamedTuple):
    place: Array  # from 0, the start, to `length`, the junction
    north: Array  # whether the prize is there
    steps: Array


@stored("TMaze")
@dataclasses.dataclass(frozen=True)
class TMaze:
    """Bakker's T-maze (2001): walk along a corridor, then turn the way that a cue said at first.

    The corridor runs east. At its end, the correct turn earns 4. The wrong one, like walking into a
    wall, earns −0.1. An observation is `[cue north, cue south, in the corridor, at the junction]`,
    and there are 4 actions. An episode is cut off at 20 times the length of the shortest one.

    Args:
        hidden: if true, the cue shows only at the first step. Otherwise it stays on.
        length: the number of steps from the start to the junction.

    >>> import jax, jaxgt
    >>> world = jaxgt.TMaze(length=1)
    >>> state, observation = world.reset(jax.random.key(0))
    >>> state, junction = world.step(state, 1)
    >>> print(junction.observation, world.step(state, 0 if observation[0] else 2)[1].reward)
    [0. 0. 0. 1.] 4.0
    """

    hidden: bool = True
    length: int = 10
    num_inputs: ClassVar[int] = 4
    num_actions: ClassVar[int] = 4

    def __post_init__(self) -> None:
        check_switch("hidden", self.hidden)
        check_count("length", self.length, 1, 2**24)

    @shardable
    def reset(self, key: Array) -> tuple[TMazeState, Array]:
        """Starts an episode from a random key, and returns its state and first observation."""
        state = TMazeState(jnp.int32(0), jax.random.bernoulli(key), jnp.int32(0))
        return state, self._observe(state)

    @shardable
    def step(self, state: TMazeState, action: ArrayLike) -> tuple[TMazeState, Outcome]:
        """Takes one step. Once an episode has ended, call `reset` to start the next.

        Args:
            state: from `reset`, or from the last step.
            action: 0 to 3 move north, east, south and west.

        Returns:
            The next state, and the named tuple `(observation, reward, terminated, truncated)`.
        """
        action = jnp.asarray(action, jnp.int32)
        move = (action == _EAST).astype(jnp.int32) - (action == _WEST).astype(jnp.int32)
        place = jnp.clip(state.place + move, 0, self.length)
        turned = (state.place == self.length) & ((action == _NORTH) | (action == _SOUTH))
        won = turned & ((action == _NORTH) == state.north)
        reward = jnp.where(won, _PRIZE, jnp.where(place == state.place, jnp.float32(_PENALTY), 0))
        state = TMazeState(place, state.north, state.steps + 1)
        late = state.steps >= _PATIENCE * (self.length + 1)
        return state, Outcome(self._observe(state), reward, turned, late)

    def _observe(self, state: TMazeState) -> Array:
        shown, arrived = (state.steps == 0) | (not self.hidden), state.place == self.length
        signs = [shown & state.north, shown & ~state.north, ~arrived, arrived]
        return jnp.stack(signs).astype(jnp.float32)

"""RockSample (Smith and Simmons 2004), with the observations of POBAX (Tao et al. 2025)."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxgt._xla.random import Stream
from jaxgt._xla.varying import shardable
from jaxgt.base import Outcome
from jaxgt.checks import check_count
from jaxgt.io.names import stored

_NORTH, _EAST, _SOUTH, _WEST, _SAMPLE, _FIRST_CHECK = range(6)
_PAY, _HALF_EFFICIENCY, _MOST_STEPS = 10.0, 20, 1000


@stored("RockSampleState", "place good steps stream")
class RockSampleState(NamedTuple):
    place: Array  # int32[2], the row and the column
    good: Array  # bool[rocks]
    steps: Array
    stream: Stream


@stored("RockSample")
@dataclasses.dataclass(frozen=True)
class RockSample:
    """RockSample (Smith and Simmons 2004): check rocks from afar, sample the good ones, and leave.

    The agent starts at a random place on a square grid, and leaves by reaching its last column,
    which pays 10. Sampling a rock pays +10 if it is good and −10 if it is bad, and leaves it bad.
    At a distance d, a check of a rock is right with probability (1 + 2^(−d/20)) ÷ 2. An episode is
    cut off at 1,000 steps.

    An observation is the row and the column, each one-hot, and then an entry for each rock, which
    is ±1 if it was just checked and otherwise 0. That follows POBAX (Tao et al. 2025).

    Args:
        size: the length of the grid's side.
        rocks: the number of rocks. In each episode, each is good with probability ½.
        layout: the seed of the rocks' places, which are the same in every episode.

    >>> import jax, jaxgt
    >>> world = jaxgt.RockSample(size=7, rocks=8)
    >>> state, observation = world.reset(jax.random.key(0))
    >>> print(abs(world.step(state, 5)[1].observation[14:]))
    [1. 0. 0. 0. 0. 0. 0. 0.]
    """

    size: int = 11
    rocks: int = 11
    layout: int = 0

    def __post_init__(self) -> None:
        check_count("size", self.size, 2, 1024)
        check_count("rocks", self.rocks, 1, self.size * (self.size - 1))
        check_count("layout", self.layout, 0, 2**32 - 1)

    @property
    def num_inputs(self) -> int:
        """The length of an observation."""
        return 2 * self.size + self.rocks

    @property
    def num_actions(self) -> int:
        """The number of actions: four moves, sampling, and a check of each rock."""
        return _FIRST_CHECK + self.rocks

    @functools.cached_property
    def places(self) -> NDArray[np.int32]:
        """The rocks' rows and columns, as `int32[2, rocks]`."""
        random = np.random.RandomState(self.layout)  # NumPy never changes its draws
        cells = random.permutation(self.size * (self.size - 1))[: self.rocks]
        return np.array(np.divmod(cells, self.size - 1), np.int32)

    @shardable
    def reset(self, key: Array) -> tuple[RockSampleState, Array]:
        """Starts an episode from a random key, and returns its state and first observation."""
        stream = Stream.from_key(key)
        place = jnp.stack([stream.integer(axis, 0, self.size - 1 - axis) for axis in (0, 1)])
        good = stream.uniform(2, self.rocks) < 0.5
        state = RockSampleState(place, good, jnp.int32(0), stream.advance())
        return state, self._observe(place, jnp.zeros(self.rocks, jnp.float32))

    @shardable
    def step(self, state: RockSampleState, action: ArrayLike) -> tuple[RockSampleState, Outcome]:
        """Takes one step. Once an episode has ended, call `reset` to start the next.

        Args:
            state: from `reset`, or from the last step.
            action: 0 to 3 move north, east, south and west; 4 samples; 5 + i checks rock i.

        Returns:
            The next state, and the named tuple `(observation, reward, terminated, truncated)`.
        """
        chosen = jax.nn.one_hot(action, self.num_actions, dtype=jnp.int32)
        move = jnp.stack([chosen[_SOUTH] - chosen[_NORTH], chosen[_EAST] - chosen[_WEST]])
        place = jnp.clip(state.place + move, 0, self.size - 1)
        distance = jnp.hypot(*(self.places - place[:, None]).astype(jnp.float32))
        sampled, left = (distance == 0) & (action == _SAMPLE), place[1] == self.size - 1
        worth = jnp.where(state.good, jnp.float32(1), -1)
        reward = _PAY * (jnp.where(sampled, worth, 0).sum() + left.astype(jnp.float32))

        right = state.stream.uniform(0) < (1 + jnp.exp2(-distance / _HALF_EFFICIENCY)) / 2
        seen = jnp.where(chosen[_FIRST_CHECK:] > 0, jnp.where(right, worth, -worth), 0)
        steps = state.steps + 1
        state = RockSampleState(place, state.good & ~sampled, steps, state.stream.advance())
        return state, Outcome(self._observe(place, seen), reward, left, steps >= _MOST_STEPS)

    def _observe(self, place: Array, seen: Array) -> Array:
        return jnp.append(jax.nn.one_hot(place, self.size, dtype=jnp.float32), seen)

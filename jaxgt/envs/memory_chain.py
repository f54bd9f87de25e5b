"""The memory chain of bsuite (Osband et al. 2020), step for step as gymnax has it."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.random import Stream
from jaxgt._xla.varying import shardable
from jaxgt.base import Outcome
from jaxgt.checks import check_count
from jaxgt.io.names import stored


@stored("MemoryChainState", "context query steps")
class MemoryChainState(NamedTuple):
    context: Array  # bool[bits]
    query: Array
    steps: Array


@stored("MemoryChain")
@dataclasses.dataclass(frozen=True)
class MemoryChain:
    """bsuite's memory chain (Osband et al. 2020): see some bits, wait, and recall one of them.

    An observation is `[the share of the time that is left, the query, the bits as ±1]`. The bits
    show in the first two observations, and the query, which is the index of one bit, in the last.
    The action taken then earns +1 if it names that bit's value, and −1 if not. There are 2 actions.

    Args:
        length: the number of steps before the one that is answered.
        bits: the number of bits to remember.

    >>> import jax, jaxgt
    >>> world = jaxgt.MemoryChain(length=1)
    >>> state, first = world.reset(jax.random.key(0))
    >>> state, _ = world.step(state, 0)
    >>> print(world.step(state, int(first[2] > 0))[1].reward)
    1.0
    """

    length: int = 5
    bits: int = 1
    num_actions: ClassVar[int] = 2

    def __post_init__(self) -> None:
        check_count("length", self.length, 1, 2**24)
        check_count("bits", self.bits, 1, 2**16)

    @property
    def num_inputs(self) -> int:
        """The length of an observation."""
        return 2 + self.bits

    @shardable
    def reset(self, key: Array) -> tuple[MemoryChainState, Array]:
        """Starts an episode from a random key, and returns its state and first observation."""
        stream = Stream.from_key(key)
        context, query = stream.uniform(0, self.bits) < 0.5, stream.integer(1, 0, self.bits - 1)
        state = MemoryChainState(context, query, jnp.int32(0))
        return state, self._observe(state)

    @shardable
    def step(self, state: MemoryChainState, action: ArrayLike) -> tuple[MemoryChainState, Outcome]:
        """Takes one step. Once an episode has ended, call `reset` to start the next.

        Args:
            state: from `reset`, or from the last step.
            action: 0 to answer −1, or 1 to answer +1. Only the episode's last action counts.

        Returns:
            The next state, and the named tuple `(observation, reward, terminated, truncated)`.
        """
        last, answer = state.steps == self.length, state.context[state.query].astype(jnp.int32)
        reward = jnp.where(last, jnp.where(action == answer, jnp.float32(1), -1), 0)
        outcome = Outcome(self._observe(state), reward, last, jnp.bool_(False))
        return state._replace(steps=state.steps + 1), outcome

    def _observe(self, state: MemoryChainState) -> Array:
        left = 1 - state.steps.astype(jnp.float32) / self.length
        query = jnp.where(state.steps == self.length - 1, state.query, 0).astype(jnp.float32)
        bits = jnp.where(state.steps == 0, jnp.where(state.context, jnp.float32(1), -1), 0)
        return jnp.hstack([left, query, bits])

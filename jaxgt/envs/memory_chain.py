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
    """See some `bits`, wait `length` steps, and give the one that is then asked for, to earn ±1.

    An observation is [the share of the time that is left, the query, the bits as ±1]. The bits
    show in the first two observations, and the query in the last, when the action counts.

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
        """Returns an episode's first state and observation."""
        stream = Stream.from_key(key)
        context, query = stream.uniform(0, self.bits) < 0.5, stream.integer(1, 0, self.bits - 1)
        state = MemoryChainState(context, query, jnp.int32(0))
        return state, self._observe(state)

    @shardable
    def step(self, state: MemoryChainState, action: ArrayLike) -> tuple[MemoryChainState, Outcome]:
        """Takes one step. Once an episode has ended, `reset` starts the next."""
        last, answer = state.steps == self.length, state.context[state.query].astype(jnp.int32)
        reward = jnp.where(last, jnp.where(action == answer, jnp.float32(1), -1), 0)
        outcome = Outcome(self._observe(state), reward, last, jnp.bool_(False))
        return state._replace(steps=state.steps + 1), outcome

    def _observe(self, state: MemoryChainState) -> Array:
        left = 1 - state.steps.astype(jnp.float32) / self.length
        query = jnp.where(state.steps == self.length - 1, state.query, 0).astype(jnp.float32)
        bits = jnp.where(state.steps == 0, jnp.where(state.context, jnp.float32(1), -1), 0)
        return jnp.hstack([left, query, bits])

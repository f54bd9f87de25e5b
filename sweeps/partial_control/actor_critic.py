"""A linear actor-critic with eligibility traces, on the features of a `StateBuilder`."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

import jaxgt
from jaxgt._xla.control import run_if
from jaxgt._xla.random import Stream
from jaxgt.base import State
from jaxgt.io.names import stored
from jaxgt.study.episodes import Episodes
from jaxgt.study.job import Outputs

DISCOUNT, LAMBDA = 0.99, 0.99
_ADAM = optax.scale_by_adam(b1=0, b2=0.9999)  # the traces are its momentum


@stored("Params", "builder actor_step_size critic_step_size")
class Params(NamedTuple):
    builder: Any
    actor_step_size: float
    critic_step_size: float


@stored("_Learned", "actor critic actor_trace critic_trace features moments")
class _Learned(NamedTuple):
    """The learner's state, in which every array has a row for each feature."""

    actor: Array
    critic: Array
    actor_trace: Array
    critic_trace: Array
    features: Array
    moments: optax.OptState


@stored("_State", "world builder learned ended stream")
class _State(NamedTuple):
    world: State
    builder: State
    learned: _Learned
    ended: Array
    stream: Stream


@stored("ActorCritic", "world builder")
@dataclasses.dataclass(frozen=True)
class ActorCritic(jaxgt.Job):
    """A job in which a step is one of the world's, or a reset."""

    world: jaxgt.CartPole | jaxgt.TMaze
    builder: jaxgt.StateBuilder
    reducer = Episodes()

    def init(self, params: Params, key: Array) -> _State:
        critic = jnp.zeros(self.builder.num_features, jnp.float32)
        actor = jnp.zeros((len(critic), self.world.num_actions), jnp.float32)
        learned = _Learned(actor, critic, actor, critic, critic, _ADAM.init((actor, critic)))
        builder_key, stream_key = jax.random.split(key)
        builder = self.builder.init(params.builder, builder_key)
        world = self.world.reset(key)[0]
        return _State(world, builder, learned, jnp.bool_(True), Stream.from_key(stream_key))

    def step(self, params: Params, state: _State) -> tuple[_State, Outputs]:
        actor, critic, actor_trace, critic_trace, before, moments = state.learned
        starts, stream = state.ended, state.stream
        policy = jax.nn.softmax(jnp.sum(before[:, None] * actor, axis=0))
        action = jnp.sum(jnp.cumsum(policy)[:-1] < stream.uniform(0), dtype=jnp.int32)
        world, (observation, reward, terminated, truncated) = self.world.step(state.world, action)
        world, observation = run_if(starts, self._reset, (world, observation), stream)
        builder, features = self.builder.step(
            params.builder, state.builder, observation, action, reset=starts
        )

        td_error = reward + jnp.sum(critic * (DISCOUNT * ~terminated * features - before))
        score = before[:, None] * (jax.nn.one_hot(action, len(policy)) - policy)[None, :]
        actor_trace = jnp.where(starts, 0, DISCOUNT * LAMBDA * actor_trace + score)
        critic_trace = jnp.where(starts, 0, DISCOUNT * LAMBDA * critic_trace + before)
        steps, moments = _ADAM.update((td_error * actor_trace, td_error * critic_trace), moments)
        actor += params.actor_step_size * steps[0]
        critic += params.critic_step_size * steps[1]
        learned = _Learned(actor, critic, actor_trace, critic_trace, features, moments)
        if self.builder.max_traces:
            builder, replaced = self.builder.search(params.builder, builder, (actor, critic))
            learned = jaxgt.reset_rows(learned, replaced)

        ended = (terminated | truncated) & ~starts
        outputs = {"reward": jnp.where(starts, 0, reward), "ended": ended}
        return _State(world, builder, learned, ended, stream.advance()), outputs

    def _reset(self, _: object, stream: Stream) -> tuple[State, Array]:
        return self.world.reset(stream.key(1))

    def has_diverged(self, state: _State) -> Array:
        return ~jnp.all(jnp.isfinite(state.learned.actor))

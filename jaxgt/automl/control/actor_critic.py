"""An actor-critic that learns once an episode, from standardised returns."""

import dataclasses

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxgt._xla.random import Stream
from jaxgt.automl.control.agent import ControlAgent, Episode, LearnerState, Params, State
from jaxgt.automl.control.buffer import Buffer
from jaxgt.automl.control.network import Weights, chosen
from jaxgt.io.names import stored

_DISCOUNT = 0.99


def standardised_returns(rewards: Array, length: Array) -> Array:
    """Of the first `length` steps, and 0 after."""

    def look_back(later: Array, reward: Array) -> tuple[Array, Array]:
        return (earned := reward + _DISCOUNT * later), earned

    taken = jnp.arange(len(rewards)) < length
    returns = lax.scan(look_back, jnp.float32(0), taken * rewards, reverse=True)[1]
    centred = taken * (returns - returns.sum() / length)
    return centred / (jnp.sqrt(jnp.sum(centred**2) / jnp.maximum(length - 1, 1)) + 1e-7)


@stored("ActorCritic", "world sight network rules")
@dataclasses.dataclass(frozen=True)
class ActorCritic(ControlAgent):
    def act(self, weights: Weights, inputs: Array, uniform: Array) -> Array:
        policy = jax.nn.softmax(self.network.apply(weights, inputs[None]).logits[0])
        below = jnp.tri(len(policy) - 1, len(policy), dtype=jnp.float32)
        return jnp.sum(jnp.sum(below * policy[None], axis=1) < uniform, dtype=jnp.int32)

    def episode(self, params: Params, state: State) -> tuple[LearnerState, None, Episode]:
        def choose(_: None, buffer: Buffer, stream: Stream) -> tuple[None, Array]:
            inputs = self.preprocessor.inputs(buffer, buffer.count[None] - 1)[0]
            return None, self.act(state.learner.weights, inputs, stream.uniform(1))

        _, episode = self.play(
            self.empty_buffer(self.env.max_steps + 1), state.stream, choose, None
        )
        return self.learn(params, state.learner, episode.buffer), None, episode

    def learn(self, params: Params, learner: LearnerState, buffer: Buffer) -> LearnerState:
        """The gradient is summed a stretch at a time, so a short episode costs little."""
        length, size = buffer.count - 1, 8 if self.preprocessor.has_pixels else 50
        returns = standardised_returns(buffer.rewards, length)

        def add(stretch: Array, total: Weights) -> Weights:
            rows = size * stretch + jnp.arange(size, dtype=jnp.int32)
            gradients = jax.grad(self.loss)(learner.weights, buffer, returns, rows)
            summed: Weights = optax.tree.add(total, gradients)
            return summed

        zeros = optax.tree.zeros_like(learner.weights)
        return learner.apply_gradients(params, lax.fori_loop(0, -(-length // size), add, zeros))

    def loss(self, weights: Weights, buffer: Buffer, returns: Array, rows: Array) -> Array:
        counts, rows = rows < buffer.count - 1, jnp.minimum(rows, buffer.count - 2)
        present, following = (self.preprocessor.inputs(buffer, at) for at in (rows, rows + 1))
        logits, values, codes = self.network.apply(weights, present)
        actions, returns = buffer.actions[rows], returns[rows]
        # Action capsules value each action. The chosen one's value would cancel its advantage.
        advantages = returns - jnp.sum(jax.nn.softmax(logits) * values, axis=1)
        losses = -chosen(jax.nn.log_softmax(logits), actions) * lax.stop_gradient(advantages)
        losses += optax.huber_loss(chosen(values, actions), returns)
        losses += self.network.side_losses(weights, chosen(codes, actions), present, following)
        return jnp.sum(counts * losses)

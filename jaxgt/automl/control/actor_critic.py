"""An actor-critic that learns once an episode, from standardised returns."""

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxgt.automl.control.agent import ControlAgent, Episode, LearnerState, Params, State
from jaxgt.automl.control.buffer import Buffer
from jaxgt.automl.control.network import Weights, chosen
from jaxgt.io.names import stored

_DISCOUNT = 0.99


def standardised_returns(rewards: Array, length: Array) -> Array:
    """Returns the standardised returns of the first `length` steps, and 0 for the rest."""

    def discount(later: Array, reward: Array) -> tuple[Array, Array]:
        return (return_ := reward + _DISCOUNT * later), return_

    taken = jnp.arange(len(rewards)) < length
    returns = lax.scan(discount, jnp.float32(0), taken * rewards, reverse=True)[1]
    centred = taken * (returns - returns.sum() / length)
    return centred / (jnp.sqrt(jnp.sum(centred**2) / jnp.maximum(length - 1, 1)) + 1e-7)


@stored("ActorCritic", "world sight network rules")
class ActorCritic(ControlAgent):
    """REINFORCE with a learned baseline: one update an episode, with no entropy bonus."""

    def act(self, weights: Weights, inputs: Array, uniform: Array) -> Array:
        """Samples the policy, by finding a uniform number among its cumulative probabilities."""
        policy = jax.nn.softmax(self.network.apply(weights, inputs[None]).logits[0])
        below = jnp.tri(len(policy) - 1, len(policy), dtype=jnp.float32)
        return jnp.sum(jnp.sum(below * policy[None], axis=1) < uniform, dtype=jnp.int32)

    def choose(self, params: Params, state: State, episode: Episode) -> tuple[LearnerState, Array]:
        inputs = self.preprocessor.newest(episode.buffer)
        return episode.learner, self.act(state.learner.weights, inputs, episode.stream.uniform(1))

    def train_episode(self, state: State, params: Params) -> State:
        state, buffer = self.play(params, state, self.empty_buffer(self.env.max_steps + 1))
        return state._replace(learner=self.learn(params, state.learner, buffer))

    def learn(self, params: Params, learner: LearnerState, buffer: Buffer) -> LearnerState:
        """Updates on one episode, summing the gradient in chunks so that a short one is cheap."""
        length, size = buffer.added - 1, 8 if self.preprocessor.has_pixels else 50
        returns = standardised_returns(buffer.rewards, length)

        def add(chunk: Array, total: Weights) -> optax.Updates:
            rows = size * chunk + jnp.arange(size, dtype=jnp.int32)
            gradients = jax.grad(self.loss)(learner.weights, buffer, returns, rows)
            return optax.tree.add(total, gradients)

        zeros = optax.tree.zeros_like(learner.weights)
        return learner.apply_gradients(params, lax.fori_loop(0, -(-length // size), add, zeros))

    def loss(self, weights: Weights, buffer: Buffer, returns: Array, rows: Array) -> Array:
        """Returns the loss summed over these steps of the episode, ignoring any past its end."""
        mask, rows = rows < buffer.added - 1, jnp.minimum(rows, buffer.added - 2)
        batch, returns = self.preprocessor.transitions(buffer, rows), returns[rows]
        logits, values, codes = self.network.apply(weights, batch.inputs)
        # Action capsules value each action. The chosen one's value would cancel its advantage.
        advantages = returns - jnp.sum(jax.nn.softmax(logits) * values, axis=1)
        losses = -chosen(jax.nn.log_softmax(logits), batch.actions) * lax.stop_gradient(advantages)
        losses += optax.huber_loss(chosen(values, batch.actions), returns)
        return jnp.sum(mask * (losses + self.network.auxiliary_losses(weights, codes, batch)))

"""DQN (Mnih et al., 2015), with the constants of the AutoML paper's code."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxgt._xla.control import run_if, select
from jaxgt.automl.control.agent import ControlAgent, Episode, LearnerState, Params, State
from jaxgt.automl.control.buffer import Buffer, Transitions
from jaxgt.automl.control.network import Weights, chosen
from jaxgt.io.names import stored
from jaxgt.study.job import Outputs

_DISCOUNT, _COPY_EVERY, _SHOWN = 0.999, 10, 3


@stored("_Kept", "target replay")
class _DqnState(NamedTuple):
    target: Weights
    replay: Buffer


def sample(replay: Buffer, span: int, uniforms: Array) -> Array:
    """Returns a random row for each uniform, among those with an action and all `span` frames."""
    size = len(replay.ages)
    newer = (replay.added - 1 - jnp.arange(size, dtype=jnp.int32)) % size
    usable = (replay.actions >= 0) & (newer + jnp.minimum(replay.ages, span - 1) < size)
    totals = jnp.cumsum(usable, dtype=jnp.int32)
    return jnp.searchsorted(totals, uniforms * totals[-1]).astype(jnp.int32)


@stored("Dqn", "world sight network rules capacity batch")
@dataclasses.dataclass(frozen=True)
class Dqn(ControlAgent):
    """Learns action values from a replay of its latest `capacity` observations, at every step."""

    capacity: int = 10_000
    batch: int = 128

    def init(self, params: Params, key: Array) -> State:
        state, replay = super().init(params, key), self.empty_buffer(self.capacity)
        return state._replace(extra=_DqnState(state.learner.weights, replay))

    def train_episode(self, state: State, params: Params) -> State:
        target, replay = state.extra
        target = select(state.progress.episodes % _COPY_EVERY == 0, state.learner.weights, target)
        state, replay = self.play(params, state._replace(extra=_DqnState(target, replay)), replay)
        return state._replace(extra=_DqnState(target, replay))

    def choose(self, params: Params, state: State, episode: Episode) -> tuple[LearnerState, Array]:
        """Updates if that is due, then acts ε-greedily. ε decays from 0.9 to 0.05."""
        replay, stream = episode.buffer, episode.stream
        taken = state.progress.world_steps + episode.length
        operands = params, state.extra.target, replay, stream.uniform(1, self.batch)
        learner = run_if(self.is_due(taken), self._replay, episode.learner, *operands)
        values = self.network.apply(learner.weights, self.preprocessor.newest(replay)[None]).logits
        explores = stream.uniform(2) < 0.05 + 0.85 * jnp.exp(-taken / 200)
        random = stream.integer(3, 0, self.env.num_actions - 1)
        return learner, jnp.where(explores, random, jnp.argmax(values[0]).astype(jnp.int32))

    def is_due(self, taken: Array) -> Array:
        """Returns whether to update, after so many steps in all."""
        return taken >= self.batch

    def _replay(
        self, learner: LearnerState, params: Params, target: Weights, replay: Buffer, draws: Array
    ) -> LearnerState:
        rows = sample(replay, self.preprocessor.span, draws)
        return self.learn(learner, params, target, self.preprocessor.transitions(replay, rows))

    def learn(
        self, learner: LearnerState, params: Params, target: Weights, batch: Transitions
    ) -> LearnerState:
        gradients = jax.grad(self.loss)(learner.weights, target, batch)
        return learner.apply_gradients(params, optax.tree.clip(gradients, -1, 1))

    def loss(self, weights: Weights, target: Weights, batch: Transitions) -> Array:
        """Returns the mean Huber loss of one-step Q-learning, plus that of any decoder."""
        values, _, codes = self.network.apply(weights, batch.inputs, pooled=True)
        best = self.network.apply(target, batch.next_inputs, pooled=True).logits.max(axis=1)
        targets = lax.stop_gradient(batch.rewards + _DISCOUNT * ~batch.terminal * best)
        auxiliary = self.network.auxiliary_losses(weights, codes, batch)
        return jnp.mean(optax.huber_loss(chosen(values, batch.actions), targets) + auxiliary)

    def probe(self, params: Params, state: State) -> Outputs:
        """Returns the progress and, with a decoder, what it makes of a few recent transitions."""
        if not self.network.decoder:
            return super().probe(params, state)
        weights, replay = state.learner.weights, state.extra.replay
        rows = replay.added - 2 * jnp.arange(_SHOWN, 0, -1, dtype=jnp.int32)
        batch = self.preprocessor.transitions(replay, rows)
        poses = chosen(self.network.apply(weights, batch.inputs).codes, batch.actions)
        actual, decoded = self.network.decoder_targets(batch), self.network.decode(weights, poses)
        shown = {"actual": actual, "decoded": decoded, "pose": poses, "action": batch.actions}
        return super().probe(params, state) | shown


@dataclasses.dataclass(frozen=True)
class PeriodicDqn(Dqn):
    """A cheaper DQN, which updates only once in `period` steps."""

    period: int = 4

    def is_due(self, taken: Array) -> Array:
        return super().is_due(taken) & (taken % self.period == 0)

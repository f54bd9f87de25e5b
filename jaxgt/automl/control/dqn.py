"""DQN, with an update at every step."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxgt._xla.control import run_if, select
from jaxgt._xla.random import Stream
from jaxgt.automl.control.agent import ControlAgent, Episode, LearnerState, Params, State
from jaxgt.automl.control.buffer import Buffer
from jaxgt.automl.control.network import Weights, chosen
from jaxgt.io.names import stored
from jaxgt.study.job import Outputs

_DISCOUNT, _COPY_EVERY, _SHOWN = 0.999, 10, 3


@stored("_Kept", "target replay")
class _DqnState(NamedTuple):
    target: Weights
    replay: Buffer


class Transitions(NamedTuple):
    present: Array
    actions: Array
    rewards: Array
    terminal: Array
    following: Array


def sample(replay: Buffer, span: int, uniforms: Array) -> tuple[Array, Array]:
    """Returns random rows that have an action and their `span` frames, and how many do."""
    size = len(replay.ages)
    newer = (replay.count - 1 - jnp.arange(size, dtype=jnp.int32)) % size
    usable = (replay.actions >= 0) & (newer + jnp.minimum(replay.ages, span - 1) < size)
    totals = jnp.cumsum(usable, dtype=jnp.int32)
    return jnp.searchsorted(totals, uniforms * totals[-1]).astype(jnp.int32), totals[-1]


@stored("Dqn", "world sight network rules capacity batch")
@dataclasses.dataclass(frozen=True)
class Dqn(ControlAgent):
    capacity: int = 10_000
    batch: int = 128

    def init(self, params: Params, key: Array) -> State:
        state = super().init(params, key)
        return state._replace(
            extra=_DqnState(state.learner.weights, self.empty_buffer(self.capacity))
        )

    def episode(self, params: Params, state: State) -> tuple[LearnerState, _DqnState, Episode]:
        is_due = state.progress.episodes % _COPY_EVERY == 0
        target = select(is_due, state.learner.weights, state.extra.target)

        def update(learner: LearnerState, params: Params, *given: Any) -> LearnerState:
            gradients = jax.grad(self.loss)(learner.weights, *given)
            return learner.apply_gradients(params, optax.tree.clip(gradients, -1, 1))

        def choose(
            learner: LearnerState, replay: Buffer, stream: Stream
        ) -> tuple[LearnerState, Array]:
            rows, usable = sample(replay, self.preprocessor.span, stream.uniform(1, self.batch))
            batch = self.batch_at(replay, rows)
            learner = run_if(usable >= self.batch, update, learner, params, target, batch)
            inputs = self.preprocessor.inputs(replay, replay.count[None] - 1)
            greedy = jnp.argmax(self.network.apply(learner.weights, inputs).logits[0])
            taken = replay.count - state.progress.episodes - 1
            explores = stream.uniform(2) < 0.05 + 0.85 * jnp.exp(-taken / 200)
            random = stream.integer(3, 0, self.env.num_actions - 1)
            return learner, jnp.where(explores, random, greedy.astype(jnp.int32))

        learner, episode = self.play(state.extra.replay, state.stream, choose, state.learner)
        return learner, _DqnState(target, episode.buffer), episode

    def batch_at(self, replay: Buffer, rows: Array) -> Transitions:
        present, following = (self.preprocessor.inputs(replay, at) for at in (rows, rows + 1))
        rows %= self.capacity
        return Transitions(
            present, replay.actions[rows], replay.rewards[rows], replay.terminal[rows], following
        )

    def loss(self, weights: Weights, target: Weights, batch: Transitions) -> Array:
        present, actions, rewards, terminal, following = batch
        values, _, codes = self.network.apply(weights, present, pooled=True)
        best = self.network.apply(target, following, pooled=True).logits.max(axis=1)
        targets = lax.stop_gradient(rewards + _DISCOUNT * ~terminal * best)
        losses = self.network.side_losses(weights, chosen(codes, actions), present, following)
        return jnp.mean(optax.huber_loss(chosen(values, actions), targets) + losses)

    def probe(self, params: Params, state: State) -> Outputs:
        """With a decoder, also some of the last transitions, and what it makes of them."""
        if not self.network.decoder:
            return super().probe(params, state)
        weights, replay = state.learner.weights, state.extra.replay
        batch = self.batch_at(replay, replay.count - 2 * jnp.arange(_SHOWN, 0, -1, dtype=jnp.int32))
        codes = chosen(self.network.apply(weights, batch.present).codes, batch.actions)
        actual = batch.following if self.network.decoder == "next" else batch.present
        shown = {"actual": actual, "decoded": self.network.decode(weights, codes), "pose": codes}
        return super().probe(params, state) | shown | {"action": batch.actions}

"""DQN, with an update at every step."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxgt._xla.control import run_if, select
from jaxgt._xla.random import Stream
from jaxgt.automl.control.experience import Record
from jaxgt.automl.control.network import Weights, chosen
from jaxgt.automl.control.player import Episode, Learned, Params, Player, State
from jaxgt.io.names import stored
from jaxgt.study.job import Outputs

_DISCOUNT, _COPY_EVERY, _SHOWN = 0.999, 10, 3


@stored("_Kept", "target replay")
class _Kept(NamedTuple):
    target: Weights
    replay: Record


class Transitions(NamedTuple):
    present: Array
    actions: Array
    rewards: Array
    terminal: Array
    following: Array


def sample(replay: Record, span: int, uniforms: Array) -> tuple[Array, Array]:
    """Rows that have an action and all of their past `span` percepts; and how many there are."""
    size = len(replay.ages)
    newer = (replay.seen - 1 - jnp.arange(size, dtype=jnp.int32)) % size
    usable = (replay.actions >= 0) & (newer + jnp.minimum(replay.ages, span - 1) < size)
    totals = jnp.cumsum(usable, dtype=jnp.int32)
    return jnp.searchsorted(totals, uniforms * totals[-1]).astype(jnp.int32), totals[-1]


@stored("Dqn", "world sight network rules capacity batch")
@dataclasses.dataclass(frozen=True)
class Dqn(Player):
    capacity: int = 10_000
    batch: int = 128

    def init(self, params: Params, key: Array) -> State:
        state = super().init(params, key)
        return state._replace(kept=_Kept(state.learned.weights, self.blank(self.capacity)))

    def episode(self, params: Params, state: State) -> tuple[Learned, _Kept, Episode]:
        is_due = state.standing.episodes % _COPY_EVERY == 0
        target = select(is_due, state.learned.weights, state.kept.target)

        def update(learned: Learned, params: Params, *given: Any) -> Learned:
            gradients = jax.grad(self.loss)(learned.weights, *given)
            return learned.descend(params, optax.tree.clip(gradients, -1, 1))

        def choose(learned: Learned, replay: Record, stream: Stream) -> tuple[Learned, Array]:
            rows, usable = sample(replay, self.sight.span, stream.uniform(1, self.batch))
            batch = self.batch_at(replay, rows)
            learned = run_if(usable >= self.batch, update, learned, params, target, batch)
            inputs = self.sight.inputs(replay, replay.seen[None] - 1)
            greedy = jnp.argmax(self.network.read(learned.weights, inputs).logits[0])
            taken = replay.seen - state.standing.episodes - 1
            explores = stream.uniform(2) < 0.05 + 0.85 * jnp.exp(-taken / 200)
            random = stream.integer(3, 0, self.world.num_actions - 1)
            return learned, jnp.where(explores, random, greedy.astype(jnp.int32))

        learned, episode = self.play(state.kept.replay, state.stream, choose, state.learned)
        return learned, _Kept(target, episode.record), episode

    def batch_at(self, replay: Record, rows: Array) -> Transitions:
        present, following = (self.sight.inputs(replay, at) for at in (rows, rows + 1))
        rows %= self.capacity
        return Transitions(
            present, replay.actions[rows], replay.rewards[rows], replay.terminal[rows], following
        )

    def loss(self, weights: Weights, target: Weights, batch: Transitions) -> Array:
        present, actions, rewards, terminal, following = batch
        values, _, codes = self.network.read(weights, present, pooled=True)
        best = self.network.read(target, following, pooled=True).logits.max(axis=1)
        targets = lax.stop_gradient(rewards + _DISCOUNT * ~terminal * best)
        losses = self.network.side_losses(weights, chosen(codes, actions), present, following)
        return jnp.mean(optax.huber_loss(chosen(values, actions), targets) + losses)

    def probe(self, params: Params, state: State) -> Outputs:
        """With a decoder, also some of the last transitions, and what it makes of them."""
        if not self.network.decoder:
            return super().probe(params, state)
        weights, replay = state.learned.weights, state.kept.replay
        batch = self.batch_at(replay, replay.seen - 2 * jnp.arange(_SHOWN, 0, -1, dtype=jnp.int32))
        codes = chosen(self.network.read(weights, batch.present).codes, batch.actions)
        actual = batch.following if self.network.decoder == "next" else batch.present
        shown = {"actual": actual, "decoded": self.network.decode(weights, codes), "pose": codes}
        return super().probe(params, state) | shown | {"action": batch.actions}

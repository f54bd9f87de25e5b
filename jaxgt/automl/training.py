"""Supervised training as a job."""

import dataclasses
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxgt._xla.random import Stream
from jaxgt.io.names import stored
from jaxgt.study.job import Job, Outputs


class Objective(Protocol):
    """A model and its data. Hashable; `task` is whatever of it is traced."""

    def init(self, key: Array) -> Any:
        """The first weights."""

    def loss(self, task: Any, weights: Any, stream: Stream) -> Array:
        """On a batch that it draws."""

    def test(self, task: Any, weights: Any) -> Outputs:
        """Measured at the end of each bin."""


@stored("Params", "step_size task")
class Params(NamedTuple):
    step_size: float
    task: Any = None


@stored("_State", "weights moments stream")
class _State(NamedTuple):
    weights: Any
    moments: Any
    stream: Stream


@stored("Training", "lesson longest")
@dataclasses.dataclass(frozen=True)
class Training(Job):
    """A step is an update by Adam. If the objective has `project`, that follows each update.

    Args:
        max_norm: the gradient's norm is clipped to this, if it is given.
    """

    objective: Objective
    max_norm: float | None = None
    chunk_steps: ClassVar[int] = 1  # so a chunk is a bin

    def _optimiser(self, params: Params) -> Any:
        clips = [optax.clip_by_global_norm(self.max_norm)] if self.max_norm else []
        return optax.chain(*clips, optax.adam(params.step_size))

    def init(self, params: Params, key: Array) -> _State:
        weights_key, data_key = jax.random.split(key)
        weights = self.objective.init(weights_key)
        return _State(weights, self._optimiser(params).init(weights), Stream.from_key(data_key))

    def step(self, params: Params, state: _State) -> tuple[_State, Outputs]:
        weights, moments, stream = state
        loss, gradients = jax.value_and_grad(self.objective.loss, 1)(params.task, weights, stream)
        updates, moments = self._optimiser(params).update(gradients, moments)
        weights = optax.apply_updates(weights, updates)
        if hasattr(self.objective, "project"):
            weights = self.objective.project(weights)
        return _State(weights, moments, stream.advance()), {"loss": loss}

    def probe(self, params: Params, state: _State) -> Outputs:
        return self.objective.test(params.task, state.weights)

    def has_diverged(self, state: _State) -> Array:
        leaves = jax.tree.leaves((state.weights, state.moments))
        return ~jnp.all(jnp.stack([jnp.all(jnp.isfinite(leaf)) for leaf in leaves]))

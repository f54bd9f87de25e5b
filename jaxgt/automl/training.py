"""Supervised training with Adam, as a job that a `Study` can run over seeds and settings."""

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
    """A model and its data. It is hashable, and `task` holds whatever of it is traced."""

    def init(self, key: Array) -> Any:
        """Returns the initial weights."""

    def loss(self, task: Any, weights: Any, stream: Stream) -> Array:
        """Returns the loss on a batch that it draws from the stream."""

    def test(self, task: Any, weights: Any) -> Outputs:
        """Returns the metrics that are recorded at the end of each bin."""


@stored("Params", "step_size task")
class Params(NamedTuple):
    """Adam's step-size, and a pytree that is passed on to the objective. Both are traced."""

    step_size: float
    task: Any = None


@stored("_State", "weights moments stream")
class _State(NamedTuple):
    weights: Any
    opt_state: optax.OptState
    stream: Stream


@stored("Training", "lesson longest")
@dataclasses.dataclass(frozen=True)
class Training(Job):
    """A job whose step is an update by Adam, and then the objective's `project` if it has one.

    Args:
        objective: the model, its training loss and its test.
        max_norm: the gradient's norm is clipped to this, if it is given.
    """

    objective: Objective
    max_norm: float | None = None
    chunk_steps: ClassVar[int] = 1  # so a chunk is a bin

    def _optimiser(self, params: Params) -> optax.GradientTransformation:
        clips = [optax.clip_by_global_norm(self.max_norm)] if self.max_norm else []
        return optax.chain(*clips, optax.adam(params.step_size))

    def init(self, params: Params, key: Array) -> _State:
        weights_key, data_key = jax.random.split(key)
        weights = self.objective.init(weights_key)
        return _State(weights, self._optimiser(params).init(weights), Stream.from_key(data_key))

    def step(self, params: Params, state: _State) -> tuple[_State, Outputs]:
        weights, opt_state, stream = state
        loss, gradients = jax.value_and_grad(self.objective.loss, 1)(params.task, weights, stream)
        updates, opt_state = self._optimiser(params).update(gradients, opt_state)
        weights = optax.apply_updates(weights, updates)
        if hasattr(self.objective, "project"):
            weights = self.objective.project(weights)
        return _State(weights, opt_state, stream.advance()), {"loss": loss}

    def probe(self, params: Params, state: _State) -> Outputs:
        return self.objective.test(params.task, state.weights)

    def has_diverged(self, state: _State) -> Array:
        leaves = jax.tree.leaves((state.weights, state.opt_state))
        return ~jnp.all(jnp.stack([jnp.all(jnp.isfinite(leaf)) for leaf in leaves]))

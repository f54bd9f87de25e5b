"""TD(λ) on a network that carries its own gradient forward in time."""

import abc
import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import join, select, unfused
from jaxgt._xla.reductions import total
from jaxgt.base import AgentInfo
from jaxgt.baselines.params import RivalParams, adam, with_defaults
from jaxgt.checks import as_float32
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored
from jaxgt.learners.tidbd import has_diverged


@stored("Weights", "network readout")
class Weights(NamedTuple):
    network: Any
    readout: Array  # over the network's outputs, the inputs and a bias


@stored("ForwardState", "_inputs _weights _memory _lasting _features _eligibility _moments")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ForwardState:
    _inputs: Inputs
    _weights: Weights
    _memory: Any  # activations, and their derivatives; a reset sets it to 0
    _lasting: Any  # what else the network keeps
    _features: Array
    _eligibility: Weights
    _moments: Any


def unless(cleared: Array | bool, values: Any) -> Any:
    return jax.tree.map(lambda leaf: jnp.where(cleared, 0, leaf), values)


def readout_features(outputs: Array, observation: Array) -> Array:
    return join(outputs, observation, jnp.ones(1, jnp.float32))


class ForwardAgent(abc.ABC):
    """The optimiser is given δz, where z is a trace of the prediction's gradient."""

    num_inputs: int

    @abc.abstractmethod
    def _start(self, key: Array) -> tuple[Any, Any, Any, int]:
        """The network's weights, memory and lasting state, and the length of its output."""

    @abc.abstractmethod
    def _advance(
        self, weights: Any, memory: Any, lasting: Any, observation: Array
    ) -> tuple[Any, Any, Array]:
        """The next memory and lasting state, and the output."""

    @abc.abstractmethod
    def _gradient(self, memory: Any, lasting: Any, readout: Array) -> Any:
        """Of readout·output, with respect to the network's weights."""

    def _optimiser(self) -> Any:
        return adam()

    def _before_step(self, params: Any, state: ForwardState, search: Array) -> ForwardState:
        return state

    def params(self, **values: ArrayLike) -> Any:
        """By default discount=0.9, step_size=0.0003 (Adam's), lambda_=0.9 and max_gap=10."""
        return RivalParams(**with_defaults(values, step_size=3e-4)).checked()

    @compiled
    def init(self, params: Any, key: Array) -> ForwardState:
        """The state before the first step. `key` draws the network's weights."""
        network, memory, lasting, num_outputs = self._start(key)
        features = jnp.zeros(num_outputs + self.num_inputs + 1, jnp.float32)
        weights = Weights(network, features)
        eligibility = jax.tree.map(jnp.zeros_like, weights)
        inputs, moments = Inputs.zeros(self.num_inputs), self._optimiser().init(weights)
        return ForwardState(inputs, weights, memory, lasting, features, eligibility, moments)

    @compiled
    def step(
        self,
        params: Any,
        state: ForwardState,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[ForwardState, AgentInfo]:
        """As `Agent.step`. Only a network that grows heeds `search`."""
        params = as_float32(params)
        inputs, held_inputs, held_cumulant = state._inputs.read(observation, cumulant)
        paused = inputs.is_stale(params.max_gap)
        state = self._before_step(params, state, jnp.logical_and(search, ~paused))
        weights = state._weights
        memory, features_tm1, eligibility = unless(
            reset, (state._memory, state._features, state._eligibility)
        )
        memory, lasting, outputs = self._advance(
            weights.network, memory, state._lasting, inputs.observation
        )
        features = readout_features(outputs, inputs.observation)
        prediction, previous = (total(weights.readout * f) for f in (features, features_tm1))
        td_error = unfused(lambda: inputs.cumulant + params.discount * prediction - previous)

        ascent = jax.tree.map(lambda trace: td_error * trace, eligibility)
        direction, moments = self._optimiser().update(ascent, state._moments)
        learned = jax.tree.map(lambda w, d: w + params.step_size * d, weights, direction)
        learning = jnp.logical_and(learn, ~paused)
        learned, moments = select(learning, (learned, moments), (weights, state._moments))

        network = self._gradient(memory, lasting, weights.readout[: len(outputs)])
        fade = params.discount * params.lambda_
        eligibility = jax.tree.map(
            lambda trace, gradient: fade * trace + gradient, eligibility, Weights(network, features)
        )
        replaced, diverged = jnp.zeros(len(features), bool), has_diverged(learned.readout)
        state = ForwardState(inputs, learned, memory, lasting, features, eligibility, moments)
        return state, AgentInfo(
            prediction, td_error, features, replaced, diverged, held_inputs, held_cumulant, paused
        )

"""TD(λ) on a network that carries its own gradient forward in time."""

import abc
import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import select, unfused
from jaxgt._xla.reductions import total
from jaxgt.base import Params, State
from jaxgt.baselines.base import Rival, readout_features, zero_if
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored


@stored("Weights", "network readout")
class Weights(NamedTuple):
    network: Params
    readout: Array  # over the network's outputs, the inputs and a bias


@stored("ForwardState", "_inputs _weights _memory _lasting _features _eligibility _moments")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ForwardState:
    _inputs: Inputs
    _weights: Weights
    _carry: State  # activations, and their derivatives; a reset sets it to 0
    _persistent: State  # what the network keeps through a reset, other than weights
    _features: Array
    _eligibility: Weights
    _moments: State


class ForwardAgent(Rival):
    """A rival whose optimiser is given δz, where z is a trace of the prediction's gradient."""

    num_inputs: int
    _default_step_size = 3e-4

    @abc.abstractmethod
    def _init_network(self, key: Array) -> tuple[Params, State, State, int]:
        """Returns the network's weights, carry and persistent state, and its output's length."""

    @abc.abstractmethod
    def _advance(
        self, weights: Params, carry: State, persistent: State, observation: Array
    ) -> tuple[State, State, Array]:
        """Returns the next carry and persistent state, and the output."""

    @abc.abstractmethod
    def _gradient(self, carry: State, persistent: State, readout: Array) -> Params:
        """Returns the gradient of readout·output with respect to the network's weights."""

    @compiled
    def init(self, params: Params, key: Array) -> ForwardState:
        """Returns the state before the first step. `key` draws the network's weights."""
        network, carry, persistent, num_outputs = self._init_network(key)
        features = jnp.zeros(num_outputs + self.num_inputs + 1, jnp.float32)
        weights = Weights(network, features)
        eligibility = jax.tree.map(jnp.zeros_like, weights)
        inputs, moments = Inputs.zeros(self.num_inputs), self._optimiser.init(weights)
        return ForwardState(inputs, weights, carry, persistent, features, eligibility, moments)

    def _step(
        self, params: Params, state: ForwardState, inputs: Inputs, learn: Array, reset: Array | bool
    ) -> tuple[ForwardState, Array, Array, Array]:
        weights = state._weights
        carry, features_tm1, eligibility = zero_if(
            reset, (state._carry, state._features, state._eligibility)
        )
        carry, persistent, outputs = self._advance(
            weights.network, carry, state._persistent, inputs.observation
        )
        features = readout_features(outputs, inputs.observation)
        prediction, previous = (total(weights.readout * f) for f in (features, features_tm1))
        td_error = unfused(lambda: inputs.cumulant + params.discount * prediction - previous)

        ascent = jax.tree.map(lambda trace: td_error * trace, eligibility)
        kept = weights, state._moments
        learned, moments = select(learn, self._ascend(params, ascent, *kept), kept)

        network = self._gradient(carry, persistent, weights.readout[: len(outputs)])
        fade = params.discount * params.lambda_
        eligibility = jax.tree.map(
            lambda trace, gradient: fade * trace + gradient, eligibility, Weights(network, features)
        )
        state = ForwardState(inputs, learned, carry, persistent, features, eligibility, moments)
        return state, prediction, td_error, learned.readout

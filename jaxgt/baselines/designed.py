"""A rival: TD(λ) with Adam on features that a person designed (Rafiee et al. 2020)."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import select
from jaxgt._xla.reductions import total
from jaxgt.base import Params, State
from jaxgt.baselines.base import Rival, RivalParams, readout_features, zero_if
from jaxgt.checks import JaxgtError, check_count, check_names
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored

_MICROSTIMULUS_WIDTH = 0.08
_TILINGS = 2


def presence(memory: Array, count: int) -> Array:
    """Returns no code, which leaves the inputs themselves as the only features."""
    return jnp.zeros((len(memory), 0), jnp.float32)


def microstimulus(memory: Array, count: int) -> Array:
    """Returns Gaussian bumps of each memory, centred at 1/count, 2/count, …, 1."""
    centres = np.arange(1, count + 1, dtype=np.float32) / count
    return jnp.exp(-((memory[:, None] - centres[None, :]) ** 2) / (2 * _MICROSTIMULUS_WIDTH**2))


def tile_coded(memory: Array, count: int) -> Array:
    """Returns each memory's active tile in two tilings of [0, 1], which are half a tile apart."""
    tiles = count // _TILINGS
    tiling, tile = np.divmod(np.arange(count, dtype=np.float32), tiles)
    place = memory[:, None] * (tiles - 1) + (tiling / _TILINGS - tile)[None, :]
    return ((place >= 0) & (place < 1)).astype(jnp.float32)


_CODES = {code.__name__: code for code in (presence, microstimulus, tile_coded)}


@stored("DesignedState", "_inputs _memory _features _weights _eligibility _adam")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class DesignedState:
    _inputs: Inputs
    _memory: Array
    _features: Array
    _weights: Array
    _eligibility: Array
    _moments: State


@stored("DesignedAgent")
@dataclasses.dataclass(frozen=True)
class DesignedAgent(Rival):
    """TD(λ) with Adam on a fixed representation of binary stimuli (Rafiee et al. 2020).

    Each input has a trace, which is set to 1 when the input comes on and is otherwise multiplied by
    γ² at each step. So a change of `discount` also changes how fast it fades. The features are a
    code of each trace in turn, then the inputs, then a bias. `step_size` is 0.0001 by default.

    Args:
        num_inputs: the length of an observation.
        representation: the code. "microstimulus" is Gaussian bumps over the trace's height,
            "tile_coded" is two tilings of it, and "presence" is no code at all.
        features_per_input: the length of each code. For tile coding it is even, and at least 4.

    >>> import jax, jaxgt
    >>> agent = jaxgt.DesignedAgent(num_inputs=1, representation="tile_coded", features_per_input=6)
    >>> params = agent.params(discount=0.9)
    >>> state, info = agent.step(params, agent.init(params, jax.random.key(0)), [1.0], 0.0)
    >>> print(info.features)
    [0. 0. 1. 0. 0. 1. 1. 1.]
    """

    num_inputs: int
    representation: str = "microstimulus"
    features_per_input: int = 16
    _default_step_size = 1e-4

    def __post_init__(self) -> None:
        check_count("num_inputs", self.num_inputs, 1)
        check_names([self.representation], _CODES, "representation")
        count = self.features_per_input
        check_count("features_per_input", count, 1)
        if self.representation == "tile_coded" and (count % 2 or count < 4):
            raise JaxgtError(f"features_per_input is {count}; two tilings need an even 4 or more")

    @compiled
    def init(self, params: RivalParams, key: Array) -> DesignedState:
        """Returns the state before the first step. Nothing is random, so the key is not used."""
        memory = jnp.zeros(self.num_inputs, jnp.float32)
        zeros = jnp.zeros_like(self._encode(memory, memory))
        moments = self._optimiser.init(zeros)
        return DesignedState(Inputs.zeros(self.num_inputs), memory, zeros, zeros, zeros, moments)

    def _step(
        self, params: Params, state: State, inputs: Inputs, learn: Array, reset: Array | bool
    ) -> tuple[DesignedState, Array, Array, Array]:
        memory, features_tm1, eligibility = zero_if(
            reset, (state._memory, state._features, state._eligibility)
        )
        onsets = (inputs.observation >= 0.5) & (features_tm1[-1 - self.num_inputs : -1] < 0.5)
        memory = jnp.where(onsets, 1, params.discount**2 * memory)
        features = self._encode(memory, inputs.observation)

        prediction, previous = (total(state._weights * f) for f in (features, features_tm1))
        td_error = inputs.cumulant + params.discount * prediction - previous
        eligibility += features_tm1
        kept = state._weights, state._moments
        weights, moments = select(learn, self._ascend(params, td_error * eligibility, *kept), kept)
        eligibility *= params.discount * params.lambda_  # now, as the next discount may differ
        state = DesignedState(inputs, memory, features, weights, eligibility, moments)
        return state, prediction, td_error, weights

    def _encode(self, memory: Array, observation: Array) -> Array:
        codes = _CODES[self.representation](memory, self.features_per_input)
        return readout_features(codes.ravel(), observation)

"""A rival: TD(λ) with Adam on features that a person designed."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import join, select
from jaxgt._xla.reductions import total
from jaxgt.base import AgentInfo
from jaxgt.baselines.codes import CODES
from jaxgt.baselines.params import RivalParams, adam, with_defaults
from jaxgt.checks import JaxgtError, as_float32, check_count, check_names
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored
from jaxgt.learners.tidbd import has_diverged


@stored("DesignedState", "_inputs _memory _features _weights _eligibility _adam")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class DesignedState:
    _inputs: Inputs
    _memory: Array
    _features: Array
    _weights: Array
    _eligibility: Array
    _adam: Any


@stored("DesignedAgent")
@dataclasses.dataclass(frozen=True)
class DesignedAgent:
    """Predicts from a designed representation, behind the same three methods as `Agent`.

    The features are the code of each input in turn, then the inputs, then a bias. A code reads a
    memory that is 1 at the input's onset, and is otherwise multiplied by γ² at each step.

    Args:
        num_inputs: the length of an observation.
        representation: "presence" (no code), "microstimulus" or "tile_coded".
        features_per_input: the length of each code.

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

    def __post_init__(self) -> None:
        check_count("num_inputs", self.num_inputs, 1)
        check_names([self.representation], CODES, "representation")
        count = self.features_per_input
        check_count("features_per_input", count, 1)
        if self.representation == "tile_coded" and (count % 2 or count < 4):
            raise JaxgtError(f"features_per_input is {count}; two tilings need an even 4 or more")

    def params(self, **values: ArrayLike) -> RivalParams:
        """By default discount=0.9, step_size=0.0001 (Adam's), lambda_=0.9 and max_gap=10.

        Changed mid-run, `discount` also changes how fast memories fade.
        """
        return RivalParams(**with_defaults(values, step_size=1e-4)).checked()

    @compiled
    def init(self, params: RivalParams, key: Array) -> DesignedState:
        """The state before the first step. Nothing is random, so the key is not used."""
        memory = jnp.zeros(self.num_inputs, jnp.float32)
        zeros = jnp.zeros_like(self._encode(memory, memory))
        moments = adam().init(zeros)
        return DesignedState(Inputs.zeros(self.num_inputs), memory, zeros, zeros, zeros, moments)

    @compiled
    def step(
        self,
        params: RivalParams,
        state: DesignedState,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[DesignedState, AgentInfo]:
        """As `Agent.step`. There is no search, so that flag does nothing."""
        params = as_float32(params)
        inputs, held_inputs, held_cumulant = state._inputs.read(observation, cumulant)
        paused = inputs.is_stale(params.max_gap)
        memory, features_tm1, eligibility = (
            jnp.where(reset, 0, values)
            for values in (state._memory, state._features, state._eligibility)
        )
        onsets = (inputs.observation >= 0.5) & (features_tm1[-1 - self.num_inputs : -1] < 0.5)
        memory = jnp.where(onsets, 1, params.discount**2 * memory)
        features = self._encode(memory, inputs.observation)

        prediction = total(state._weights * features)
        previous = total(state._weights * features_tm1)
        td_error = inputs.cumulant + params.discount * prediction - previous
        eligibility += features_tm1
        direction, moments = adam().update(td_error * eligibility, state._adam)
        weights, moments = select(
            jnp.logical_and(learn, ~paused),
            (state._weights + params.step_size * direction, moments),
            (state._weights, state._adam),
        )
        eligibility *= params.discount * params.lambda_  # now, as the next discount may differ
        replaced = jnp.zeros(len(features), bool)
        diverged = has_diverged(weights)
        return DesignedState(inputs, memory, features, weights, eligibility, moments), AgentInfo(
            prediction, td_error, features, replaced, diverged, held_inputs, held_cumulant, paused
        )

    def _encode(self, memory: Array, observation: Array) -> Array:
        codes = CODES[self.representation](memory, self.features_per_input)
        return join(codes.ravel(), observation, jnp.ones(1, jnp.float32))

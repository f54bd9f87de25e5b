"""What the rivals share: their params, their optimiser, and a step that holds missing values."""

import abc
from typing import ClassVar, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import join
from jaxgt.base import AgentInfo, Params, State
from jaxgt.checks import as_float32
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored
from jaxgt.learners.tidbd import has_diverged
from jaxgt.params import DEFAULT_MAX_GAP, checked_params, make_params

T = TypeVar("T")
DEFAULTS = {"discount": 0.9, "lambda_": 0.9, "max_gap": DEFAULT_MAX_GAP}


@stored("RivalParams")
class RivalParams(NamedTuple):
    """The params that `Rival.params` describes."""

    discount: Array
    step_size: Array
    lambda_: Array
    max_gap: Array

    def checked(self) -> "RivalParams":
        return RivalParams(*checked_params(self))


class Rival(abc.ABC):
    """The base class of a predictor whose prediction is linear in a network's outputs.

    A subclass writes `init` and `_step`, and its state has the fields `_inputs` and `_features`.
    """

    _default_step_size: ClassVar[float]
    # The tiny eps_root keeps the gradient of Adam's square root finite at 0.
    _optimiser = optax.scale_by_adam(eps_root=1e-24)

    def params(self, **values: ArrayLike) -> Params:
        """Returns the agent's params, checked, with defaults for those not given.

        They are traced, so a new value compiles nothing, and a change mid-run applies at once.

        Args:
            discount: γ, in [0, 1] (0.9).
            step_size: the optimiser's. The class's description gives the default.
            lambda_: λ, in [0, 1] (0.9).
            max_gap: for how many steps in a row it goes on learning while the cumulant, or every
                input, is missing (10).
        """
        return make_params(RivalParams, DEFAULTS | {"step_size": self._default_step_size}, values)

    @abc.abstractmethod
    def _step(
        self, params: Params, state: State, inputs: Inputs, learn: Array, reset: Array | bool
    ) -> tuple[State, Array, Array, Array]:
        """Returns the next state, the prediction, the TD error and the features' new weights."""

    def _grow(self, params: Params, state: State, search: Array) -> State:
        """Returns the state that a step starts from. Only a network that grows changes it."""
        return state

    @compiled
    def step(
        self,
        params: Params,
        state: State,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[State, AgentInfo]:
        """Takes one step of one stream: predicts, then learns. Batch it with `jax.vmap`.

        A NaN or an infinity stands for the last good value. The three flags may be traced.

        Args:
            params: from `params`.
            state: from `init`, or from the last step.
            observation: oₜ, of shape `(num_inputs,)`.
            cumulant: cₜ, the scalar that arrives with oₜ.
            learn: if false, the weights stay as they are.
            search: if false, a `CcnAgent` does not grow. The other rivals ignore it.
            reset: if true, activations and eligibility are cleared first, as for a new episode.

        Returns:
            The next state, and an `AgentInfo` whose `prediction` estimates cₜ₊₁ + γcₜ₊₂ + ….
            Its `features` are the network's outputs, then the inputs, then a 1.
        """
        params = as_float32(params)
        inputs, held_inputs, held_cumulant = state._inputs.read(observation, cumulant)
        paused = inputs.is_stale(params.max_gap)
        state = self._grow(params, state, jnp.logical_and(search, ~paused))
        learning = jnp.logical_and(learn, ~paused)
        state, prediction, td_error, readout = self._step(params, state, inputs, learning, reset)
        features = state._features
        replaced, diverged = jnp.zeros(len(features), bool), has_diverged(readout)
        return state, AgentInfo(
            prediction, td_error, features, replaced, diverged, held_inputs, held_cumulant, paused
        )

    def _ascend(self, params: Params, gradient: T, weights: T, moments: State) -> tuple[T, State]:
        """Returns the weights and the optimiser's moments after one step up the gradient."""
        direction, moments = self._optimiser.update(gradient, moments)
        return jax.tree.map(lambda w, d: w + params.step_size * d, weights, direction), moments


def zero_if(reset: Array | bool, values: State) -> State:
    """Returns the pytree with every leaf set to 0 if `reset` is true."""
    return jax.tree.map(lambda leaf: jnp.where(reset, 0, leaf), values)


def readout_features(outputs: Array, observation: Array) -> Array:
    """Returns the features that a prediction is linear in: the outputs, the inputs and a bias."""
    return join(outputs, observation, jnp.ones(1, jnp.float32))

"""TIDBD(λ): linear TD(λ) with a learned step-size for each feature (thesis, Eqs. 2.2 to 2.7)."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.reductions import largest, magnitude_bits, total
from jaxgt.io.names import stored
from jaxgt.params import AgentParams

_LARGEST_SANE_WEIGHT = 1e10


@stored("TidbdRows", "weights eligibility log_gain meta_trace")
class TidbdRows(NamedTuple):
    """The learner's state: float32[features] each. A feature that is new has zeros throughout."""

    weights: Array
    eligibility: Array
    log_gain: Array  # β − ln α₀: unlike β it allows α₀ = 0, and does not round small updates away
    meta_trace: Array

    @classmethod
    def zeros(cls, size: int) -> "TidbdRows":
        return cls(*(jnp.zeros(size, jnp.float32) for _ in cls._fields))

    def predict(self, features: Array) -> Array:
        # Not `dot`, which `vmap` can turn into a low-precision matrix product on an accelerator.
        return total(self.weights * features)

    def step_sizes(self, initial_step_size: Array) -> Array:
        return initial_step_size * jnp.exp(self.log_gain)

    def update(
        self,
        features_tm1: Array,
        td_error: Array,
        *,
        eligibility_decay: Array,
        step_size: Array,
        meta_step_size: Array,
        learn: Array | bool,
    ) -> "TidbdRows":
        """Updates once; with `meta_step_size` 0, as TD(λ). Without `learn`, only z moves on."""
        td_error = jnp.where(learn, td_error, 0)
        log_gain = self.log_gain + meta_step_size * td_error * self.eligibility * self.meta_trace
        eligibility = eligibility_decay * self.eligibility + features_tm1
        direction = jnp.where(learn, step_size, 0) * jnp.exp(log_gain) * eligibility
        change = direction * td_error
        meta_trace = self.meta_trace * jnp.maximum(0, 1 - direction * features_tm1) + change
        return TidbdRows(self.weights + change, eligibility, log_gain, meta_trace)

    def forget(self, slots: Array) -> "TidbdRows":
        return TidbdRows(*(jnp.where(slots, 0, values) for values in self))


@stored("TidbdState", "rows discount")
class TidbdState(NamedTuple):
    rows: TidbdRows
    discount: Array  # of the last step, by which eligibility fades


@stored("Tidbd")
@dataclasses.dataclass(frozen=True)
class Tidbd:
    """TIDBD(λ), the thesis's learner, for the `learner` argument of `LinearAgent` or `Agent`.

    It is linear TD(λ) with a step-size for each feature, learned by meta-gradient descent (Eqs. 2.2
    to 2.7 of Samani 2022). Its updates are not bounded, so it can diverge. A feature's utility is
    the size of its weight.

    It reads `discount`, `lambda_`, `step_size` and `meta_step_size` from the agent's params. With
    `meta_step_size=0` it is TD(λ).

    Attributes:
        defaults: the defaults that it gives `agent.params`, 0.01 for both step-sizes.

    >>> import jaxgt
    >>> print(jaxgt.LinearAgent(num_inputs=5, learner=jaxgt.Tidbd()).params().step_size)
    0.01
    """

    defaults: ClassVar[dict[str, float]] = {"step_size": 0.01, "meta_step_size": 0.01}

    def init(self, params: AgentParams, trusted: Array) -> TidbdState:
        """Returns the state before the first step, with every weight at 0.

        Args:
            params: the agent's params.
            trusted: bool[features]. Only its length is used, since this learner has no candidates.
        """
        return TidbdState(TidbdRows.zeros(len(trusted)), jnp.zeros((), jnp.float32))

    def step(
        self,
        params: AgentParams,
        state: TidbdState,
        features_tm1: Array,
        features: Array,
        cumulant: Array,
        learn: Array,
    ) -> tuple[TidbdState, Array, Array]:
        """Predicts from fₜ, and learns from the transition that led to it.

        Args:
            params: the agent's params, with a scalar `discount`.
            state: the learner's state.
            features_tm1: float32[features], fₜ₋₁. It is all 0 at a first step and after a reset.
            features: float32[features], fₜ. The last feature is the bias, 1.
            cumulant: the scalar cₜ, which arrived with fₜ.
            learn: a boolean scalar. If it is false, the weights stay as they are.

        Returns:
            The next state, the prediction Yₜ made before the update, and the TD error of the
            transition from t − 1 to t.
        """
        rows = state.rows._replace(eligibility=features_tm1[-1] * state.rows.eligibility)
        prediction = rows.predict(features)
        td_error = cumulant + params.discount * prediction - rows.predict(features_tm1)
        rows = rows.update(
            features_tm1,
            td_error,
            eligibility_decay=state.discount * params.lambda_,
            step_size=params.step_size,
            meta_step_size=params.meta_step_size,
            learn=learn,
        )
        return TidbdState(rows, params.discount), prediction, td_error

    def review(self, params: AgentParams, state: TidbdState) -> TidbdState:
        """Returns the state unchanged, since this learner does all its work in `step`."""
        return state

    def report(self, params: AgentParams, state: TidbdState) -> dict[str, Array]:
        """Returns "weight", "utility", "step_size" and "eligibility", each float32[features]."""
        return {
            "weight": state.rows.weights,
            "utility": jnp.abs(state.rows.weights),
            "step_size": state.rows.step_sizes(params.step_size),
            "eligibility": state.rows.eligibility,
        }

    def forget(self, state: TidbdState, slots: Array) -> TidbdState:
        """Returns the state with the features that `slots`, bool[features], marks made new."""
        return state._replace(rows=state.rows.forget(slots))


def has_diverged(weights: Array) -> Array:
    """Returns whether any weight is NaN or beyond ±10¹⁰."""
    limit = magnitude_bits(jnp.float32(_LARGEST_SANE_WEIGHT))
    return largest(magnitude_bits(weights)) > limit

"""SwiftTD (Javed, Sharifnassab and Sutton 2024): true online TD(λ) with bounded, learned steps."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import settled
from jaxgt._xla.reductions import total
from jaxgt.base import Params
from jaxgt.checks import UNIT, Range
from jaxgt.io.names import stored

DEFAULTS = {
    "step_size": 0.01,
    "meta_step_size": 0.001,
    "step_bound": 0.1,
    "step_decay": 0.999,
    "least_step_size": 1e-10,
}
_POSITIVE = Range(1e-30)  # their logarithms are taken
RANGES = {"step_bound": _POSITIVE, "least_step_size": _POSITIVE, "step_decay": UNIT}


@stored("SwiftRows", "w gain h h_next z z_new z_bar p")
class SwiftRows(NamedTuple):
    """Each feature's numbers, in the paper's letters. A new feature has zeros throughout."""

    w: Array
    gain: Array  # β − ln α₀
    h: Array
    h_next: Array
    z: Array
    z_new: Array  # what the last step added to z, before its dutch correction
    z_bar: Array
    p: Array

    @classmethod
    def zeros(cls, size: int) -> "SwiftRows":
        return cls(*(jnp.zeros(size, jnp.float32) for _ in cls._fields))

    def step_sizes(self, params: Params) -> Array:
        return _first_step_size(params) * jnp.exp(self.gain)


def _first_step_size(params: Params) -> Array:
    return jnp.maximum(params.step_size, params.least_step_size)


@stored("SwiftState", "rows value moved")
class SwiftState(NamedTuple):
    rows: SwiftRows
    value: Array  # the last prediction
    moved: Array  # how much the update that followed changed that prediction

    @classmethod
    def zeros(cls, size: int) -> "SwiftState":
        return cls(SwiftRows.zeros(size), jnp.float32(0), jnp.float32(0))

    def step(
        self,
        params: Params,
        x: Array,
        cumulant: Array,
        continues: Array,
        learn: Array,
        sparse: bool = False,
    ) -> tuple["SwiftState", Array, Array]:
        """Returns the next state, the prediction and the TD error.

        When the bound is hit, the authors' dense code clears every feature's meta-traces, last.
        Their `sparse` code clears those of the active features, first.
        """
        rows, first = self.rows, _first_step_size(params)
        value = total(rows.w * x)
        td_error = cumulant + params.discount * value - jnp.where(continues, self.value, 0)
        teaches = continues & learn
        error, moved = settled([jnp.where(teaches, each, 0) for each in (td_error, self.moved)])
        fade = jnp.where(continues, params.discount * params.lambda_, 0)

        change = error * rows.z - moved * rows.z_new
        pull = params.meta_step_size * (error - moved) * rows.p
        low, high = (jnp.log(each / first) for each in (params.least_step_size, params.step_bound))
        # Large inputs can decay a step-size to 0.
        gain = rows.gain + pull * jnp.exp(-jnp.maximum(rows.gain, low - 1)) / first
        gain = settled(jnp.clip(gain, low, high))
        steps = settled(first * jnp.exp(gain) * x)
        h_old, h = rows.h, rows.h_next + error * rows.z_bar - moved * rows.z_new
        z, p, z_bar = fade * rows.z, fade * rows.p, fade * rows.z_bar

        rate, overlap, moves = total(steps * x), total(z * x), total(change * x)
        z_new = params.step_bound / jnp.maximum(rate, params.step_bound) * steps
        bounded = (rate > params.step_bound) & learn
        if sparse:
            h_old, h, z_bar = (jnp.where(bounded & (x != 0), 0, v) for v in (h_old, h, z_bar))
        z, p = z + z_new * (1 - overlap), p + h_old * x
        z_bar += z_new * (1 - overlap - z_bar * x)
        h_next = h - h_old * x * (z - z_new) - h * z_new * x
        if not sparse:
            h, h_next, z_bar = (jnp.where(bounded, 0, v) for v in (h, h_next, z_bar))
        gain += jnp.where(bounded, jnp.log(jnp.maximum(params.step_decay, 1e-30)), 0) * x * x
        rows = SwiftRows(rows.w + change, gain, h, h_next, z, z_new, z_bar, p)
        return SwiftState(rows, value, moves), value, td_error


@stored("SwiftTd")
@dataclasses.dataclass(frozen=True)
class SwiftTd:
    """SwiftTD, for the `learner` argument of `LinearAgent` or `Agent`.

    It is true online TD(λ) with learned step-sizes and a bound on each update (Javed, Sharifnassab
    and Sutton 2024). A feature's utility is the size of its weight. Besides `discount` and
    `lambda_`, it reads these from the agent's params:

    - `step_size` is each feature's first step-size. Default 0.01.
    - `meta_step_size` is θ, the rate at which step-sizes adapt. Default 0.001.
    - `step_bound` is η, the largest share of an error that one update corrects. Default 0.1.
    - `step_decay` multiplies the step-sizes when they pass that bound. Default 0.999.
    - `least_step_size` is the smallest that a step-size can be. Default 10⁻¹⁰.

    Attributes:
        defaults: those five defaults, which it gives `agent.params`.

    >>> import jaxgt
    >>> agent = jaxgt.LinearAgent(num_inputs=5, learner=jaxgt.SwiftTd())
    >>> print(agent.params(step_bound=0.5).step_bound)
    0.5
    """

    defaults: ClassVar[dict[str, float]] = DEFAULTS
    _ranges: ClassVar[dict[str, Range]] = RANGES

    def init(self, params: Params, trusted: Array) -> SwiftState:
        """Returns the state before the first step, with every weight at 0.

        Args:
            params: the agent's params.
            trusted: bool[features]. Only its length is used, since this learner has no candidates.
        """
        return SwiftState.zeros(len(trusted))

    def step(
        self,
        params: Params,
        state: SwiftState,
        features_tm1: Array,
        features: Array,
        cumulant: Array,
        learn: Array,
    ) -> tuple[SwiftState, Array, Array]:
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
        return state.step(params, features, cumulant, features_tm1[-1] > 0, learn)

    def review(self, params: Params, state: SwiftState) -> SwiftState:
        """Returns the state unchanged, since this learner does all its work in `step`."""
        return state

    def report(self, params: Params, state: SwiftState) -> dict[str, Array]:
        """Returns "weight", "utility", "step_size" and "eligibility", each float32[features]."""
        rows = state.rows
        return {
            "weight": rows.w,
            "utility": jnp.abs(rows.w),
            "step_size": rows.step_sizes(params),
            "eligibility": rows.z,
        }

    def forget(self, state: SwiftState, slots: Array) -> SwiftState:
        """Returns the state with the features that `slots`, bool[features], marks made new."""
        return state._replace(rows=SwiftRows(*(jnp.where(slots, 0, row) for row in state.rows)))

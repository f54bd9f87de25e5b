"""SwiftTD as a rival, on dense observations or sparse ones."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled
from jaxgt.base import AgentInfo
from jaxgt.baselines import base
from jaxgt.checks import JaxgtError, as_float32, check_count, check_state
from jaxgt.features.cache import Cache, count_rows
from jaxgt.features.inputs import Inputs
from jaxgt.features.sparse import MOST_INPUTS, check_sizes, read_indices
from jaxgt.io.names import stored
from jaxgt.learners import swifttd
from jaxgt.learners.swifttd import SwiftRows, SwiftState
from jaxgt.params import RANGES, check_params, checked_params, make_params

_LASTING = 4  # so many of the first fields of `SwiftRows` are kept when an input's trace is dropped


@stored("SwiftTdParams")
class SwiftTdParams(NamedTuple):
    """As `SwiftTd` describes them."""

    discount: Array
    lambda_: Array
    max_gap: Array
    step_size: Array
    meta_step_size: Array
    step_bound: Array
    step_decay: Array
    least_step_size: Array

    def checked(self) -> "SwiftTdParams":
        return SwiftTdParams(*checked_params(self, RANGES | swifttd.RANGES))


@stored("SwiftTdState", "inputs learner cache started")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class SwiftTdState:
    _inputs: Inputs
    _learner: SwiftState
    _cache: Cache | None
    _started: Array

    def __repr__(self) -> str:
        shape = getattr(self._learner.rows.w, "shape", ("?",))
        return f"SwiftTdState({' × '.join(map(str, shape))} rows)"


@stored("SwiftTdAgent")
@dataclasses.dataclass(frozen=True)
class SwiftTdAgent:
    """SwiftTD (Javed, Sharifnassab and Sutton 2024), as a linear predictor on the raw inputs.

    It has no bias and no memory, as in the authors' `swifttd` package. To use the same learner on
    generated features, pass `SwiftTd` to an agent instead.

    Args:
        num_inputs: the number of inputs.
        max_active: if given, observations are sparse. Each is this many indices of the inputs that
            are 1, padded with −1.
        max_eligible: with `max_active`, how many inputs may have an eligibility trace at once; the
            smallest traces are dropped. The default is 1.5 × `max_active` + 4,096. A step's time
            grows with it.

    >>> import jax, jaxgt
    >>> agent = jaxgt.SwiftTdAgent(num_inputs=100_000, max_active=3)
    >>> params = agent.params(discount=0.0, step_size=0.05)
    >>> state = agent.init(params, jax.random.key(0))
    >>> for _ in range(3):
    ...     state, info = agent.step(params, state, [7, 99_999, -1], 1.0)
    >>> print(f"{info.prediction:.2f}")  # one update, of 0.05 for each of two inputs
    0.10
    """

    num_inputs: int
    _: dataclasses.KW_ONLY
    max_active: int | None = None
    max_eligible: int | None = None

    def __post_init__(self) -> None:
        check_sizes(self.num_inputs, self.max_active)
        if self.max_eligible is not None:
            if self.max_active is None:
                raise JaxgtError("max_eligible is for sparse observations; pass max_active too")
            check_count("max_eligible", self.max_eligible, 2 * self.max_active, 2 * MOST_INPUTS)

    def params(self, **values: ArrayLike) -> SwiftTdParams:
        """Returns the agent's params, checked, with defaults for those not given.

        Args:
            discount: γ, in [0, 1] (0.9).
            lambda_: λ, in [0, 1] (0.9).
            max_gap: for how many steps in a row it goes on learning while the cumulant, or every
                input, is missing (10).
            step_size: where each input's step-size starts (0.01).
            meta_step_size: θ, how fast the step-sizes are learned (0.001).
            step_bound: η, the largest share of an error that one update corrects (0.1).
            step_decay: the factor by which step-sizes shrink when they pass that bound (0.999).
            least_step_size: the floor under each step-size (10⁻¹⁰).
        """
        return make_params(SwiftTdParams, base.DEFAULTS | swifttd.DEFAULTS, values)

    @compiled
    def init(self, params: SwiftTdParams, key: Array | None = None) -> SwiftTdState:
        """Returns the state before the first step. Nothing is random, so `key` is not used."""
        check_params(params, SwiftTdParams)
        no = jnp.zeros((), bool)
        if self.max_active is None:
            size = self.num_inputs
            return SwiftTdState(Inputs.zeros(size), SwiftState.zeros(size), None, no)
        learner = SwiftState.zeros(count_rows(self.num_inputs, self.max_active, self.max_eligible))
        cache = Cache.start(self.num_inputs, learner.rows[:_LASTING])
        return SwiftTdState(Inputs.zeros(1), learner, cache, no)

    @compiled
    def step(
        self,
        params: SwiftTdParams,
        state: SwiftTdState,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[SwiftTdState, AgentInfo]:
        """Takes one step of one stream: predicts, then learns. Batch it with `jax.vmap`.

        Args:
            params: from `params`.
            state: from `init`, or from the last step.
            observation: oₜ, of shape `(num_inputs,)`, or integers of shape `(max_active,)`.
            cumulant: cₜ, the scalar that arrives with oₜ.
            learn: if false, the step is not learned from.
            search: ignored. It is there so that all agents take the same flags.
            reset: if true, eligibility is cleared first, as for a new episode.

        Returns:
            The next state, and an `AgentInfo` whose `prediction` estimates cₜ₊₁ + γcₜ₊₂ + ….
            Its `features` are empty.
        """
        check_params(params, SwiftTdParams, learn=learn, reset=reset)
        check_state(self, state, jax.eval_shape(self.init, params))
        params, learner, cache = as_float32(params), state._learner, state._cache
        if cache is None or self.max_active is None:
            inputs, held_inputs, held_cumulant = state._inputs.read(observation, cumulant)
            x = inputs.observation
        else:
            indices, held_inputs = read_indices(observation, self.num_inputs, self.max_active)
            inputs, _, held_cumulant = state._inputs.read(jnp.zeros(1), cumulant)
            rows = learner.rows[:_LASTING], learner.rows[_LASTING:]
            cache, both, on = cache.admitted(indices, jnp.abs(learner.rows.z), *rows)
            learner, x = learner._replace(rows=SwiftRows(*both)), on.astype(jnp.float32)
        paused = inputs.is_stale(params.max_gap)
        flags = state._started & jnp.logical_not(reset), jnp.logical_and(learn, ~paused)
        learner, prediction, td_error = learner.step(
            params, x, inputs.cumulant, *flags, sparse=cache is not None
        )
        none = jnp.zeros(0, jnp.float32)
        diverged = ~jnp.isfinite(td_error)
        info = AgentInfo(
            prediction, td_error, none, none > 0, diverged, held_inputs, held_cumulant, paused
        )
        return SwiftTdState(inputs, learner, cache, jnp.ones((), bool)), info

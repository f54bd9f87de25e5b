"""`Agent.v2` for wide streams: a first-order layer, beneath a narrow least-squares head."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import broadcasting, compiled
from jaxgt._xla.control import run_heavy
from jaxgt.agents.v2.agent import LeastSquaresAgent, LeastSquaresState
from jaxgt.agents.v2.inspection import reliance, with_layer
from jaxgt.agents.v2.layer import Layer, LayerInput
from jaxgt.agents.v2.learning import Learned
from jaxgt.agents.v2.params import WIDE_DEFAULTS, LeastSquaresParams
from jaxgt.base import AgentInfo, Params
from jaxgt.checks import JaxgtError, as_float32, check_count, check_state
from jaxgt.features.guard import Guard
from jaxgt.features.inputs import Inputs
from jaxgt.features.sparse import check_sizes, read_indices
from jaxgt.features.table import LEARNERS, Features, LayerTable
from jaxgt.io.names import stored
from jaxgt.learners.mixture import Mixture
from jaxgt.learners.moments import ratio
from jaxgt.params import check_params, make_params
from jaxgt.search.picks import Picks

_MOST_PICKS, _MOST_PREDICTIONS = 256, 256
_NEEDED = 0.005  # a pick stays while its features are worth this share of the head's squared error


@stored("WideState", "inputs guard level layer picks head mixture clock started")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class WideState:
    """All that a `WideAgent` has learned. Read it with `inspect`."""

    _inputs: Inputs
    _guard: Guard  # of the cumulants
    _level: Array  # from which the layer's predictions are measured
    _layer: Layer
    _picks: Picks
    _head: LeastSquaresState
    _mixture: Mixture
    _clock: Array  # the steps of search since the picks were last renewed
    _started: Array

    def __repr__(self) -> str:
        shape = getattr(self._layer.views.mean, "shape", ("?",))
        return f"WideState({' × '.join(map(str, shape))} rows)"


@stored("WideAgent")
@dataclasses.dataclass(frozen=True)
class WideAgent:
    """Predicts a discounted sum of cumulants from many inputs, in time linear in their number.

    `Agent.v2` returns this class for over 100 inputs, or for sparse ones. Two linear TD learners
    read every input. A small `LeastSquaresAgent`, the *head*, reads their predictions, the cumulant
    and the few inputs that matter most, and makes features of those. The prediction is a learned
    mean of all three. docs/wide.md has the method and the limits.

    Args:
        num_inputs: the number of inputs, at most 2²⁴.
        max_active: if given, observations are sparse. Each is this many indices of inputs that are
            1, padded with −1, and a step's time depends on this number and not on `num_inputs`.
        picks: how many inputs the head may read at once, at most 256.
        slots: the number of features that the head can hold.
        num_predictions: the length of a vector of cumulants, at most 256. By default the cumulant
            is a scalar.
        period: the most steps between updates of the head's weights, and the number of steps
            between choices of the picks.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> agent = jaxgt.Agent.v2(num_inputs=1_000_000, max_active=3)
    >>> params = agent.params(discount=0.9)
    >>> state = jax.eval_shape(agent.init, params, jax.random.key(0))
    >>> _, info = jax.eval_shape(agent.step, params, state, jnp.array([7, 999_999, -1]), 0.0)
    >>> type(agent).__name__, info.prediction.shape
    ('WideAgent', ())
    """

    num_inputs: int
    _: dataclasses.KW_ONLY
    max_active: int | None = None
    picks: int = 6
    slots: int = 128
    num_predictions: int | None = None
    period: int = 1024

    def __post_init__(self) -> None:
        check_sizes(self.num_inputs, self.max_active)
        check_count("picks", self.picks, 1, _MOST_PICKS)
        if self.num_predictions is not None:
            check_count("num_predictions", self.num_predictions, 1, _MOST_PREDICTIONS)
        self._head  # noqa: B018 (it checks the other sizes)

    @property
    def name(self) -> str:
        """The name that results record, "v2"."""
        return "v2"

    @property
    def num_features(self) -> int:
        """The length of the head's feature vector."""
        return self._head.num_features

    @property
    def _head(self) -> LeastSquaresAgent:
        inputs = self.picks + (len(LEARNERS) + 1) * (self.num_predictions or 1)
        return LeastSquaresAgent(
            inputs, slots=self.slots, num_predictions=self.num_predictions, period=self.period
        )

    def params(self, **values: ArrayLike) -> LeastSquaresParams:
        """Returns the hyper-parameters, with defaults for those not given.

        Args:
            **values: any field of `LeastSquaresParams`, or one of three more. `boldness` (0.7)
                scales the step-sizes of the learner that is quick on rare inputs. `tracking`
                (0.002) scales those of the learner that follows change. With `feedback=0` (default
                1) the head does not read the cumulant.
        """
        return make_params(LeastSquaresParams, WIDE_DEFAULTS, values)

    @compiled
    def init(self, params: Params, key: Array) -> WideState:
        """Returns the state before the first step.

        Args:
            params: from this agent's `params`.
            key: one JAX random key, which decides the search's random choices.
        """
        self._check_params(params)
        shape = self._head._shape
        return WideState(
            Inputs.zeros(1 if self.max_active else self.num_inputs, shape),
            Guard.start(self.num_predictions or 1),
            jnp.zeros(shape, jnp.float32),
            Layer.start(self.num_inputs, self.max_active, shape),
            Picks.none(self.picks),
            self._head.init(params, key),
            Mixture.start(shape, len(LEARNERS) + 1),
            jnp.int32(0),
            jnp.zeros((), bool),
        )

    @compiled
    @broadcasting
    def step(
        self,
        params: Params,
        state: WideState,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[WideState, AgentInfo]:
        """Takes one step of one stream: updates the features, predicts, learns and searches.

        It is pure, so it goes under `jit`, `scan` and `vmap`. The three flags may be traced. A NaN
        or an infinity is replaced by the last good value, and an input's outlier is clipped.

        Args:
            params: from this agent's `params`. They may change from one step to the next.
            state: from `init`, or from the previous step.
            observation: oₜ, of shape `(num_inputs,)`. With `max_active`, it is int[max_active], the
                indices of the inputs that are 1, in any order and padded with −1.
            cumulant: cₜ, the signal whose future is predicted, as it arrives with oₜ. It is a
                scalar, or has shape `(num_predictions,)`.
            learn: if false, the agent only predicts. The search needs the learner's statistics, so
                it stops too.
            search: if false, no feature is made or removed.
            reset: true for an episode's first observation. The features' memories are cleared
                first, and nothing is learned from this step's cumulant.

        Returns:
            The next state, and an `AgentInfo` whose `prediction` estimates cₜ₊₁ + γcₜ₊₂ + …. Its
            `features` and `replaced` are the head's. With `max_active`, its `held_inputs` marks the
            indices that were too large, which are ignored.
        """
        self._check(params, state, learn=learn, search=search, reset=reset)
        params, shape = as_float32(params), self._head._shape
        dense = jnp.zeros(1, jnp.float32) if self.max_active else observation
        dense, cumulant = state._inputs.checked(dense, cumulant)
        guard = state._guard.judge(cumulant.ravel(), params.tolerance)
        tame = jnp.where(guard.wild.reshape(shape), jnp.nan, cumulant)
        inputs, held, held_cumulant = state._inputs.read(dense, tame)
        seen, blind, paused = inputs.observation, held.all(), inputs.is_stale(params.max_gap)
        if self.max_active:
            seen, held = read_indices(observation, self.num_inputs, self.max_active)

        discount, ready = jnp.broadcast_to(params.discount, shape), guard.ready.reshape(shape)
        level = jnp.where(ready, state._level, ratio(guard.origin.reshape(shape), 1 - discount))
        centred = inputs.cumulant - (1 - discount) * level
        continues = jnp.logical_and(state._started, jnp.logical_not(reset))
        teaches = jnp.logical_and(learn, continues & ready & ~held_cumulant & ~paused)
        layer_input = LayerInput(seen, held, jnp.logical_and(learn, ~blind), ~continues)
        layer, values, picked = state._layer.step(
            params, layer_input, state._picks, centred, teaches
        )

        given = jnp.concatenate([values.ravel(), params.feedback * inputs.cumulant.ravel(), picked])
        flags = {"learn": learn, "search": search, "reset": reset}
        head, info = self._head.step(
            params, state._head, jnp.where(blind, jnp.nan, given), cumulant, **flags
        )
        predictions = jnp.concatenate([values, (info.prediction - level)[..., None]], axis=-1)
        mix = jax.vmap(Mixture.step, (0, 0, 0, 0, None, 0)) if shape else Mixture.step
        mixture, td_error = mix(state._mixture, predictions, centred, discount, continues, teaches)

        clock, picks = state._clock + jnp.logical_and(learn, search), state._picks
        if learn is not False and search is not False:
            picks = run_heavy(clock == self.period, self._repicked, picks, layer, head._learned)
        parts = inputs, guard, level, layer, picks, head, mixture, clock % self.period
        return WideState(*parts, jnp.ones((), bool)), info._replace(
            prediction=level + mixture.prediction,
            td_error=td_error + jnp.where(continues, 0, level),
            diverged=~jnp.all(jnp.isfinite(td_error)),
            held_inputs=held,
            held_cumulant=held_cumulant,
            paused=paused,
        )

    def _repicked(self, picks: Picks, layer: Layer, learned: Learned) -> Picks:
        needed = reliance(self._head._columns, learned)[-self.picks :] > _NEEDED
        return layer.repicked(picks, needed)

    @compiled
    @broadcasting
    def inspect(self, params: Params, state: WideState) -> Features:
        """Returns the head's `Features` table, for `describe`, with one more field, `layer`.

        Args:
            params: the params that the state was run with.
            state: one stream's state.

        Returns:
            The table. `layer.utility`, float32[num_inputs], is each input's share in the bold
            learner's prediction. `layer.picks`, int32[picks], has the inputs that the head reads,
            or −1. The last axis of `layer.shares` has the mixture's weights on the bold learner,
            the tracking learner and the head.
        """
        self._check(params, state)
        explained = jnp.atleast_2d(state._layer.everywhere().explained())
        utility = ratio(explained, explained.sum(axis=1, keepdims=True)).mean(axis=0)
        picks, levels = state._picks, state._level.ravel()
        centres = jnp.concatenate([jnp.repeat(levels, len(LEARNERS)), 0 * levels, picks.centre])
        ones = jnp.ones_like(levels)
        gains = jnp.concatenate([*[ones] * len(LEARNERS), params.feedback * ones, picks.gain])
        layer = LayerTable(utility, picks.index, state._mixture.shares)
        return with_layer(self._head.inspect(params, state._head), layer, centres, gains)

    def _check_params(self, params: Params, **flags: Array | bool) -> None:
        check_params(params, LeastSquaresParams, self._head._shape, **flags)
        if not hasattr(params, "boldness"):
            raise JaxgtError("the params lack 'boldness'; get them from this agent's params")

    def _check(self, params: Params, state: WideState, **flags: Array | bool) -> None:
        self._check_params(params, **flags)
        check_state(self, state, jax.eval_shape(self.init, params, jax.random.key(0)))

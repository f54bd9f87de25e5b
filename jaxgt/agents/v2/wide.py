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
_NEEDED = 0.005  # of the head's squared error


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
    """`Agent.v2` for over 100 inputs, or sparse ones. Time and memory are linear in their number.

    Two linear learners read every input and two traces of it. A narrow `LeastSquaresAgent`, the
    *head*, reads their predictions, the cumulant and the few inputs that stand out, and makes
    features of those. The prediction is a learned mix of all three. docs/wide.md has the method.

    Its params are `LeastSquaresParams`, and three more. `boldness` (0.7) and `tracking` (0.002)
    scale the two learners' step-sizes. With `feedback=0` the head does not read the cumulant.

    Args:
        num_inputs: the number of inputs.
        max_active: if given, an observation is so many indices of inputs that are 1, padded with
            −1, and time follows this number.
        picks: how many inputs the head may read at once.
        slots, num_predictions, period: the head's.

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
        """The preset that results record."""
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
        """Returns the numbers that `LeastSquaresParams` describes. Concrete ones are checked."""
        return make_params(LeastSquaresParams, WIDE_DEFAULTS, values)

    @compiled
    def init(self, params: Params, key: Array) -> WideState:
        """Returns the state before the first step. `key` decides the search's random choices."""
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
        """Takes in one step of one stream, as `LeastSquaresAgent.step` does.

        `info.features` and `info.replaced` are the head's. A wild input is clipped, and not held.
        With `max_active`, an index that is too large is left out, and `info.held_inputs` marks it.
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
        return layer.repicked(
            picks, reliance(self._head._columns, learned)[-self.picks :] > _NEEDED
        )

    @compiled
    @broadcasting
    def inspect(self, params: Params, state: WideState) -> Features:
        """Returns the head's features, for `describe`, with one more field, `layer`.

        That has each input's `utility` to the bold learner, the head's `picks` (−1 for none), and
        the `shares` in the prediction of the bold learner, the tracking one and the head.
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

"""A learner alone, on the caller's features."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled, fusing
from jaxgt._xla.control import run_rarely
from jaxgt.base import AgentInfo
from jaxgt.checks import JaxgtError, as_float32, check_count, check_names, check_one_stream
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored
from jaxgt.learners.annealed import Learner
from jaxgt.learners.horde import Horde
from jaxgt.params import DEFAULTS, AgentParams, check_params
from jaxgt.search.schedule import Schedule

_OF_SEARCH = ("maturity", "patience", "protection", "trace_capacity", "imprint_capacity")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class LinearState:
    _inputs: Inputs
    _features: Array
    _learner: Any
    _has_cumulant: Array
    _schedule: Schedule


class Linear(NamedTuple):
    weights: Array
    bias: Array


@stored("LinearAgent")
@dataclasses.dataclass(frozen=True)
class LinearAgent:
    """Predicts from features that it is given, as they are: it neither scales nor makes any.

    Args:
        num_inputs: the number of features. They should be of a size near 1. A bias is added.
        learner: `Learner()`, `Tidbd()`, or your own; see docs/parts.md.
        num_predictions, period: as for `Agent`.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> agent = jaxgt.LinearAgent(num_inputs=2, learner=jaxgt.Tidbd())
    >>> params = agent.params(discount=0.0)
    >>> features = jax.random.normal(jax.random.key(0), (3000, 2))
    >>> cumulants = jnp.roll(features @ jnp.array([2.0, -1.0]), 1)  # each follows its features
    >>> state = agent.init(params, jax.random.key(0))
    >>> stream = features, cumulants
    >>> state, _ = jax.lax.scan(lambda state, x: agent.step(params, state, *x), state, stream)
    >>> print(agent.linear(params, state).weights.round(2))
    [ 2. -1.]
    """

    num_inputs: int
    _: dataclasses.KW_ONLY
    learner: Any = dataclasses.field(default_factory=Learner)
    num_predictions: int | None = None
    period: int = 100

    def __post_init__(self) -> None:
        for name in ("num_inputs", "period"):
            check_count(name, getattr(self, name), 1, 2**24)
        self._panel.check()

    def params(self, **values: ArrayLike) -> AgentParams:
        """Those of `AgentParams` that do not steer a search."""
        check_names(values, [name for name in AgentParams._fields if name not in _OF_SEARCH])
        given: dict[str, Any] = (
            DEFAULTS | getattr(self.learner, "defaults", {}) | dict.fromkeys(_OF_SEARCH, 0) | values
        )
        return AgentParams(**given).checked()

    @compiled
    def init(self, params: AgentParams, key: Array | None = None) -> LinearState:
        """The state before the first step. Nothing is random, so `key` is not used."""
        panel, features = self._panel, jnp.zeros(self.num_inputs + 1, jnp.float32)
        check_params(params, AgentParams, panel.shape)
        learner = panel.init(as_float32(params), jnp.ones(len(features), bool))
        inputs, no = Inputs.zeros(self.num_inputs, panel.shape), jnp.zeros(panel.shape, bool)
        return LinearState(inputs, features, learner, no, Schedule.start())

    @fusing
    @compiled
    def step(
        self,
        params: AgentParams,
        state: LinearState,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[LinearState, AgentInfo]:
        """As `Agent.step`, with the features as the observation. `search` does nothing."""
        self._check(params, state, learn=learn, reset=reset)
        params, panel = as_float32(params), self._panel
        inputs, held_inputs, held_cumulant = state._inputs.read(observation, cumulant)
        paused, has_cumulant = inputs.is_stale(params.max_gap), state._has_cumulant | ~held_cumulant
        learning = jnp.logical_and(learn, has_cumulant & ~paused)
        before, now = jnp.where(reset, 0, state._features), jnp.append(inputs.observation, 1)
        learner, prediction, td_error = panel.step(
            params, state._learner, before, now, inputs.cumulant, learning
        )
        schedule, due = state._schedule.advance(self.period, learn, False)
        learner = run_rarely(
            due, lambda s, p, on: panel.review(p, s, on), learner, params, learning
        )
        replaced, diverged = jnp.zeros(len(now), bool), ~jnp.all(jnp.isfinite(td_error))
        return LinearState(inputs, now, learner, has_cumulant, schedule), AgentInfo(
            prediction, td_error, now, replaced, diverged, held_inputs, held_cumulant, paused
        )

    @compiled
    def linear(self, params: AgentParams, state: LinearState) -> Linear:
        """The `weights` and `bias` of the prediction, with a leading axis if there are several."""
        self._check(params, state)
        weight = self._panel.report(as_float32(params), state._learner)["weight"]
        return Linear(weight[..., :-1], weight[..., -1])

    @compiled
    def forget(self, state: LinearState, replaced: Array) -> LinearState:
        """Starts afresh with the features where `replaced`, bool[num_inputs], is true."""
        check_one_stream("replaced", replaced, (self.num_inputs,))
        rows = jnp.append(jnp.asarray(replaced, bool), False)
        learner = self._panel.forget(state._learner, rows)
        features = jnp.where(rows, 0, state._features)
        return dataclasses.replace(state, _features=features, _learner=learner)

    def _check(self, params: AgentParams, state: LinearState, **flags: Array | bool) -> None:
        check_params(params, AgentParams, self._panel.shape, **flags)
        if not isinstance(state, LinearState):
            raise JaxgtError("the state is not this agent's; use its init")
        check_one_stream("the state", state._features, (self.num_inputs + 1,))

    @property
    def _panel(self) -> Horde:
        return Horde(self.learner, self.num_predictions)

"""A learner alone, on the caller's features."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled
from jaxgt.agents.generating import FeatureState
from jaxgt.agents.predicting import AgentState, LearningMixin
from jaxgt.base import LearningRule
from jaxgt.checks import JaxgtError, as_float32, check_count, check_names, check_one_stream
from jaxgt.io.names import stored
from jaxgt.learners.annealed import Learner
from jaxgt.params import AgentParams, check_params, make_params

_OF_SEARCH = ("maturity", "patience", "protection", "trace_capacity", "imprint_capacity")


class Linear(NamedTuple):
    """The prediction is weights·features + bias."""

    weights: Array
    bias: Array


@stored("LinearAgent")
@dataclasses.dataclass(frozen=True)
class LinearAgent(LearningMixin):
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
    learner: LearningRule = dataclasses.field(default_factory=Learner)
    num_predictions: int | None = None
    period: int = 100

    def __post_init__(self) -> None:
        for name in ("num_inputs", "period"):
            check_count(name, getattr(self, name), 1, 2**24)
        self._check_learning()

    def params(self, **values: ArrayLike) -> AgentParams:
        """Returns `AgentParams`, of which those that steer a search cannot be set."""
        check_names(values, [name for name in self._defaults if name not in _OF_SEARCH])
        self._check_ranges(values)
        return make_params(AgentParams, self._defaults | dict.fromkeys(_OF_SEARCH, 0), values)

    @compiled
    def init(self, params: AgentParams, key: Array | None = None) -> AgentState:
        """Returns the state before the first step. Nothing is random, so `key` is not used."""
        features = jnp.zeros(self.num_inputs + 1, jnp.float32)
        return self._first_state(params, features, jnp.ones(len(features), bool))

    def _advance(
        self, state: Array, observation: Array, adapt: Array, reset: Array | bool
    ) -> tuple[Array, Array, Array]:
        now = jnp.append(observation, 1)
        return now, jnp.where(reset, 0, state), now

    @compiled
    def linear(self, params: AgentParams, state: AgentState) -> Linear:
        """Returns the `weights` and `bias`, with a leading axis if there are several of each."""
        self._check(params, state)
        weight = self._horde.report(as_float32(params), state._learner)["weight"]
        return Linear(weight[..., :-1], weight[..., -1])

    @compiled
    def forget(self, state: AgentState, replaced: Array) -> AgentState:
        """Starts afresh with the features where `replaced`, bool[num_inputs], is true."""
        check_one_stream("replaced", replaced, (self.num_inputs,))
        rows = jnp.append(jnp.asarray(replaced, bool), False)
        learner = self._horde.forget(state._learner, rows)
        features = jnp.where(rows, 0, state._features)
        return dataclasses.replace(state, _features=features, _learner=learner)

    def _check(self, params: AgentParams, state: AgentState, **flags: Array | bool) -> None:
        check_params(params, AgentParams, self._horde.shape, **flags)
        if not isinstance(state, AgentState) or isinstance(state._features, FeatureState):
            raise JaxgtError("the state is not this agent's; use its init")
        check_one_stream("the state", state._features, (self.num_inputs + 1,))

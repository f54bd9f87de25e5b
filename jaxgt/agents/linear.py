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
    """A linear prediction, weights·features + bias."""

    weights: Array
    bias: Array


@stored("LinearAgent")
@dataclasses.dataclass(frozen=True)
class LinearAgent(LearningMixin):
    """Learns a linear prediction of the return from features that you supply.

    It is the learner of `Agent.v1` without the search. It neither scales its inputs nor makes
    features of them.

    Args:
        num_inputs: the number of features, which should have a size near 1. A bias is added.
        learner: `Learner()`, which is the default, `Tidbd()`, `SwiftTd()`, or your own
            (docs/parts.md).
        num_predictions: the length of a vector of cumulants. By default the cumulant is a scalar.
        period: the number of steps between calls of the learner's `review`.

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
        """Returns the hyper-parameters, with defaults for those not given.

        Args:
            **values: a name in the learner's `defaults`, or a field of `AgentParams` other than
                those of the search (`maturity`, `patience`, `protection` and the two capacities).
        """
        check_names(values, [name for name in self._defaults if name not in _OF_SEARCH])
        self._check_ranges(values)
        return make_params(AgentParams, self._defaults | dict.fromkeys(_OF_SEARCH, 0), values)

    @compiled
    def init(self, params: AgentParams, key: Array | None = None) -> AgentState:
        """Returns the state before the first step.

        Args:
            params: from this agent's `params`.
            key: not used, since nothing is random. It is accepted so that all agents are alike.
        """
        features = jnp.zeros(self.num_inputs + 1, jnp.float32)
        return self._first_state(params, features, jnp.ones(len(features), bool))

    def _advance(
        self, state: Array, observation: Array, adapt: Array, reset: Array | bool
    ) -> tuple[Array, Array, Array]:
        now = jnp.append(observation, 1)
        return now, jnp.where(reset, 0, state), now

    @compiled
    def linear(self, params: AgentParams, state: AgentState) -> Linear:
        """Returns the learned function as a named tuple, `(weights, bias)`.

        The prediction is `weights @ observation + bias`. `weights` is float32[num_inputs] and
        `bias` is a scalar. With `num_predictions`, each has a leading axis of that length.

        Args:
            params: the params that the state was run with.
            state: one stream's state.
        """
        self._check(params, state)
        weight = self._horde.report(as_float32(params), state._learner)["weight"]
        return Linear(weight[..., :-1], weight[..., -1])

    @compiled
    def forget(self, state: AgentState, replaced: Array) -> AgentState:
        """Returns the state without what it has learned about some features.

        Args:
            state: one stream's state.
            replaced: bool[num_inputs], true for each feature whose meaning has changed, such as
                those that `StateBuilder.search` reports.
        """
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

"""`Agent`: the class of `Agent.v1`, and the constructors of the other agents."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled
from jaxgt.agents.generating import SearchMixin
from jaxgt.agents.inspection import tabulate
from jaxgt.agents.predicting import AgentState, LearningMixin
from jaxgt.agents.thesis.agent import PACED, ThesisAgent
from jaxgt.agents.v2.agent import LeastSquaresAgent
from jaxgt.agents.v2.wide import WideAgent
from jaxgt.base import FeatureGenerator, FeatureKind, FeatureTester, LearningRule
from jaxgt.checks import JaxgtError, as_float32, check_count, check_names
from jaxgt.features.table import Features
from jaxgt.io.names import ADDED, stored
from jaxgt.learners.annealed import Learner
from jaxgt.params import AgentParams, check_params
from jaxgt.search.generator import Generator
from jaxgt.search.tester import Tester

_NARROW = 100  # inputs; with more, least squares is slow and the search rarely finds the right ones


@stored("Agent")
@dataclasses.dataclass(frozen=True)
class Agent(SearchMixin, LearningMixin):
    """Predicts a discounted sum of cumulants from features that it finds by generate-and-test.

    `Agent(...)` builds `Agent.v1`, which learns by TD(λ) on traces, timers and imprints, and suits
    binary signals. It needs no tuning, and no scaling of the inputs or the cumulant.
    docs/default-agent.md has its equations. On real-valued streams `Agent.v2` is far better, and
    `Agent.thesis` builds the agent of Samani (2022).

    The object holds only sizes and parts, so it is hashable, and changing it recompiles. The
    hyper-parameters come from `params`, and all that is learned is in the state.

    Args:
        num_inputs: the length of an observation.
        max_traces: the number of slots for deep traces and timers, which remember the past.
        max_imprints: the number of slots for imprints, which detect on/off patterns of inputs.
        num_predictions: the length of a vector of cumulants. By default the cumulant is a scalar.
        period: the number of steps from one round of the search to the next.
        generate_per_round: how many trace slots a round may renew, besides one for a new imprint.
        learner: what learns the weights, by default `Learner()`.
        generator: what proposes features, by default `Generator()`.
        tester: what chooses the features to remove, by default `Tester()`.
        kinds: further kinds of feature, each with slots of its own. docs/parts.md shows how to
            write one, and each of the three parts above.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent(num_inputs=1, max_traces=20)
    >>> params = agent.params(discount=0.5)
    >>> state = agent.init(params, jax.random.key(0))
    >>> def step(state, signal):
    ...     state, info = agent.step(params, state, signal[None], signal)
    ...     return state, info.prediction
    >>> state, predictions = jax.lax.scan(step, state, jax.numpy.ones(5000))
    >>> print(f"{predictions[-1]:.2f}")  # 1 + 1/2 + 1/4 + …
    2.00
    """

    num_inputs: int
    max_traces: int = 100
    max_imprints: int = 0
    _: dataclasses.KW_ONLY
    num_predictions: int | None = None
    period: int = 100
    generate_per_round: int = 2
    learner: LearningRule = dataclasses.field(default_factory=Learner)
    generator: FeatureGenerator = dataclasses.field(default_factory=Generator)
    tester: FeatureTester = dataclasses.field(default_factory=Tester)
    kinds: Sequence[FeatureKind] = dataclasses.field(default=(), metadata=ADDED)

    def __post_init__(self) -> None:
        self._check_search()
        self._check_learning()

    @classmethod
    def v1(
        cls, num_inputs: int, max_traces: int = 100, max_imprints: int = 0, **options: Any
    ) -> "Agent":
        """Returns the same agent as `Agent(...)`, under a name that says which version it is.

        Args:
            num_inputs: the length of an observation.
            max_traces: the number of slots for deep traces and timers.
            max_imprints: the number of slots for imprints.
            **options: any keyword argument of `Agent`.
        """
        check_names(options, [f.name for f in dataclasses.fields(cls) if f.kw_only], "option")
        return cls(num_inputs, max_traces, max_imprints, **options)

    @staticmethod
    @stored("Agent.v2")
    def v2(num_inputs: int, **sizes: Any) -> LeastSquaresAgent | WideAgent:
        """Returns the agent to try first, which learns by least squares on many kinds of feature.

        Args:
            num_inputs: the length of an observation, or for sparse ones the number of inputs.
            **sizes: `slots`, `num_predictions` and `period`, as for `LeastSquaresAgent`, or
                `max_active` and `picks`, as for `WideAgent`.

        Returns:
            A `WideAgent` if there are over 100 inputs, or if `max_active` or `picks` is given.
            Otherwise a `LeastSquaresAgent`.
        """
        check_names(sizes, [f.name for f in dataclasses.fields(WideAgent) if f.kw_only], "option")
        check_count("num_inputs", num_inputs, 1)
        if sizes.get("max_active") is None:
            sizes.pop("max_active", None)
        is_wide = num_inputs > _NARROW or {"max_active", "picks"} & sizes.keys()
        return (WideAgent if is_wide else LeastSquaresAgent)(num_inputs, **sizes)

    @staticmethod
    @stored("Agent.thesis")
    def thesis(
        num_inputs: int, max_traces: int = 100, max_imprints: int = 0, **switches: Any
    ) -> ThesisAgent:
        """Returns the agent of Samani (2022), as docs/algorithm.md specifies it.

        Args:
            num_inputs: the length of an observation.
            max_traces: the number of slots for deep traces.
            max_imprints: the number of slots for imprints.
            **switches: any keyword argument of `ThesisAgent`.
        """
        return ThesisAgent.switched((num_inputs, max_traces, max_imprints), switches)

    @staticmethod
    @stored("Agent.paced")
    def paced(
        num_inputs: int, max_traces: int = 100, max_imprints: int = 0, **switches: Any
    ) -> ThesisAgent:
        """Returns the thesis's agent with `period=100, onsets=False, weighted=True`.

        It tests its features every 100 steps, and draws the sources of traces in proportion to
        their weights. The arguments are those of `Agent.thesis`.
        """
        return ThesisAgent.switched((num_inputs, max_traces, max_imprints), PACED | switches)

    @property
    def name(self) -> str:
        """The name that results record, "v1", or "custom" with other parts or another schedule."""
        sizes = self.num_inputs, self.max_traces, self.max_imprints
        return "v1" if self == Agent.v1(*sizes, num_predictions=self.num_predictions) else "custom"

    def params(self, **values: ArrayLike) -> AgentParams:
        """Returns the hyper-parameters, with defaults for those not given.

        Args:
            **values: any field of `AgentParams`, or a name in the learner's `defaults`.

        Raises:
            JaxgtError: for an unknown name, or for a value that is out of range and not traced.
        """
        self._check_ranges(values)
        return self._params(AgentParams, self._defaults, values)

    @compiled
    def init(self, params: AgentParams, key: Array) -> AgentState:
        """Returns the state before the first step.

        Args:
            params: from this agent's `params`.
            key: one JAX random key, which decides the search's random choices.
        """
        layout, rows = self._layout, jnp.arange(self.num_features)
        trusted = (rows >= layout.num_slots) & (rows < layout.num_rows) | (rows == len(rows) - 1)
        return self._first_state(params, self._first_features(key, self._horde.shape), trusted)

    @property
    def _searcher(self) -> SearchMixin:
        return self

    @compiled
    def _tabulate(self, params: AgentParams, state: AgentState) -> Features:
        self._check(params, state)
        given = as_float32(params), state._learner
        report, scores = self._horde.report(*given), self._horde.scores(*given)
        return tabulate(self._layout, state._features.slots, report, scores, self.period)

    def _check(self, params: AgentParams, state: AgentState, **flags: Array | bool) -> None:
        check_params(params, AgentParams, self._horde.shape, **flags)
        fits = isinstance(state, AgentState) and self._fits(state._features)
        if not fits or state._has_cumulant.shape != self._horde.shape:
            raise JaxgtError(
                f"{state} is not one state of this agent; use its init, and batch with jax.vmap"
            )

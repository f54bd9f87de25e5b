"""`Agent.v1`: both halves of the pipeline, behind `params`, `init` and `step`."""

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

_NARROW = 100  # inputs; past that, least squares on them all is slow, and its search is lost


@stored("Agent")
@dataclasses.dataclass(frozen=True)
class Agent(SearchMixin, LearningMixin):
    """Predicts a discounted sum of cumulants from features that it finds by generate-and-test.

    It needs no tuning, and no scaling of inputs or cumulant. An agent holds only shapes and parts,
    so it is hashable and a change recompiles. Numbers are in `params`, and all that is learned is
    in the state. `Agent(...)` is `Agent.v1`, whose equations are in docs/default-agent.md. On
    real-valued streams `Agent.v2(...)` is far better. `Agent.thesis(...)` is that of Samani (2022).

    Args:
        num_inputs: the length of an observation.
        max_traces: slots for deep traces and timers, which remember.
        max_imprints: slots for imprints, which detect patterns.
        num_predictions: the length of a vector of cumulants; by default the cumulant is a scalar.
        period: steps from one round of the search to the next.
        generate_per_round: trace slots that a round may renew, besides one for a new imprint.
        learner, generator, tester: the parts; see docs/parts.md.
        kinds: further kinds of feature, each with slots of its own; see docs/parts.md.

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
        """Returns what `Agent(...)` does, under a name that says which agent it is."""
        check_names(options, [f.name for f in dataclasses.fields(cls) if f.kw_only], "option")
        return cls(num_inputs, max_traces, max_imprints, **options)

    @staticmethod
    @stored("Agent.v2")
    def v2(num_inputs: int, **sizes: Any) -> LeastSquaresAgent | WideAgent:
        """Returns the agent to try first, whose class describes the sizes.

        That is a `LeastSquaresAgent`, or with over 100 inputs, `max_active` or `picks`, a
        `WideAgent`.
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
        """Returns the thesis's agent. `ThesisAgent` describes the switches."""
        return ThesisAgent.switched((num_inputs, max_traces, max_imprints), switches)

    @staticmethod
    @stored("Agent.paced")
    def paced(
        num_inputs: int, max_traces: int = 100, max_imprints: int = 0, **switches: Any
    ) -> ThesisAgent:
        """Returns the thesis's agent with `period=100, onsets=False, weighted=True`."""
        return ThesisAgent.switched((num_inputs, max_traces, max_imprints), PACED | switches)

    @property
    def name(self) -> str:
        """The preset that results record: "v1" if only the sizes differ from it, else "custom"."""
        sizes = self.num_inputs, self.max_traces, self.max_imprints
        return "v1" if self == Agent.v1(*sizes, num_predictions=self.num_predictions) else "custom"

    def params(self, **values: ArrayLike) -> AgentParams:
        """Returns the numbers that `AgentParams` describes. Concrete ones are checked."""
        self._check_ranges(values)
        return self._params(AgentParams, self._defaults, values)

    @compiled
    def init(self, params: AgentParams, key: Array) -> AgentState:
        """Returns the state before the first step. `key` decides the search's random choices."""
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

"""The default agent: features, learner and search, assembled into `init` and `step`."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled, fusing
from jaxgt._xla.control import join, run_rarely, select
from jaxgt._xla.random import Stream
from jaxgt.agents.thesis.agent import PACED, ThesisAgent
from jaxgt.base import AgentInfo
from jaxgt.checks import (
    MOST_SLOTS,
    JaxgtError,
    Range,
    as_float32,
    check_count,
    check_names,
    check_part,
    checked,
)
from jaxgt.features.bank import Activity, Bank, Layout, advance
from jaxgt.features.inputs import Inputs
from jaxgt.features.scaling import Scaler
from jaxgt.features.table import Features, tabulate
from jaxgt.io.names import stored
from jaxgt.learners.annealed import Learner
from jaxgt.learners.horde import Horde
from jaxgt.params import DEFAULTS, AgentParams, check_params
from jaxgt.search.generator import Generator
from jaxgt.search.renewal import FeatureStats, Renewal
from jaxgt.search.sampling import Moment
from jaxgt.search.schedule import Schedule
from jaxgt.search.tester import Tester


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class AgentState:
    """All that an agent has learned, and its random stream. Read it with `Agent.inspect`.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent(num_inputs=12)
    >>> agent.init(agent.params(discount=0.9), jax.random.key(0))
    AgentState(113 features)
    """

    _inputs: Inputs
    _scaler: Scaler
    _activity: Activity
    _bank: Bank
    _ledger: FeatureStats
    _moment: Moment
    _learner: Any
    _has_cumulant: Array  # whether a good one has come yet
    _stream: Stream
    _schedule: Schedule

    def __repr__(self) -> str:
        shape = getattr(getattr(self._activity, "features", None), "shape", ("?",))
        return f"AgentState({' × '.join(map(str, shape))} features)"


class _Renewed(NamedTuple):
    """What a round changes."""

    activity: Activity
    bank: Bank
    ledger: FeatureStats
    learner: Any
    replaced: Array


@stored("Agent")
@dataclasses.dataclass(frozen=True)
class Agent:
    """Predicts a discounted sum of cumulants from features that it finds by generate-and-test.

    It needs no tuning, and no scaling of inputs or cumulant. An agent holds only shapes and parts,
    so it is hashable and a change recompiles. Numbers are in `params`, and all that is learned is
    in the state. `Agent(...)` is our best agent, today `Agent.v1`; docs/default-agent.md has the
    equations. `Agent.thesis(...)` is that of Samani (2022).

    Args:
        num_inputs: the length of an observation.
        max_traces: slots for deep traces and timers, which remember.
        max_imprints: slots for imprints, which detect patterns.
        num_predictions: the length of a vector of cumulants; by default the cumulant is a scalar.
        period: steps from one round of the search to the next.
        generate_per_round: trace slots that a round may renew, besides one for a new imprint.
        learner, generator, tester: the parts; see docs/parts.md.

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
    learner: Any = dataclasses.field(default_factory=Learner)
    generator: Any = dataclasses.field(default_factory=Generator)
    tester: Any = dataclasses.field(default_factory=Tester)

    def __post_init__(self) -> None:
        for name in ("num_inputs", "period"):
            check_count(name, getattr(self, name), 1, 2**24)
        for name in ("max_traces", "max_imprints"):
            check_count(name, getattr(self, name), 0, MOST_SLOTS)
        check_count("generate_per_round", self.generate_per_round, 1, MOST_SLOTS)
        self._panel.check()
        check_part("generator", self.generator, "trace", "imprint")
        check_part("tester", self.tester, "rank")

    @classmethod
    def v1(
        cls, num_inputs: int, max_traces: int = 100, max_imprints: int = 0, **options: Any
    ) -> "Agent":
        """The first default agent, under a name that later defaults will not take over."""
        check_names(options, [f.name for f in dataclasses.fields(cls) if f.kw_only], "option")
        return cls(num_inputs, max_traces, max_imprints, **options)

    @staticmethod
    def thesis(
        num_inputs: int, max_traces: int = 100, max_imprints: int = 0, **switches: Any
    ) -> ThesisAgent:
        """The thesis's agent. `ThesisAgent` describes the switches."""
        return ThesisAgent.switched((num_inputs, max_traces, max_imprints), switches)

    @staticmethod
    def paced(
        num_inputs: int, max_traces: int = 100, max_imprints: int = 0, **switches: Any
    ) -> ThesisAgent:
        """The thesis's agent with `period=100, onsets=False, weighted=True`: better and faster."""
        return ThesisAgent.switched((num_inputs, max_traces, max_imprints), PACED | switches)

    @property
    def name(self) -> str:
        """ "v1" if all but the sizes is that preset's, else "custom". Results record it."""
        sizes = self.num_inputs, self.max_traces, self.max_imprints
        return "v1" if self == Agent.v1(*sizes, num_predictions=self.num_predictions) else "custom"

    @property
    def num_features(self) -> int:
        """The length of the feature vector: traces, imprints, inputs and the bias."""
        return self._layout.num_rows + 1

    def params(self, **values: ArrayLike) -> AgentParams:
        """The numbers that `AgentParams` describes. Concrete ones are checked; tracers pass."""
        check_names(values, AgentParams._fields)
        sizes = {"trace_capacity": self.max_traces, "imprint_capacity": self.max_imprints}
        given: dict[str, Any] = DEFAULTS | getattr(self.learner, "defaults", {}) | sizes | values
        for name, size in sizes.items():
            checked(name, given[name], Range(0, size, whole=True))
        return AgentParams(**given).checked()

    @compiled
    def init(self, params: AgentParams, key: Array) -> AgentState:
        """The state before the first step. `key` decides every random choice of the search."""
        layout, panel = self._layout, self._panel
        check_params(params, AgentParams, panel.shape)
        trusted = jnp.arange(self.num_features) >= layout.num_slots
        return AgentState(
            _inputs=Inputs.zeros(self.num_inputs, panel.shape),
            _scaler=Scaler.zeros(self.num_inputs),
            _activity=Activity.blank(layout),
            _bank=Bank.empty(layout),
            _ledger=FeatureStats.empty(layout),
            _moment=Moment.blank(layout, panel.shape),
            _learner=panel.init(as_float32(params), trusted),
            _has_cumulant=jnp.zeros(panel.shape, bool),
            _stream=Stream.from_key(key),
            _schedule=Schedule.start(),
        )

    @fusing
    @compiled
    def step(
        self,
        params: AgentParams,
        state: AgentState,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[AgentState, AgentInfo]:
        """Takes in one step of one stream: predicts, learns and searches. Batch with `jax.vmap`.

        Args:
            observation: oₜ, of shape `(num_inputs,)`.
            cumulant: cₜ, the signal to predict, as it arrives with oₜ: a scalar, or of shape
                `(num_predictions,)`.
            learn: if false, weights, step-sizes and utilities stay as they are.
            search: if false, no feature is made or removed.
            reset: if true, activations and eligibility are cleared first, as for a new episode.

        The three flags may be traced. A NaN or an infinity stands for the last good value.
        """
        self._check(params, state, learn=learn, search=search, reset=reset)
        params, layout = as_float32(params), self._layout
        inputs, held_inputs, held_cumulant = state._inputs.read(observation, cumulant)
        paused, has_cumulant = inputs.is_stale(params.max_gap), state._has_cumulant | ~held_cumulant
        learning = jnp.logical_and(learn, has_cumulant & ~paused)
        searching = jnp.logical_and(search, ~jnp.all(paused))

        # 1 and 2. Scale the inputs, and advance the features.
        adapting = jnp.logical_or(learn, search) & ~held_inputs
        scaler = state._scaler.adapt(inputs.observation, adapting)
        before = select(jnp.asarray(reset, bool), Activity.blank(layout), state._activity)
        scaled = scaler.read(inputs.observation, before.on[layout.num_imprints :] > 0)
        activity = advance(layout, state._bank, before, *scaled)

        # 3. Predict and learn.
        learner, prediction, td_error = self._panel.step(
            params, state._learner, before.features, activity.features, inputs.cumulant, learning
        )

        # 4. Remember a surprising step.
        moment, searches = state._moment, search is not False and layout.num_slots > 0
        if searches:
            error = jnp.where(learning & (before.features[-1] > 0), td_error, 0)
            moment = moment.consider(
                layout, activity, error, state._schedule.phase == 0, state._stream
            )

        # 5 and 6. Once a round, review the features and renew some slots.
        schedule, due = state._schedule.advance(self.period, learn, search)
        kept = _Renewed(
            activity, state._bank, state._ledger, learner, jnp.zeros(self.num_features, bool)
        )
        operands = params, moment.signals, state._stream, learning, searching
        renewed = run_rarely(due, functools.partial(self._round, searches), kept, *operands)

        state = AgentState(
            _inputs=inputs,
            _scaler=scaler,
            _activity=renewed.activity,
            _bank=renewed.bank,
            _ledger=renewed.ledger,
            _moment=moment,
            _learner=renewed.learner,
            _has_cumulant=has_cumulant,
            _stream=state._stream.advance(),
            _schedule=schedule,
        )
        diverged = ~jnp.all(jnp.isfinite(td_error))
        return state, AgentInfo(
            prediction,
            td_error,
            activity.features,
            renewed.replaced,
            diverged,
            held_inputs,
            held_cumulant,
            paused,
        )

    def _round(
        self,
        searches: bool,
        kept: _Renewed,
        params: AgentParams,
        moment: Array,
        stream: Stream,
        learning: Array,
        searching: Array,
    ) -> _Renewed:
        layout, panel = self._layout, self._panel
        learner = panel.review(params, kept.learner, learning)
        if not searches:
            return kept._replace(learner=learner)
        renewal = Renewal(layout, self.generator, self.tester, self.generate_per_round)
        given = params, kept.bank, kept.ledger, panel.verdict(params, learner), moment, stream
        bank, ledger, replaced = renewal.run(*given, searching)
        # Many arrays read this mask, so it is made once, and as wide as their elements.
        rows = join(replaced.astype(jnp.int32), jnp.zeros(1, jnp.int32)) != 0
        activity = kept.activity.without(layout, rows)
        return _Renewed(activity, bank, ledger, panel.forget(learner, rows), rows)

    @compiled
    def inspect(self, params: AgentParams, state: AgentState) -> Features:
        """What a state holds, as arrays with a row for each feature. It works under `jit`."""
        self._check(params, state)
        params = as_float32(params)
        report = self._panel.report(params, state._learner)
        verdict = self._panel.verdict(params, state._learner)
        parts = state._bank, state._ledger, state._activity.features, report, verdict
        return tabulate(self._layout, *parts, self.period)

    def _check(self, params: AgentParams, state: AgentState, **flags: Array | bool) -> None:
        check_params(params, AgentParams, self._panel.shape, **flags)
        fits = isinstance(state, AgentState) and (
            (state._activity.features.shape, state._bank.gates.shape, state._scaler.mean.shape)
            == ((self.num_features,), (self.max_imprints,), (self.num_inputs,))
            and state._has_cumulant.shape == self._panel.shape
        )
        if not fits:
            raise JaxgtError(
                f"{state} is not one state of this agent; use its init, and batch with jax.vmap"
            )

    @property
    def _layout(self) -> Layout:
        return Layout(self.max_traces, self.max_imprints, self.num_inputs)

    @property
    def _panel(self) -> Horde:
        return Horde(self.learner, self.num_predictions)

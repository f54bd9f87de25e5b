"""The default agent's features and search, without its learner, for use in another agent."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled, fusing
from jaxgt._xla.control import run_rarely, select
from jaxgt._xla.random import Stream
from jaxgt.checks import (
    MOST_SLOTS,
    UNIT,
    JaxgtError,
    Range,
    as_float32,
    check_count,
    check_names,
    check_one_stream,
    check_part,
    checked,
    checked_all,
)
from jaxgt.features.bank import Activity, Bank, Layout, advance
from jaxgt.features.inputs import Inputs
from jaxgt.features.scaling import Scaler
from jaxgt.features.table import Features, tabulate
from jaxgt.io.names import stored
from jaxgt.params import check_capacity
from jaxgt.search.generator import Generator
from jaxgt.search.renewal import FeatureStats, Renewal, Verdict
from jaxgt.search.sampling import Moment
from jaxgt.search.tester import Tester
from jaxgt.search.utility import Spread, as_shares, utility_of

_LONGEST_WAIT = 2**30
_CAPACITY = Range(0, whole=True)


@stored("BuilderParams")
class BuilderParams(NamedTuple):
    """As in `AgentParams`. Changed mid-run, each applies from the next round."""

    maturity: Array
    protection: Array
    trace_capacity: Array
    imprint_capacity: Array

    @property
    def patience(self) -> float:
        """Testers ask for it, but a host has no candidates to wait for."""
        return 0.0

    def check_variation(self, name: str, values: ArrayLike) -> None:
        check_capacity(self, name, values)

    def checked(self) -> "BuilderParams":
        ranges = dict(zip(self._fields, (Range(0), UNIT, _CAPACITY, _CAPACITY), strict=True))
        return BuilderParams(**checked_all(self._asdict(), ranges))


class _Slots(NamedTuple):
    """What a round changes."""

    activity: Activity
    bank: Bank
    ledger: FeatureStats
    spread: Spread
    utility: Array  # as of the last round


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BuilderState:
    _inputs: Inputs
    _scaler: Scaler
    _slots: _Slots
    _moment: Moment
    _stream: Stream
    _waited: Array  # steps since the last round


@stored("StateBuilder")
@dataclasses.dataclass(frozen=True)
class StateBuilder:
    """Turns observations into a state for a host: any agent that does its own learning.

    `step` gives the features. `search` is shown the host's weights, replaces the features that
    the host uses least, and says which, for `reset_rows`. See docs/your-agent.md.

    Args:
        num_inputs: the length of an observation.
        max_traces, max_imprints: slots, as for `Agent`.
        num_actions: if not 0, `step` takes the last action, whose one-hot code follows the
            observation among the inputs. Put a continuous action in the observation instead.
        period: the least number of steps from one round of the search to the next.
        generate_per_round, generator, tester: as for `Agent`.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> builder = jaxgt.StateBuilder(num_inputs=2, max_traces=4, num_actions=3, period=1)
    >>> params = builder.params()
    >>> state = builder.init(params, jax.random.key(0))
    >>> state, features = builder.step(params, state, jnp.array([0.3, 7.0]), action=2)
    >>> weights = jnp.zeros((builder.num_features, 3))  # the host's
    >>> state, replaced = builder.search(params, state, weights)
    >>> print(features.shape, replaced.astype(int))
    (10,) [1 1 1 1 0 0 0 0 0 0]
    """

    num_inputs: int
    max_traces: int = 100
    max_imprints: int = 0
    _: dataclasses.KW_ONLY
    num_actions: int = 0
    period: int = 1000
    generate_per_round: int = 2
    generator: Any = dataclasses.field(default_factory=Generator)
    tester: Any = dataclasses.field(default_factory=Tester)

    def __post_init__(self) -> None:
        for name in ("num_inputs", "period"):
            check_count(name, getattr(self, name), 1, 2**24)
        for name in ("max_traces", "max_imprints", "num_actions"):
            check_count(name, getattr(self, name), 0, MOST_SLOTS)
        check_count("generate_per_round", self.generate_per_round, 1, MOST_SLOTS)
        check_part("generator", self.generator, "trace", "imprint")
        check_part("tester", self.tester, "rank")

    @property
    def num_features(self) -> int:
        """The length of the feature vector: traces, imprints, inputs, actions and the bias."""
        return self._layout.num_rows + 1

    def params(self, **values: ArrayLike) -> BuilderParams:
        """`maturity` (12 rounds), `protection` (0.5), `trace_capacity` and `imprint_capacity`.

        `AgentParams` describes them.
        """
        check_names(values, BuilderParams._fields)
        sizes = {"trace_capacity": self.max_traces, "imprint_capacity": self.max_imprints}
        given: dict[str, Any] = {"maturity": 12, "protection": 0.5} | sizes | values
        for name, size in sizes.items():
            checked(name, given[name], Range(0, size, whole=True))
        return BuilderParams(**given).checked()

    @compiled
    def init(self, params: BuilderParams, key: Array) -> BuilderState:
        """The state before the first step, with every slot empty. `key` drives the search."""
        layout, utility = self._layout, jnp.zeros(self._layout.num_rows, jnp.float32)
        parts = Activity.blank(layout), Bank.empty(layout), FeatureStats.empty(layout)
        return BuilderState(
            _inputs=Inputs.zeros(self.num_inputs),
            _scaler=Scaler.zeros(self.num_inputs),
            _slots=_Slots(*parts, Spread.zeros(self.num_features), utility),
            _moment=Moment.blank(layout, ()),
            _stream=Stream.from_key(key),
            _waited=jnp.zeros((), jnp.int32),
        )

    @fusing
    @compiled
    def step(
        self,
        params: BuilderParams,
        state: BuilderState,
        observation: ArrayLike,
        action: ArrayLike | None = None,
        *,
        learn: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[BuilderState, Array]:
        """The next state, and float32[num_features], each within ±1.25.

        Args:
            observation: of shape `(num_inputs,)`, in any units. A NaN holds the last good value.
            action: the integer that led to this observation. One that is out of range, such as
                −1, stands for none, as any does at a reset.
            learn: if false, the scaling of inputs stays as it is, as for an evaluation.
            reset: if true, activations are cleared first, as for an episode's first observation.
        """
        self._check(params, state, learn=learn, reset=reset)
        layout, slots = self._layout, state._slots
        inputs, held, _ = state._inputs.read(observation, 0.0)
        scaler = state._scaler.adapt(inputs.observation, jnp.logical_and(learn, ~held))
        before = select(jnp.asarray(reset, bool), Activity.blank(layout), slots.activity)
        was_on = before.on[layout.num_imprints :][: self.num_inputs] > 0
        values, on = scaler.read(inputs.observation, was_on)
        chosen = self._one_hot(action) & jnp.logical_not(reset)
        values, on = jnp.append(values, chosen.astype(jnp.float32)), jnp.append(on, chosen)
        activity = advance(layout, slots.bank, before, values, on)

        spread = select(learn, slots.spread.adapt(activity.features), slots.spread)
        one, first = jnp.ones((), jnp.float32), state._waited == 0
        state = BuilderState(
            _inputs=inputs,
            _scaler=scaler,
            _slots=slots._replace(activity=activity, spread=spread),
            _moment=state._moment.consider(layout, activity, one, first, state._stream),
            _stream=state._stream.advance(),
            _waited=jnp.minimum(state._waited + 1, _LONGEST_WAIT),
        )
        return state, activity.features

    @compiled
    def search(
        self,
        params: BuilderParams,
        state: BuilderState,
        weights: Any = None,
        *,
        utility: ArrayLike | None = None,
        axis: int = 0,
    ) -> tuple[BuilderState, Array]:
        """Runs a round if `period` steps have passed since the last, so call it as often as suits.

        Args:
            weights: those that read the features: an array, or a pytree of arrays that have an
                equal say. A feature's utility is then its variance times its squared weights.
            utility: or float[num_features], at least 0 and in any units; the lowest go first.
            axis: the axis of each array of weights that runs over the features.

        Returns:
            The next state, and bool[num_features]: the slots that were emptied or filled.
        """
        self._check(params, state)
        if (weights is None) == (utility is None):
            raise JaxgtError("search ranks features by one measure; pass either weights or utility")
        if utility is not None:
            utility = jnp.asarray(utility, jnp.float32)
            check_one_stream("utility", utility, (self.num_features,))

        def run(kept: tuple[_Slots, Array], *operands: Any) -> tuple[_Slots, Array]:
            params, weights, utility, moment, stream = lax.stop_gradient(operands)
            if utility is None:
                utility = utility_of(weights, axis, lax.stop_gradient(kept[0].spread.variance))
            return self._round(params, kept[0], as_shares(utility), moment, stream)

        due, kept = state._waited >= self.period, (state._slots, jnp.zeros(self.num_features, bool))
        operands = as_float32(params), weights, utility, state._moment.signals, state._stream
        slots, replaced = run_rarely(due, run, kept, *operands)
        waited = jnp.where(due, 0, state._waited)
        return dataclasses.replace(state, _slots=slots, _waited=waited), replaced

    def _round(
        self, params: BuilderParams, slots: _Slots, utility: Array, moment: Array, stream: Stream
    ) -> tuple[_Slots, Array]:
        renewal = Renewal(self._layout, self.generator, self.tester, self.generate_per_round)
        given = params, slots.bank, slots.ledger, _verdict(utility), moment, stream
        bank, ledger, replaced = renewal.run(*given)
        rows, utility = jnp.append(replaced, False), jnp.where(replaced, 0, utility)
        activity = slots.activity.without(self._layout, rows)
        return _Slots(activity, bank, ledger, slots.spread.forget(rows), utility), rows

    @compiled
    def inspect(self, params: BuilderParams, state: BuilderState) -> Features:
        """As `Agent.inspect`. The host has the weights, so `weight` is the root of the utility."""
        self._check(params, state)
        activity, bank, ledger, _, utility = state._slots
        report = dict.fromkeys(("eligibility", "step_size"), jnp.zeros_like(activity.features))
        report |= {"utility": jnp.append(utility, 0), "weight": jnp.append(jnp.sqrt(utility), 0)}
        parts = bank, ledger, activity.features, report, _verdict(utility)
        return tabulate(self._layout, *parts, self.period)

    def _one_hot(self, action: ArrayLike | None) -> Array:
        if (action is None) != (self.num_actions == 0):
            remedy = "pass the last action" if action is None else "set it, or pass no action"
            raise JaxgtError(f"num_actions is {self.num_actions}; {remedy}")
        action = jnp.asarray(0 if action is None else action)
        check_one_stream("action", action, ())
        if jnp.issubdtype(action.dtype, jnp.floating):
            raise JaxgtError("action is a float; pass an integer, or put it in the observation")
        return jnp.arange(self.num_actions, dtype=jnp.int32) == action.astype(jnp.int32)

    def _check(self, params: BuilderParams, state: BuilderState, **flags: Array | bool) -> None:
        if not (isinstance(params, BuilderParams) and isinstance(state, BuilderState)):
            raise JaxgtError("expected (params, state) first; get them from .params and .init")
        for name, value in (params._asdict() | flags).items():
            check_one_stream(name, value, ())
        check_one_stream("the state", state._slots.activity.features, (self.num_features,))

    @property
    def _layout(self) -> Layout:
        return Layout(self.max_traces, self.max_imprints, self.num_inputs + self.num_actions)


def _verdict(utility: Array) -> Verdict:
    return Verdict(utility, jnp.ones(len(utility), bool), jnp.zeros_like(utility))

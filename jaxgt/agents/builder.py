"""`Agent.v1`'s features and search, without its learner, for use in another agent."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled, fusing
from jaxgt._xla.control import run_rarely, select
from jaxgt.agents.generating import FeatureState, SearchMixin, Slots
from jaxgt.agents.inspection import tabulate
from jaxgt.base import FeatureGenerator, FeatureKind, FeatureScores, FeatureTester
from jaxgt.checks import MOST_SLOTS, JaxgtError, as_float32, check_count, check_one_stream
from jaxgt.features.inputs import Inputs, last_action
from jaxgt.features.layout import Layout
from jaxgt.features.table import Features
from jaxgt.io.names import ADDED, stored
from jaxgt.params import DEFAULTS, check_capacity, check_params, checked_params
from jaxgt.search.generator import Generator
from jaxgt.search.stats import saturating_add
from jaxgt.search.tester import Tester
from jaxgt.search.utility import RunningMoments, as_shares, utility_of


@stored("BuilderParams")
class BuilderParams(NamedTuple):
    """The search's part of `AgentParams`. Changed mid-run, each applies from the next round."""

    maturity: Array
    protection: Array
    trace_capacity: Array
    imprint_capacity: Array

    @property
    def patience(self) -> float:
        """Always 0. Testers read it, but only for candidates, and a builder has none."""
        return 0.0

    def checked(self) -> "BuilderParams":
        return BuilderParams(*checked_params(self))

    def check_variation(self, name: str, values: ArrayLike) -> None:
        check_capacity(self, name, values)


@stored("BuilderState", "inputs features moments utility waited")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BuilderState:
    """A builder's features, and their variances, by which it weighs the host's weights."""

    _inputs: Inputs
    _features: FeatureState
    _moments: RunningMoments
    _utility: Array  # as of the last round
    _since_round: Array  # steps since the last round


@stored("StateBuilder")
@dataclasses.dataclass(frozen=True)
class StateBuilder(SearchMixin):
    """Turns observations into a state for a host: any agent that does its own learning.

    `step` gives the features. `search` is shown the host's weights, replaces the features that
    the host uses least, and says which, for `reset_rows`. See docs/your-agent.md.

    Args:
        num_inputs: the length of an observation.
        max_traces, max_imprints: slots, as for `Agent`.
        num_actions: if not 0, `step` takes the last action, whose one-hot code follows the
            observation among the inputs. Put a continuous action in the observation instead.
        period: the least number of steps from one round of the search to the next.
        generate_per_round, generator, tester, kinds: as for `Agent`.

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
    generator: FeatureGenerator = dataclasses.field(default_factory=Generator)
    tester: FeatureTester = dataclasses.field(default_factory=Tester)
    kinds: Sequence[FeatureKind] = dataclasses.field(default=(), metadata=ADDED)

    def __post_init__(self) -> None:
        self._check_search()
        check_count("num_actions", self.num_actions, 0, MOST_SLOTS)

    def params(self, **values: ArrayLike) -> BuilderParams:
        """Returns `maturity`, `protection` and the capacities, which `AgentParams` describes."""
        defaults = {name: DEFAULTS[name] for name in ("maturity", "protection")}
        return self._params(BuilderParams, defaults, values)

    @compiled
    def init(self, params: BuilderParams, key: Array) -> BuilderState:
        """Returns the state before the first step, with empty slots. `key` drives the search."""
        inputs, moments = Inputs.zeros(self.num_inputs), RunningMoments.zeros(self.num_features)
        utility = jnp.zeros(self.num_features - 1, jnp.float32)
        return BuilderState(inputs, self._first_features(key, ()), moments, utility, jnp.int32(0))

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
        """Returns the next state, and float32[num_features]. Built-in features lie within ±1.25.

        Args:
            observation: of shape `(num_inputs,)`, in any units. A NaN holds the last good value.
            action: the integer that led to this observation. One that is out of range, such as
                −1, stands for none, as any does at a reset.
            learn: if false, the scaling of inputs stays as it is, as for an evaluation.
            reset: if true, activations are cleared first, as for an episode's first observation.
        """
        self._check(params, state, learn=learn, reset=reset)
        inputs, held, _ = state._inputs.read(observation, 0.0)
        adapt = jnp.logical_and(learn, ~held)
        chosen = last_action(action, self.num_actions) & jnp.logical_not(reset)
        features, _, now = self._advance(state._features, inputs.observation, adapt, reset, chosen)
        error = jnp.ones((), jnp.float32)  # the host has the TD error
        first = state._since_round == 0
        features = self._sample(features, error, first, state._features.stream)
        moments = select(learn, state._moments.adapt(now), state._moments)
        since_round = saturating_add(state._since_round)
        return BuilderState(inputs, features, moments, state._utility, since_round), now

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

        def run(kept: tuple[Slots, RunningMoments, Array, Array], *operands: Any) -> Any:
            params, weights, utility, signals, stream = lax.stop_gradient(operands)
            slots, moments, _, _ = kept
            if utility is None:
                utility = utility_of(weights, axis, lax.stop_gradient(moments.variance))
            shares = as_shares(utility)
            slots, rows = self._renew(params, slots, _scores(shares), signals, stream)
            return slots, moments.forget(rows), jnp.where(rows[:-1], 0, shares), rows

        features, due = state._features, state._since_round >= self.period
        kept = features.slots, state._moments, state._utility, jnp.zeros(self.num_features, bool)
        operands = as_float32(params), weights, utility, features.reservoir.signals, features.stream
        slots, moments, shares, replaced = run_rarely(due, run, kept, *operands)
        features, waited = features._replace(slots=slots), jnp.where(due, 0, state._since_round)
        return BuilderState(state._inputs, features, moments, shares, waited), replaced

    @compiled
    def _tabulate(self, params: BuilderParams, state: BuilderState) -> Features:
        """Reports the root of each utility as its `weight`, since the real ones are the host's."""
        self._check(params, state)
        utility, slots = jnp.append(state._utility, 0), state._features.slots
        report = dict.fromkeys(("eligibility", "step_size"), jnp.zeros_like(utility))
        report |= {"utility": utility, "weight": jnp.sqrt(utility)}
        return tabulate(self._layout, slots, report, _scores(state._utility), self.period)

    def _check(self, params: BuilderParams, state: BuilderState, **flags: Array | bool) -> None:
        check_params(params, BuilderParams, (), **flags)
        if not isinstance(state, BuilderState):
            raise JaxgtError("expected (params, state) first; get them from .params and .init")
        check_one_stream("the state", state._features.values, (self.num_features,))

    @property
    def _layout(self) -> Layout:
        return dataclasses.replace(super()._layout, num_inputs=self.num_inputs + self.num_actions)


def _scores(utility: Array) -> FeatureScores:
    """A host has no trial for candidates, so every feature counts as admitted."""
    return FeatureScores(utility, jnp.ones(len(utility), bool), jnp.zeros_like(utility))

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
        """Returns these params with every value as float32.

        Raises:
            JaxgtError: if a value is out of range. Traced values are not checked.
        """
        return BuilderParams(*checked_params(self))

    def check_variation(self, name: str, values: ArrayLike) -> None:
        """Refuses values of a capacity that are above its value in these params. `grid` calls it.

        Args:
            name: the parameter that a grid varies. Only the two capacities can be refused.
            values: the values that the grid gives it.
        """
        check_capacity(self, name, values)


@stored("BuilderState", "inputs features moments utility waited")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BuilderState:
    """A builder's features, and their running variances, which turn weights into utilities."""

    _inputs: Inputs
    _features: FeatureState
    _moments: RunningMoments
    _utility: Array  # as of the last round
    _since_round: Array  # steps since the last round


@stored("StateBuilder")
@dataclasses.dataclass(frozen=True)
class StateBuilder(SearchMixin):
    """Builds an agent state from one stream of observations, for an agent that you write.

    It has the features and the search of `Agent.v1`, and no learner. Your agent, the *host*, learns
    weights on the features that `step` returns. `search` looks at those weights, replaces the
    features that the host uses least, and reports which, so that you can call `reset_rows`.
    docs/your-agent.md has examples.

    Args:
        num_inputs: the length of an observation.
        max_traces: the number of slots for deep traces and timers.
        max_imprints: the number of slots for imprints.
        num_actions: the number of discrete actions. If it is not 0, `step` takes the last action,
            and adds its one-hot code to the inputs. Put a continuous action in the observation.
        period: the least number of steps from one round of the search to the next.
        generate_per_round: how many trace slots a round may renew, besides one for a new imprint.
        generator: what proposes features, by default `Generator()`.
        tester: what chooses the features to remove, by default `Tester()`.
        kinds: further kinds of feature (docs/parts.md).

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
        """Returns the search's hyper-parameters, with defaults for those not given.

        Args:
            **values: `maturity`, `protection`, `trace_capacity` or `imprint_capacity`, which
                `AgentParams` describes.
        """
        defaults = {name: DEFAULTS[name] for name in ("maturity", "protection")}
        return self._params(BuilderParams, defaults, values)

    @compiled
    def init(self, params: BuilderParams, key: Array) -> BuilderState:
        """Returns the state before the first step, in which every slot is empty.

        Args:
            params: from this builder's `params`.
            key: one JAX random key, which decides the search's random choices.
        """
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
        """Takes in one observation, and returns the next state and the features.

        Args:
            params: from this builder's `params`.
            state: from `init`, `step` or `search`.
            observation: oₜ, of shape `(num_inputs,)`, in any units. A NaN is replaced by that
                input's last good value.
            action: aₜ₋₁, the integer action that led to oₜ, or None if `num_actions` is 0. One that
                is out of range, such as −1, means no action. It is ignored at a reset.
            learn: if false, the inputs' scaling stays as it is, as you want for an evaluation.
            reset: true for an episode's first observation. Activations are cleared first.

        Returns:
            The next state, and fₜ as float32[num_features]. Built-in features lie within ±1.25, and
            the last feature is the bias, 1.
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
        """Replaces the least useful features, if `period` steps have passed since it last did.

        Otherwise it changes nothing, so you may call it at every step. Pass either `weights` or
        `utility`.

        Args:
            params: from this builder's `params`.
            state: the latest state.
            weights: the host's weights that read the features, as an array or a pytree of arrays. A
                feature's utility is its variance times the sum of its squared weights. Each array's
                utilities are normalised, so that all arrays count equally.
            utility: float[num_features], your own measure, at least 0 and in any units. The lowest
                go first.
            axis: the axis of each array of weights that runs over the features.

        Returns:
            The next state, and bool[num_features], which is true for the slots that were emptied or
            filled. Pass that to `reset_rows`.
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

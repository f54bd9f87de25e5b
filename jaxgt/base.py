"""The interfaces at which the library's parts meet. Read this file first.

Each is a hashable object, such as a frozen dataclass, that holds only shapes and switches. Its
methods are pure JAX, and are written for one stream: batching is the caller's `vmap`.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from jax import Array
from jax.typing import ArrayLike

from jaxgt.io.names import stored

if TYPE_CHECKING:
    from jaxgt.features.timers import Trace
    from jaxgt.search.context import GeneratorContext, Imprint
    from jaxgt.search.stats import SlotStats

Params: TypeAlias = Any
"""A pytree of the numbers that a study might vary. They are traced, so none recompiles."""
State: TypeAlias = Any
"""A pytree of all that carries over from one step to the next. Only its owner reads it."""


@stored("AgentInfo")
class AgentInfo(NamedTuple):
    """What one step reports. Features are in the order of the rows of `Features`.

    Attributes:
        prediction: Yₜ, the estimate of cₜ₊₁ + γcₜ₊₂ + …, made before this step's update. It has
            the cumulant's shape, as do `td_error` and `held_cumulant`.
        td_error: cₜ + γYₜ − w·fₜ₋₁.
        features: float32[features], fₜ, from which the prediction was made.
        replaced: bool[features], the slots that were emptied or filled in this step.
        diverged: whether learning has blown up: for `v1` and `v2`, the TD error is not finite; for
            the others, a weight is NaN or beyond ±10¹⁰.
        held_inputs: bool[inputs], those that were NaN or infinite, and kept their last good value.
            `v2` holds wild values too.
        held_cumulant: the same for the cumulant.
        paused: whether learning and search were off, because of a gap longer than `max_gap`.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> agent = jaxgt.Agent(num_inputs=2, max_traces=0)
    >>> params = agent.params(discount=0.9)
    >>> state = agent.init(params, jax.random.key(0))
    >>> state, info = jax.jit(agent.step)(params, state, jnp.array([1.0, jnp.nan]), 1.0)
    >>> print(info.td_error, info.held_inputs)
    1.0 [False  True]
    """

    prediction: Array
    td_error: Array
    features: Array
    replaced: Array
    diverged: Array
    held_inputs: Array
    held_cumulant: Array
    paused: Array


class Outcome(NamedTuple):
    """A step's result. A `terminated` episode has no future; a `truncated` one was cut off."""

    observation: Array
    reward: Array
    terminated: Array
    truncated: Array


class FeatureScores(NamedTuple):
    """What a learner tells the search of each feature but the bias."""

    utility: Array  # its share of the sum of all features' utilities
    admitted: Array  # whether it is past being a candidate
    evidence: Array  # the squared t-statistic of a candidate's correlation with the TD error


class Predictor(Protocol):
    """An agent that predicts a discounted sum of cumulants: one of ours, or a rival."""

    def params(self, **values: ArrayLike) -> Params:
        """Returns its numbers, with defaults for those not given. `discount` is always one."""

    def init(self, params: Params, key: Array) -> State:
        """Returns the state before the first step."""

    def step(
        self, params: Params, state: State, observation: ArrayLike, cumulant: ArrayLike
    ) -> tuple[State, AgentInfo]:
        """Takes in oₜ and cₜ, and returns the next state and the prediction made at t."""


class Problem(Protocol):
    """A stream to predict. It may also have `num_inputs`, `discount` and `steps`."""

    def params(self, **values: ArrayLike) -> Params:
        """Returns its numbers, with defaults for those not given."""

    def init(self, params: Params, key: Array) -> State:
        """Returns the state before the first step."""

    def step(self, params: Params, state: State) -> tuple[State, tuple[Array, Array]]:
        """Returns the next state, and `(observation, cumulant)`."""


class Environment(Protocol):
    """An episodic world to act in."""

    def reset(self, key: Array) -> tuple[State, Array]:
        """Returns an episode's first state and observation."""

    def step(self, state: State, action: Array) -> tuple[State, Outcome]:
        """Returns the next state, and what the action led to."""


class LearningRule(Protocol):
    """Learns the weights of one prediction, on features of which the last is the bias.

    It may also have `defaults`, a dict that changes those of `agent.params`, or adds new names.
    """

    def init(self, params: Params, trusted: Array) -> State:
        """Returns the first state. `trusted` marks the features that are there from the start."""

    def step(
        self,
        params: Params,
        state: State,
        features_tm1: Array,
        features: Array,
        cumulant: Array,
        learn: Array,
    ) -> tuple[State, Array, Array]:
        """Returns the next state, the prediction and the TD error.

        At a first step, and after a reset, `features_tm1` is all 0.
        """

    def review(self, params: Params, state: State) -> State:
        """Returns the state after the slow part of learning, which comes once a round."""

    def report(self, params: Params, state: State) -> dict[str, Array]:
        """Returns arrays over the features: "weight", "utility", and more if it has them."""

    def forget(self, state: State, slots: Array) -> State:
        """Returns the state without what it has learned of the features that `slots` marks."""


class FeatureGenerator(Protocol):
    """Proposes the built-in kinds of feature. A proposal that is out of range is dropped."""

    def trace(self, key: Array, context: "GeneratorContext", /) -> "Trace":
        """Returns a `context.deep_trace(…)` or a `context.timer(…)`."""

    def imprint(self, key: Array, context: "GeneratorContext", /) -> "Imprint":
        """Returns a `context.imprint(…)`."""


class FeatureTester(Protocol):
    """Decides which feature gives up its slot."""

    def rank(self, params: Params, stats: "SlotStats", /) -> Array:
        """Returns a number for each slot of a pool: the lowest goes first, and +inf never does."""


class FeatureKind(Protocol):
    """A further kind of feature, written for one slot. docs/parts.md has an example.

    A feature is defined by its sources, which are rows that it reads, and by any pytree of
    numbers. It may also have `describe(numbers, source_names)`, which returns it in words.
    """

    @property
    def slots(self) -> int:
        """How many features of this kind an agent has room for."""

    def propose(self, key: Array, context: "GeneratorContext", /) -> tuple[ArrayLike, Params]:
        """Returns a new feature's sources, a vector of live rows, and its numbers."""

    def init(self, numbers: Params, /) -> State:
        """Returns a feature's memory when it is new, and after a reset."""

    def step(self, numbers: Params, memory: State, sources: Array, /) -> tuple[State, Array]:
        """Returns the next memory and the feature's value, from its sources' values now."""

"""The protocols at which the library's parts meet. Read this file first.

An object that follows one is hashable, such as a frozen dataclass, and holds only shapes and
switches. Its methods are pure JAX, and are written for one stream. The caller batches them with
`vmap`.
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
"""A pytree of all that carries over between steps. Only the object that made it reads it."""


@stored("AgentInfo")
class AgentInfo(NamedTuple):
    """What an agent's `step` reports at time t.

    Arrays over the features are in the order of the rows of `Features`. The cumulant's shape is
    `()`, or `(num_predictions,)` if the agent has several predictions.

    Attributes:
        prediction: Yₜ, the estimate of the return cₜ₊₁ + γcₜ₊₂ + …, in the cumulant's shape. It is
            made before this step's update.
        td_error: δ = cₜ + γYₜ − Yₜ₋₁, in the cumulant's shape. `Agent.v1` and the thesis's agent
            compute both predictions in it with their current weights.
        features: float32[features], the feature vector fₜ from which Yₜ was made.
        replaced: bool[features], true for the slots that were emptied or filled in this step.
        diverged: a boolean scalar. For `Agent.v1` and `Agent.v2` it is true if the TD error is not
            finite, and for the other agents if a weight is NaN or beyond ±10¹⁰.
        held_inputs: bool[inputs], true for an input that was NaN or infinite, so that its last good
            value was used. `Agent.v2` also holds extreme outliers.
        held_cumulant: the same for the cumulant, in its shape.
        paused: true while learning and search are off because the cumulant, or every input, has
            been missing for more than `max_gap` steps. It has the cumulant's shape.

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
    """What an environment's step returns, in Gymnasium's terms.

    Attributes:
        observation: the observation that the action led to.
        reward: the scalar reward for the action.
        terminated: whether the episode reached a terminal state, whose value is 0.
        truncated: whether the episode was cut off, as by a time limit.
    """

    observation: Array
    reward: Array
    terminated: Array
    truncated: Array


class FeatureScores(NamedTuple):
    """What a learner tells the search about each feature except the bias."""

    utility: Array  # its share of the sum of all features' utilities
    admitted: Array  # whether it is past being a candidate
    evidence: Array  # the squared t-statistic of a candidate's correlation with the TD error


class Predictor(Protocol):
    """An agent that predicts a discounted sum of cumulants: one of ours, or a rival."""

    def params(self, **values: ArrayLike) -> Params:
        """Returns its params, with defaults for those not given. They include `discount`."""

    def init(self, params: Params, key: Array) -> State:
        """Returns the state before the first step."""

    def step(
        self, params: Params, state: State, observation: ArrayLike, cumulant: ArrayLike
    ) -> tuple[State, AgentInfo]:
        """Takes in oₜ and cₜ, and returns the next state and the prediction made at t."""


class Problem(Protocol):
    """A stream to predict. It may also have `num_inputs`, `discount` and `steps`."""

    def params(self, **values: ArrayLike) -> Params:
        """Returns its params, with defaults for those not given."""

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
    """Learns the weights of one prediction, on a feature vector whose last entry is the bias.

    It may also have `defaults`, a dict that changes the defaults of `agent.params` or adds new
    names. `Learner` documents each method's arguments.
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
        """Returns the state after any slow work. The agent calls it once a round."""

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

    A feature is defined by its *sources*, the rows of the feature vector that it reads, and by its
    *numbers*, any pytree. The kind may also have `describe(numbers, source_names)`, which returns
    the feature in words.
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

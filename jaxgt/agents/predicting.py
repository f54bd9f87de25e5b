"""The learning half of `Agent.v1`, which `LinearAgent` shares: predict, learn, and end rounds."""

import abc
import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled, fusing
from jaxgt._xla.control import run_rarely
from jaxgt.agents.generating import SearchMixin
from jaxgt.base import AgentInfo, LearningRule, State
from jaxgt.checks import JaxgtError, as_float32, check_count, check_part, checked
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored
from jaxgt.learners.horde import Horde
from jaxgt.params import DEFAULTS, AgentParams, check_params
from jaxgt.search.schedule import Schedule


@stored("AgentState", "inputs features learner has_cumulant schedule")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class AgentState:
    """All that an `Agent.v1` or a `LinearAgent` carries from one step to the next.

    It is an immutable pytree whose fields are private. Get one from `init`, read it with
    `Agent.inspect` or `LinearAgent.linear`, and store it with `save_state`.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent(num_inputs=12)
    >>> agent.init(agent.params(discount=0.9), jax.random.key(0))
    AgentState(113 features)
    """

    _inputs: Inputs
    _features: State  # a `FeatureState`; for a `LinearAgent`, just the last features
    _learner: State
    _has_cumulant: Array  # whether a finite cumulant has come yet
    _schedule: Schedule

    def __repr__(self) -> str:
        shape = getattr(getattr(self._features, "values", self._features), "shape", ("?",))
        return f"AgentState({' × '.join(map(str, shape))} features)"


class LearningMixin(abc.ABC):
    """Gives `step` to a dataclass that has these fields."""

    num_inputs: int
    num_predictions: int | None
    period: int
    learner: LearningRule

    @abc.abstractmethod
    def _advance(
        self, state: State, observation: Array, adapt: Array, reset: Array | bool
    ) -> tuple[State, Array, Array]:
        """Returns the features' next state, fₜ₋₁ and fₜ."""

    @abc.abstractmethod
    def _check(self, params: AgentParams, state: AgentState, **flags: Array | bool) -> None:
        """Raises `JaxgtError` for another agent's params or state, or a batch of them."""

    @property
    def _searcher(self) -> SearchMixin | None:
        """The object that renews the features, or None if the caller supplies them."""
        return None

    def _check_learning(self) -> None:
        if self.num_predictions is not None:
            check_count("num_predictions", self.num_predictions, 1)
        check_part("learner", self.learner, LearningRule)

    @property
    def _horde(self) -> Horde:
        return Horde(self.learner, self.num_predictions)

    @property
    def _defaults(self) -> dict[str, Any]:
        return DEFAULTS | getattr(self.learner, "defaults", {})

    def _check_ranges(self, values: dict[str, ArrayLike]) -> None:
        """Refuses a bad value of a number that one of our learners adds."""
        for name, allowed in getattr(self.learner, "_ranges", {}).items():
            if name in values:
                checked(name, values[name], allowed)

    def _first_state(self, params: AgentParams, features: State, trusted: Array) -> AgentState:
        shape = self._horde.shape
        check_params(params, AgentParams, shape)
        if missing := [name for name in self._defaults if name not in params._fields]:
            raise JaxgtError(f"the params lack {missing[0]!r}; get them from this agent's params")
        inputs = Inputs.zeros(self.num_inputs, shape)
        learner = self._horde.init(as_float32(params), trusted)
        return AgentState(inputs, features, learner, jnp.zeros(shape, bool), Schedule.start())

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
        """Takes one step of one stream: updates the features, predicts, learns and searches.

        It is pure, so it goes under `jit`, `scan` and `vmap`. The three flags may be traced. A NaN
        or an infinity in the observation or the cumulant is replaced by its last good value.

        Args:
            params: from this agent's `params`. They may change from one step to the next.
            state: from `init`, or from the previous step.
            observation: oₜ, of shape `(num_inputs,)`.
            cumulant: cₜ, the signal whose future is predicted, as it arrives with oₜ. It is a
                scalar, or has shape `(num_predictions,)`.
            learn: if false, weights, step-sizes and utilities stay as they are.
            search: if false, no feature is made or removed. A `LinearAgent` has no search.
            reset: true for an episode's first observation. Activations and eligibility traces are
                cleared first, and nothing is learned from this step's cumulant.

        Returns:
            The next state, and an `AgentInfo` whose `prediction` estimates cₜ₊₁ + γcₜ₊₂ + ….
        """
        search = search if self._searcher else False
        self._check(params, state, learn=learn, search=search, reset=reset)
        searcher = self._searcher
        if searcher and (search is False or not searcher._has_slots):
            searcher = None  # so that it costs nothing
        params, horde = as_float32(params), self._horde
        inputs, held_inputs, held_cumulant = state._inputs.read(observation, cumulant)
        paused, has_cumulant = inputs.is_stale(params.max_gap), state._has_cumulant | ~held_cumulant
        learning = jnp.logical_and(learn, has_cumulant & ~paused)
        searching = jnp.logical_and(search, ~jnp.all(paused))

        # The stages are numbered as in docs/default-agent.md.
        # 1 and 2. Scale the inputs, and advance the features.
        adapt = jnp.logical_or(learn, search) & ~held_inputs
        features, before, now = self._advance(state._features, inputs.observation, adapt, reset)

        # 3. Predict and learn.
        learner, prediction, td_error = horde.step(
            params, state._learner, before, now, inputs.cumulant, learning
        )

        # 4. Remember a surprising step.
        slots, search_inputs = None, tuple[Any, ...]()
        if searcher:
            error = jnp.where(learning & (before[-1] > 0), td_error, 0)
            stream = state._features.stream
            features = searcher._sample(features, error, state._schedule.phase == 0, stream)
            slots, search_inputs = features.slots, (features.reservoir.signals, stream, searching)

        # 5 and 6. Once a round, review the features and renew some slots.
        def end_round(
            carried: Any, params: AgentParams, learning: Array, *search_inputs: Any
        ) -> Any:
            slots, learner, replaced = carried
            learner = horde.review(params, learner, learning)
            if searcher:
                scores = horde.scores(params, learner)
                slots, replaced = searcher._renew(params, slots, scores, *search_inputs)
                learner = horde.forget(learner, replaced)
            return slots, learner, replaced

        schedule, due = state._schedule.advance(self.period, learn, search)
        carried = slots, learner, jnp.zeros(len(now), bool)
        slots, learner, replaced = run_rarely(
            due, end_round, carried, params, learning, *search_inputs
        )
        features = features._replace(slots=slots) if searcher else features

        diverged = ~jnp.all(jnp.isfinite(td_error))
        return AgentState(inputs, features, learner, has_cumulant, schedule), AgentInfo(
            prediction, td_error, now, replaced, diverged, held_inputs, held_cumulant, paused
        )

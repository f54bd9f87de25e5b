"""Trace conditioning (thesis, section 3.1; Rafiee et al. 2020)."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt.checks import check_count
from jaxgt.io.names import stored
from jaxgt.params import make_params
from jaxgt.problems.base import TrialProblem, numbered
from jaxgt.problems.trials import FIRST_FREE_PURPOSE, Timing, TrialState, checked_trial_params


@stored("ConditioningParams")
class ConditioningParams(NamedTuple):
    """The numbers that `TraceConditioning.params` describes."""

    isi: Array
    isi_spread: Array
    iti_min: Array
    iti_max: Array
    cs_duration: Array
    us_duration: Array
    distractor_duration: Array
    distractor_rate: Array

    def checked(self) -> "ConditioningParams":
        return ConditioningParams(*checked_trial_params(self))


@stored("TraceConditioning")
@dataclasses.dataclass(frozen=True)
class TraceConditioning(TrialProblem):
    """Trace conditioning: predict a signal that follows a cue after a gap (Rafiee et al. 2020).

    In each *trial* the cue, or conditioned stimulus (CS), comes on briefly. The unconditioned
    stimulus (US) comes on a fixed time later, the inter-stimulus interval (ISI). Nothing marks the
    gap between them, so the agent must remember the CS. Distractors come and go at random.

    An observation is `[US, CS, distractors…]`, each 0 or 1, and the cumulant is that step's US.

    Args:
        num_distractors: the number of inputs that predict nothing.

    >>> import jax, jaxgt
    >>> problem = jaxgt.TraceConditioning(num_distractors=0)
    >>> params = problem.params(isi=5)
    >>> state = problem.init(params, jax.random.key(0))
    >>> _, (observations, _) = jax.lax.scan(lambda s, _: problem.step(params, s), state, length=8)
    >>> print(observations.T)
    [[0. 0. 0. 0. 0. 1. 1. 0.]
     [1. 1. 1. 1. 0. 0. 0. 0.]]
    """

    num_distractors: int = 10

    def __post_init__(self) -> None:
        check_count("num_distractors", self.num_distractors, 0)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs' names: "US", "CS", "D1", "D2", …."""
        return ("US", "CS", *numbered("D", self.num_distractors))

    def params(self, **values: ArrayLike) -> ConditioningParams:
        """Returns the problem's params, checked. Times are whole numbers of steps.

        If changed mid-run, `isi`, `isi_spread`, `iti_min` and `iti_max` apply from the next trial,
        and the others at once.

        Args:
            isi: the time from the CS's onset to the US's (10).
            isi_spread: each trial draws its ISI from `isi` ± this (0). Rafiee et al. use ⌊isi/3⌋.
            iti_min: the shortest time from the US's onset to the next trial (80).
            iti_max: the longest such time (120).
            cs_duration: how long a CS stays on (4).
            us_duration: how long the US stays on (2).
            distractor_duration: how long a distractor stays on (4).
            distractor_rate: distractor k, counted from 1, comes on at a step with probability
                `distractor_rate` ÷ k (0.1).
        """
        defaults = Timing()._asdict() | {"distractor_rate": 0.1}
        return make_params(ConditioningParams, defaults, values)

    def _init(self, params: ConditioningParams, key: Array) -> TrialState[Array]:
        return TrialState.initial(key, jnp.zeros(self.num_distractors, jnp.int32))

    def _step(
        self, params: ConditioningParams, state: TrialState[Array]
    ) -> tuple[TrialState[Array], tuple[Array, Array]]:
        timing, stream = Timing.of(params), state._stream
        trial = state._trial.tick(timing, stream)

        rates = params.distractor_rate / jnp.arange(1, self.num_distractors + 1, dtype=jnp.float32)
        starts = stream.uniform(FIRST_FREE_PURPOSE, self.num_distractors) < rates
        steps_left = jnp.where(
            state._stimuli > 0, state._stimuli - 1, jnp.where(starts, timing.distractor_duration, 0)
        )

        us, cs = trial.us_is_due(timing), trial.clock < timing.cs_duration
        observation = jnp.concatenate([jnp.stack([us, cs]), steps_left > 0]).astype(jnp.float32)
        state = dataclasses.replace(
            state, _stream=stream.advance(), _trial=trial, _stimuli=steps_left
        )
        return state, (observation, us.astype(jnp.float32))

    def _cues(self, params: ConditioningParams) -> list[tuple[float, float]]:
        return [(1, 1)]

"""Trace patterning and noisy patterning (thesis, section 3.2; Rafiee et al. 2020)."""

import dataclasses
import math
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.control import run_if
from jaxgt._xla.random import Stream, below
from jaxgt._xla.reductions import NONE
from jaxgt._xla.varying import varying_as
from jaxgt.checks import check_count
from jaxgt.io.names import stored
from jaxgt.params import make_params
from jaxgt.problems.base import TrialProblem, numbered
from jaxgt.problems.trials import FIRST_FREE_PURPOSE, Timing, TrialState, checked_trial_params

_MOST_CS = 16  # every pattern is enumerated
_MATCH, _WHICH, _FLIP, _DISTRACTORS = range(FIRST_FREE_PURPOSE, FIRST_FREE_PURPOSE + 4)
_CHANCES = {"pattern_probability": 0.5, "noise": 0.0, "distractor_probability": 0.5}


@stored("PatterningParams")
class PatterningParams(NamedTuple):
    """The numbers that `TracePatterning.params` describes."""

    isi: Array
    isi_spread: Array
    iti_min: Array
    iti_max: Array
    cs_duration: Array
    us_duration: Array
    distractor_duration: Array
    pattern_probability: Array
    noise: Array
    distractor_probability: Array

    def checked(self) -> "PatterningParams":
        return PatterningParams(*checked_trial_params(self))


@stored("_Stimuli", "patterns shown")
class _Stimuli(NamedTuple):
    patterns: Array  # int32[patterns], ascending; bit i is CS i
    shown: Array  # bool[inputs], the CSs and distractors of this trial


@stored("TracePatterning")
@dataclasses.dataclass(frozen=True)
class TracePatterning(TrialProblem):
    """Trace patterning: predict a signal that follows only certain patterns of cues.

    It is `TraceConditioning` with several cues (CSs), which come on together at the start of a
    trial. The signal (US) follows only if they form an *activation pattern*, so the agent must both
    recognise a conjunction and remember it (Rafiee et al. 2020). The key that `init` is given draws
    the activation patterns, each with half of the CSs on, rounded down.

    An observation is `[US, CSs…, distractors…]`, each 0 or 1, and the cumulant is that step's US.

    Args:
        num_cs: the number of CSs, from 2 to 16.
        num_patterns: the number of activation patterns.
        num_distractors: the number of inputs that come on at random with the CSs.

    >>> import jax, jaxgt
    >>> problem = jaxgt.TracePatterning(num_cs=6, num_patterns=1)
    >>> params = problem.params(isi=10, noise=0.1)
    >>> state = problem.init(params, jax.random.key(0))
    >>> state, (observation, cumulant) = problem.step(params, state)
    >>> print(observation.shape, problem.patterns(state).sum())
    (17,) 3
    """

    num_cs: int = 6
    num_patterns: int = 1
    num_distractors: int = 10
    _default_isi: ClassVar[int] = 10

    def __post_init__(self) -> None:
        check_count("num_cs", self.num_cs, 2, _MOST_CS)
        check_count("num_patterns", self.num_patterns, 1, math.comb(self.num_cs, self.num_cs // 2))
        check_count("num_distractors", self.num_distractors, 0)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs' names: "US", then "CS1", "CS2", …, then "D1", "D2", …."""
        return ("US", *numbered("CS", self.num_cs), *numbered("D", self.num_distractors))

    def params(self, **values: ArrayLike) -> PatterningParams:
        """Returns the problem's params, checked. Times are whole numbers of steps.

        If changed mid-run, the durations apply at once, and the others from the next trial.

        Args:
            isi: the time from the CSs' onset to the US's (10, or 4 for `NoisyPatterning`).
            isi_spread: each trial draws its ISI from `isi` ± this (0).
            iti_min: the shortest time from the US's onset to the next trial (80).
            iti_max: the longest such time (120).
            cs_duration: how long a CS stays on (4).
            us_duration: how long the US stays on (2).
            distractor_duration: how long a distractor stays on (4).
            pattern_probability: the probability that a trial shows an activation pattern (0.5).
            noise: the probability that a trial's outcome is flipped (0).
            distractor_probability: the probability that a distractor comes on with the CSs (0.5).
        """
        return make_params(PatterningParams, Timing(self._default_isi)._asdict() | _CHANCES, values)

    def _init(self, params: PatterningParams, key: Array) -> TrialState[_Stimuli]:
        pattern_key, trial_key = jax.random.split(key)
        stimuli = _Stimuli(self._draw_patterns(pattern_key), jnp.zeros(self.num_inputs, bool))
        return TrialState.initial(trial_key, stimuli)

    def _step(
        self, params: PatterningParams, state: TrialState[_Stimuli]
    ) -> tuple[TrialState[_Stimuli], tuple[Array, Array]]:
        timing = Timing.of(params)
        trial = state._trial.tick(timing, state._stream)
        state = run_if(trial.clock == 0, self._draw_cue, state, params, state._stream)

        us = state._rewarded & trial.us_is_due(timing)
        inputs = np.arange(self.num_inputs)
        durations = jnp.where(inputs > self.num_cs, timing.distractor_duration, timing.cs_duration)
        observation = jnp.where(inputs == 0, us, state._stimuli.shown & (trial.clock < durations))
        state = dataclasses.replace(state, _stream=state._stream.advance(), _trial=trial)
        return state, (observation.astype(jnp.float32), us.astype(jnp.float32))

    def patterns(self, state: TrialState[_Stimuli]) -> Array:
        """Returns the state's activation patterns, as `bool[num_patterns, num_cs]`."""
        return jax.vmap(self._unpack)(state._stimuli.patterns)

    def _draw_patterns(self, key: Array) -> Array:
        """Returns a uniform sample of the patterns, as ascending codes.

        It goes through them in order (selection sampling), since a sort takes seconds to compile.
        """
        codes = np.arange(2**self.num_cs, dtype=np.int32)
        half_on = codes[np.bitwise_count(codes) == self.num_cs // 2]

        def consider(needed: Array, place: Array) -> tuple[Array, Array]:
            taken = place < needed
            return needed - taken, jnp.where(taken, self.num_patterns - needed, NONE)

        num_left = np.arange(len(half_on), 0, -1, dtype=np.int32)
        places = below(Stream.from_key(key).uniform(0, len(half_on)), jnp.asarray(num_left))
        _, ranks = jax.lax.scan(consider, varying_as(jnp.int32(self.num_patterns), places), places)
        is_nth = ranks[None, :] == np.arange(self.num_patterns)[:, None]
        return jnp.max(jnp.where(is_nth, half_on[None, :], 0), axis=1)

    def _draw_cue(
        self, state: TrialState[_Stimuli], params: PatterningParams, stream: Stream
    ) -> TrialState[_Stimuli]:
        patterns = state._stimuli.patterns
        matches = stream.uniform(_MATCH) < params.pattern_probability
        pattern = patterns[stream.integer(_WHICH, 0, self.num_patterns - 1)]
        # The rank-th code that is no pattern lies one higher for each pattern that it passes.
        rank = stream.integer(_WHICH, 0, 2**self.num_cs - self.num_patterns - 1)
        others_below = patterns - jnp.arange(self.num_patterns, dtype=jnp.int32)
        other = rank + jnp.sum(others_below <= rank, dtype=jnp.int32)

        cs = self._unpack(jnp.where(matches, pattern, other))
        chance = params.distractor_probability
        distractors = stream.uniform(_DISTRACTORS, self.num_distractors) < chance
        return dataclasses.replace(
            state,
            _cue_kind=matches.astype(jnp.int32),
            _rewarded=matches ^ (stream.uniform(_FLIP) < params.noise),
            _stimuli=_Stimuli(patterns, jnp.concatenate([jnp.zeros(1, bool), cs, distractors])),
        )

    def _unpack(self, code: Array) -> Array:
        return (code >> jnp.arange(self.num_cs, dtype=jnp.int32)) & 1 == 1

    def _cues(self, params: PatterningParams) -> list[tuple[float, float]]:
        match, noise = float(params.pattern_probability), float(params.noise)
        return [(1 - match, noise), (match, 1 - noise)]


@stored("NoisyPatterning")
@dataclasses.dataclass(frozen=True)
class NoisyPatterning(TracePatterning):
    """`TracePatterning` with an ISI of 4: the US directly follows the CSs, so no memory is needed.

    Its arguments and params are those of `TracePatterning`, and `noise` is still 0 by default.

    >>> import jaxgt
    >>> print(jaxgt.NoisyPatterning().params(noise=0.1).isi)
    4.0
    """

    _default_isi: ClassVar[int] = 4

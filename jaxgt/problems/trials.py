"""What both problems share: trials of a cue, a wait, perhaps the US, and a random pause."""

import dataclasses
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.random import Stream
from jaxgt.checks import UNIT, JaxgtError, Range, checked_all, is_concrete
from jaxgt.io.names import stored

Stimuli = TypeVar("Stimuli")

_STEPS = Range(1, 10**6, whole=True)
_TIMING_RANGES = {
    "isi": _STEPS,
    "isi_spread": _STEPS._replace(low=0),
    "iti_min": _STEPS,
    "iti_max": _STEPS,
    "cs_duration": _STEPS,
    "us_duration": _STEPS,
    "distractor_duration": _STEPS,
}
TIMING_DEFAULTS = {
    "isi": 10,
    "isi_spread": 0,
    "iti_min": 80,
    "iti_max": 120,
    "cs_duration": 4,
    "us_duration": 2,
    "distractor_duration": 4,
}
_ISI, _ITI, FIRST_FREE_PURPOSE = range(3)


class Timing(NamedTuple):
    """The timing parameters as int32 steps."""

    isi: Array
    isi_spread: Array
    iti_min: Array
    iti_max: Array
    cs_duration: Array
    us_duration: Array
    distractor_duration: Array

    @classmethod
    def of(cls, params: object) -> "Timing":
        return cls(*(jnp.round(getattr(params, name)).astype(jnp.int32) for name in cls._fields))


def checked_with_timing(values: dict[str, Array]) -> dict[str, Array]:
    """A problem's parameters, checked. Those that are not times are probabilities."""
    values = checked_all(values, dict.fromkeys(values, UNIT) | _TIMING_RANGES)
    _check_timing(values)
    return values


def _check_timing(values: dict[str, Array]) -> None:
    """Refuses a timing under which one trial could run into the next."""
    if not is_concrete(*(values[name] for name in _TIMING_RANGES)):
        return
    timing = {name: np.asarray(values[name]) for name in _TIMING_RANGES}
    shortest_trial = timing["isi"] - timing["isi_spread"] + timing["iti_min"]
    rules = {
        "isi_spread must be below isi": timing["isi_spread"] < timing["isi"],
        "iti_min must be at most iti_max": timing["iti_min"] <= timing["iti_max"],
        "us_duration must be at most iti_min": timing["us_duration"] <= timing["iti_min"],
        "cs_duration must be below isi - isi_spread + iti_min": (
            timing["cs_duration"] < shortest_trial
        ),
    }
    for rule, holds in rules.items():
        if not np.all(holds):
            given = ", ".join(
                f"{name} is {np.round(timing[name]).astype(int)}"
                for name in timing
                if name in rule.split()
            )
            raise JaxgtError(f"{rule}, but {given}; change one of them")


@stored("Trial", "clock us_onset length")
class Trial(NamedTuple):
    """Where the stream is in its trial: int32 steps from the trial's start."""

    clock: Array  # of the step just shown
    us_onset: Array
    length: Array

    @classmethod
    def before_the_first(cls) -> "Trial":
        return cls(jnp.int32(-1), jnp.int32(0), jnp.int32(0))

    def tick(self, timing: Timing, stream: Stream) -> "Trial":
        begins = self.clock + 1 >= self.length
        isi = timing.isi + stream.integer(_ISI, -timing.isi_spread, timing.isi_spread)
        iti = stream.integer(_ITI, timing.iti_min, timing.iti_max)
        return Trial(
            clock=jnp.where(begins, 0, self.clock + 1),
            us_onset=jnp.where(begins, isi, self.us_onset),
            length=jnp.where(begins, isi + iti, self.length),
        )

    def us_is_due(self, timing: Timing) -> Array:
        return (self.clock >= self.us_onset) & (self.clock < self.us_onset + timing.us_duration)


@stored("TrialState", "_stream _trial _cue_kind _rewarded _stimuli")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class TrialState(Generic[Stimuli]):
    """A problem's state. Its fields are private."""

    _stream: Stream
    _trial: Trial
    _cue_kind: Array  # int32[], an index into the problem's kinds of cue
    _rewarded: Array  # bool[], whether this trial has a US
    _stimuli: Stimuli

    @classmethod
    def initial(cls, key: Array, stimuli: Stimuli) -> "TrialState[Stimuli]":
        trial = Trial.before_the_first()
        return cls(Stream.from_key(key), trial, jnp.int32(0), jnp.ones((), bool), stimuli)

    @property
    def clock(self) -> Array:
        """Steps from the start of the trial to the observation just returned."""
        return self._trial.clock

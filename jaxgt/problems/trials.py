"""What conditioning and patterning share: trials of a cue, a wait, perhaps the US, and a pause."""

import dataclasses
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.random import Stream
from jaxgt.base import Params
from jaxgt.checks import UNIT, JaxgtError, Range, is_concrete
from jaxgt.io.names import stored
from jaxgt.params import checked_params

Stimuli = TypeVar("Stimuli")
_ISI, _ITI, FIRST_FREE_PURPOSE = range(3)  # purposes of the random stream


class Timing(NamedTuple):
    """The params that are times, as whole steps, with their defaults."""

    isi: Array | int = 10
    isi_spread: Array | int = 0
    iti_min: Array | int = 80
    iti_max: Array | int = 120
    cs_duration: Array | int = 4
    us_duration: Array | int = 2
    distractor_duration: Array | int = 4

    @classmethod
    def of(cls, params: Params) -> "Timing":
        return cls(*(jnp.round(getattr(params, name)).astype(jnp.int32) for name in cls._fields))


def checked_trial_params(params: Params) -> Params:
    """Returns the params as float32, checked. Those that are not times are probabilities."""
    steps = Range(1, 10**6, whole=True)
    times = dict.fromkeys(Timing._fields, steps) | {"isi_spread": steps._replace(low=0)}
    params = checked_params(params, dict.fromkeys(params._fields, UNIT) | times)
    timing = Timing(*(getattr(params, name) for name in Timing._fields))
    if is_concrete(*timing):
        _check_timing(jax.tree.map(np.asarray, timing))
    return params


def _check_timing(timing: Timing) -> None:
    """Refuses a timing under which one trial could run into the next."""
    shortest_trial = timing.isi - timing.isi_spread + timing.iti_min
    rules = {
        "isi_spread must be below isi": timing.isi_spread < timing.isi,
        "iti_min must be at most iti_max": timing.iti_min <= timing.iti_max,
        "us_duration must be at most iti_min": timing.us_duration <= timing.iti_min,
        "cs_duration must be below isi - isi_spread + iti_min": timing.cs_duration < shortest_trial,
    }
    for rule, holds in rules.items():
        if not np.all(holds):
            named = {name: v for name, v in timing._asdict().items() if name in rule.split()}
            given = ", ".join(f"{name} is {np.int64(value)}" for name, value in named.items())
            raise JaxgtError(f"{rule}, but {given}; change one of them")


@stored("Trial", "clock us_onset length")
class Trial(NamedTuple):
    """Where the stream is in its trial: int32 steps from the trial's start."""

    clock: Array  # of the step just shown
    us_onset: Array
    length: Array

    def tick(self, timing: Timing, stream: Stream) -> "Trial":
        """Returns the trial one step later, or a newly drawn one if this one has ended."""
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
        trial = Trial(clock=jnp.int32(-1), us_onset=jnp.int32(0), length=jnp.int32(0))
        return cls(Stream.from_key(key), trial, jnp.int32(0), jnp.ones((), bool), stimuli)

    @property
    def clock(self) -> Array:
        """The number of steps from the start of the trial to the observation just returned."""
        return self._trial.clock

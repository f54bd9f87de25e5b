"""Streams made from the thesis's two, for the studies of the default agent."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxgt
from jaxgt._xla.control import select
from jaxgt._xla.random import Stream
from jaxgt.io.names import stored
from sweeps._common.tasks import TASKS

Sample = tuple[Array, Array]


@dataclasses.dataclass(frozen=True)
class _FromTask:
    task: str

    @property
    def _problem(self) -> Any:
        return TASKS[self.task].problem

    def _own_params(self, **changes: float) -> Any:
        return self._problem.params(**TASKS[self.task].values | changes)

    @property
    def num_inputs(self) -> int:
        return TASKS[self.task].problem.num_inputs

    def discount(self, params: Any) -> float:
        return float(self._problem.discount(self._own_params()))

    def steps(self, params: Any, trials: int) -> int:
        return TASKS[self.task].steps(trials)


@stored(
    "Alteration", "input_scale input_shift input_noise cumulant_scale cumulant_shift cumulant_noise"
)
class Alteration(NamedTuple):
    input_scale: float = 1.0
    input_shift: float = 0.0
    input_noise: float = 0.0  # a standard deviation
    cumulant_scale: float = 1.0
    cumulant_shift: float = 0.0
    cumulant_noise: float = 0.0


@stored("Altered", "task")
@dataclasses.dataclass(frozen=True)
class Altered(_FromTask):
    """A task in other units, or with noise."""

    def params(self, **values: float) -> Alteration:
        return Alteration(**{name: float(value) for name, value in values.items()})

    def init(self, params: Alteration, key: Array) -> Any:
        noise = Stream.from_key(jax.random.fold_in(key, 1))
        return self._problem.init(self._own_params(), key), noise

    def step(self, params: Alteration, state: Any) -> tuple[Any, Sample]:
        inner, (observation, cumulant) = self._problem.step(self._own_params(), state[0])
        noise = state[1].normal(0, self.num_inputs + 1)
        observation = params.input_scale * observation + params.input_noise * noise[1:]
        cumulant = params.cumulant_scale * cumulant + params.cumulant_noise * noise[0]
        sample = observation + params.input_shift, cumulant + params.cumulant_shift
        return (inner, state[1].advance()), sample


@stored("Switch", "switch_step")
class Switch(NamedTuple):
    switch_step: int = 0


@stored("Switching", "task later_isi rotated")
@dataclasses.dataclass(frozen=True)
class Switching(_FromTask):
    """At `switch_step` the ISI changes, and the inputs that are listed pass their roles along."""

    later_isi: int = 10
    rotated: tuple[int, ...] = ()

    def params(self, **values: int) -> Switch:
        return Switch(**values)

    def later_ideal(self) -> Any:
        return self._problem.ideal(self._own_params(isi=self.later_isi), self.discount(None))

    def init(self, params: Switch, key: Array) -> Any:
        return self._problem.init(self._own_params(), key), jnp.int32(params.switch_step)

    def step(self, params: Switch, state: Any) -> tuple[Any, Sample]:
        inner, steps_left = state
        switched = steps_left == 0
        own = select(switched, self._own_params(isi=self.later_isi), self._own_params())
        inner, (observation, cumulant) = self._problem.step(own, inner)
        order = np.arange(self.num_inputs)
        order[list(self.rotated)] = np.roll(self.rotated, 1)
        observation = jnp.where(switched, observation[order], observation)
        return (inner, jnp.maximum(steps_left - 1, 0)), (observation, cumulant)


@stored("NoParams")
class NoParams(NamedTuple):
    pass


@stored("Question", "stream discount scale")
class Question(NamedTuple):
    stream: int
    discount: float
    scale: float


@stored("Several", "isis questions")
@dataclasses.dataclass(frozen=True)
class Several:
    """Independent conditioning streams side by side, with a cumulant for each question asked."""

    isis: tuple[int, ...]
    questions: tuple[Question, ...]
    _part = jaxgt.TraceConditioning(num_distractors=2)

    @property
    def num_inputs(self) -> int:
        return len(self.isis) * self._part.num_inputs

    def params(self) -> NoParams:
        return NoParams()

    def discount(self, params: NoParams) -> tuple[float, ...]:
        return tuple(question.discount for question in self.questions)

    def steps(self, params: NoParams, trials: int) -> int:
        return self._part.steps(self._part.params(isi=max(self.isis)), trials)

    def ideal_rmsre(self, question: Question) -> float:
        params = self._part.params(isi=self.isis[question.stream])
        return question.scale * self._part.ideal(params, question.discount).rmsre

    def init(self, params: NoParams, key: Array) -> Any:
        keys = jax.random.split(key, len(self.isis))
        return [self._part.init(self._part.params(), key) for key in keys]

    def step(self, params: NoParams, state: Any) -> tuple[Any, Sample]:
        pairs = zip(self.isis, state, strict=True)
        stepped = (self._part.step(self._part.params(isi=isi), own) for isi, own in pairs)
        states, samples = zip(*stepped, strict=True)
        cumulants = [question.scale * samples[question.stream][1] for question in self.questions]
        return list(states), (jnp.concatenate([seen for seen, _ in samples]), jnp.stack(cumulants))


@stored("Order")
@dataclasses.dataclass(frozen=True)
class Order:
    """Two cues, 6 to 12 steps apart, each A or B. The US comes 10 steps after the B of A-then-B.

    An observation is [US, A, B, 10 distractors]. With A-then-A and B-then-B among the trials,
    neither cue says anything by itself about the one that came before.
    """

    _part = jaxgt.TraceConditioning()
    num_inputs = 13

    def params(self) -> NoParams:
        return NoParams()

    def _own_params(self) -> Any:
        return self._part.params(isi=19, isi_spread=3)

    def discount(self, params: NoParams) -> float:
        return 0.9

    def steps(self, params: NoParams, trials: int) -> int:
        return self._part.steps(self._own_params(), trials)

    def init(self, params: NoParams, key: Array) -> Any:
        return self._part.init(self._own_params(), key), jnp.zeros(2, bool)

    def step(self, params: NoParams, state: Any) -> tuple[Any, Sample]:
        inner, (observation, due) = self._part.step(self._own_params(), state[0])
        is_b = jnp.where(inner.clock == 0, inner._stream.uniform(9, 2) < 0.5, state[1])
        since_second = inner.clock - (inner._trial.us_onset - 10)
        shown = jnp.stack([inner.clock < 4, (since_second >= 0) & (since_second < 4)])
        us = jnp.where(~is_b[0] & is_b[1], due, 0)
        cues = jnp.stack([us, jnp.any(shown & ~is_b), jnp.any(shown & is_b)])
        return (inner, is_b), (jnp.concatenate([cues, observation[2:]]), us)

    def ideal_rmsre(self, steps: int = 2_000_000) -> float:
        """Estimated: the spread of returns among steps that follow the same cues by as long."""

        def step(state: Any, _: None) -> tuple[Any, tuple[Array, Array]]:
            state, sample = self.step(NoParams(), state)
            (inner, is_b), first = state, 2 * state[0].clock + state[1][0]
            since_second = inner.clock - (inner._trial.us_onset - 10)
            second = 100 + 2 * since_second + (~is_b[0] & is_b[1])
            return state, (jnp.where(since_second < 0, first, second), sample[1])

        start = self.init(NoParams(), jax.random.key(0))
        situations, cumulants = map(np.asarray, jax.lax.scan(step, start, length=steps)[1])
        returns = np.convolve(cumulants[:0:-1], 0.9 ** np.arange(200))[: steps - 1][::-1]
        situations = situations[:-1]
        means = np.bincount(situations, returns) / np.maximum(np.bincount(situations), 1)
        return float(np.sqrt(np.mean((returns - means[situations]) ** 2)))

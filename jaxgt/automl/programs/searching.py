"""The base of the searches: a job that keeps its best program, and stops once that is right."""

import abc
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import run_if, select
from jaxgt.automl.programs.goals import Goal
from jaxgt.automl.programs.machine import TapeMachine, over_population
from jaxgt.base import Params
from jaxgt.io.names import stored
from jaxgt.study.job import Job, Outputs, Setting

WORST = 2**31 - 1
_BINS = 50


@stored("Best", "program error evaluations")
class Best(NamedTuple):
    """The program with the lowest error so far."""

    program: Array
    error: Array
    evaluations: Array  # so far, or until the first right program

    @classmethod
    def none(cls, length: int) -> "Best":
        return cls(jnp.zeros(length, jnp.uint8), jnp.int32(WORST), jnp.int32(0))

    def after(self, programs: Array, errors: Array) -> "Best":
        """Returns the best once these programs have been tried too, in their order."""
        first = jnp.argmin(errors).astype(jnp.int32)
        kept = select(errors[first] < self.error, (programs[first], errors[first]), self[:2])
        return Best(*kept, self.evaluations + jnp.where(errors[first] == 0, first + 1, len(errors)))


class Search(Job):
    """A job whose state is a `Best` and whatever else it needs. Results have `Best`'s fields."""

    goal: Goal
    batch_size: int  # the most evaluations in a step

    def setting(self, params: Params, evaluations: int) -> Setting:
        """Returns a setting with enough steps to try this many programs."""
        steps = -(-evaluations // self.batch_size)
        return Setting(self, params, steps, max(1, min(self.chunk_steps, steps // _BINS)))

    @property
    def machine(self) -> TapeMachine:
        return self.goal.machine()

    def errors(self, programs: Array) -> Array:
        errors = over_population(lambda code: self.goal.evaluate(self.machine, code), programs)
        return errors.error.sum(axis=1, dtype=jnp.int32)

    @abc.abstractmethod
    def advance(self, state: tuple[Best, Any], params: Params) -> tuple[Best, Any]:
        """Tries some more programs."""

    def step(self, params: Params, state: tuple[Best, Any]) -> tuple[tuple[Best, Any], Outputs]:
        return run_if(state[0].error > 0, self.advance, state, params), {}

    def probe(self, params: Params, state: tuple[Best, Any]) -> Outputs:
        return state[0]._asdict()

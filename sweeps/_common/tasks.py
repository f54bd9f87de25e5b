"""The six tasks on which agents are compared: the thesis's four, and two of Rafiee et al.'s."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import jaxgt
from jaxgt.base import Params, Predictor
from jaxgt.io.names import stored
from jaxgt.study.grids import Grid
from sweeps._common.command import Size

T = TypeVar("T")
FULL = Size(seeds=30, trials=20_000)  # as in the thesis


class Task(NamedTuple):
    """A problem, the values of its params, and the slots that an agent has on it."""

    name: str
    title: str
    problem: jaxgt.TraceConditioning | jaxgt.TracePatterning
    values: dict[str, Any]
    max_traces: int
    max_imprints: int = 0

    @property
    def isi(self) -> int:
        return int(self.values["isi"])

    def params(self, **changes: float) -> Params:
        return self.problem.params(**self.values | changes)

    def steps(self, trials: int) -> int:
        return self.problem.steps(self.params(), trials)

    def ideal(self, discount: float | None = None) -> jaxgt.IdealPredictor:
        return self.problem.ideal(self.params(), discount)

    def sized(self, preset: Callable[..., T]) -> T:
        """Returns an agent of this preset with the task's inputs and slots."""
        return preset(self.problem.num_inputs, self.max_traces, self.max_imprints)

    def point(self, agent: Predictor, **values: Any) -> dict[str, Any]:
        """Returns the named values of the grid point that runs this agent on the task."""
        return {"agent": agent, "problem": self.problem, **self.values, **values}

    def study(self, size: Size, grid: Grid | None = None, **options: Any) -> jaxgt.Study:
        """Returns a study of the thesis's agent on the task, unless the grid names another."""
        return size.study(grid, settings=self.point(self.sized(jaxgt.Agent.thesis)), **options)


def _conditioning(name: str, isis: str, max_traces: int, **values: int) -> Task:
    title = f"Trace conditioning, ISI {isis}"
    return Task(name, title, jaxgt.TraceConditioning(), values, max_traces)


CONDITIONING = {n: _conditioning(f"isi{n}", str(n), 10 * n, isi=n) for n in (10, 20, 30)}
PATTERNING = Task("patterning", "Trace patterning", jaxgt.TracePatterning(), {"isi": 10}, 200, 60)
_VARYING_ISI = _conditioning("isi20to40", "20 to 40", 300, isi=30, isi_spread=10)
_NOISY_PATTERNS = PATTERNING._replace(
    name="patterning8",
    title="8 patterns of 8 CSs, 10% noise",
    problem=jaxgt.TracePatterning(num_cs=8, num_patterns=8),
    values={"isi": 10, "noise": 0.1},
)
TASKS = {t.name: t for t in (*CONDITIONING.values(), PATTERNING, _VARYING_ISI, _NOISY_PATTERNS)}


def default_agent_on(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Returns a grid's axis that runs the default agent on each of these tasks."""
    return {name: TASKS[name].point(TASKS[name].sized(jaxgt.Agent)) for name in names}


def tasks_in(result: jaxgt.Result) -> list[Task]:
    return [TASKS[str(name)] for name in result.axes["task"]]


@dataclasses.dataclass(frozen=True)
class WrappedTask:
    """The base of a problem that changes a task's stream, and keeps its inputs and discount."""

    task: str

    @property
    def inner(self) -> Task:
        return TASKS[self.task]

    @property
    def num_inputs(self) -> int:
        return self.inner.problem.num_inputs

    def discount(self, params: Params) -> float:
        return float(self.inner.problem.discount(self.inner.params()))

    def steps(self, params: Params, trials: int) -> int:
        return self.inner.steps(trials)


@stored("NoParams")
class NoParams(NamedTuple):
    """The params of a problem that has no numbers to vary."""

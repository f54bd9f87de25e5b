"""The six tasks on which agents are compared: the thesis's four, and two of Rafiee et al.'s."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jaxgt
from sweeps._common.command import Size
from sweeps._common.thesis import CONDITIONING, PATTERNING


class Benchmark(NamedTuple):
    title: str
    problem: jaxgt.TraceConditioning | jaxgt.TracePatterning
    values: dict[str, float]
    max_traces: int
    max_imprints: int

    def point(self, agent: Any, **values: Any) -> dict[str, Any]:
        """The named values of one point of a grid."""
        return {"agent": agent, "problem": self.problem, **self.values, **values}

    def sized(self, preset: Callable[..., Any]) -> Any:
        return preset(self.problem.num_inputs, self.max_traces, self.max_imprints)

    def steps(self, trials: int) -> int:
        return self.problem.steps(self.problem.params(**self.values), trials)

    def ideal(self) -> jaxgt.IdealPredictor:
        return self.problem.ideal(self.problem.params(**self.values))


THESIS_TASKS = {
    task.slug: Benchmark(
        task.title, task.problem, {"isi": task.isi}, task.agent.max_traces, task.agent.max_imprints
    )
    for task in (*CONDITIONING.values(), PATTERNING)
}
TASKS = THESIS_TASKS | {
    "isi20to40": THESIS_TASKS["isi30"]._replace(
        title="Trace conditioning, ISI 20 to 40", values={"isi": 30, "isi_spread": 10}
    ),
    "patterning8": THESIS_TASKS["patterning"]._replace(
        title="8 patterns of 8 CSs, 10% noise",
        problem=jaxgt.TracePatterning(num_cs=8, num_patterns=8),
        values={"isi": 10, "noise": 0.1},
    ),
}
OURS: dict[str, Any] = {"color": "#D55E00"}


def study_of(
    points: dict[Any, dict[str, Any]], axis: str, size: Size, **options: Any
) -> jaxgt.Study:
    """Each point names its own agent and problem."""
    options = {"seeds": size.seeds, "trials": size.trials, **options}
    return jaxgt.prediction_study(None, None, {axis: points}, **options)

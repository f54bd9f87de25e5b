"""Tunes the designed representations' step-sizes, on seeds that no other study uses."""

from typing import Any

import jaxgt
from jaxgt import plots
from sweeps._common.command import Results, Size, Studies, Sweep, tuning_seeds
from sweeps._common.figures import STYLES
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.tasks import FULL, TASKS, Task

REPRESENTATIONS = ["presence", "microstimulus", "tile-coded"]
STEP_SIZES = [1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3]

# The lowest final RMSRE of this study under --full, in the order of REPRESENTATIONS.
TUNED = {
    "isi10": (3e-5, 3e-5, 1e-5),
    "isi20": (1e-5, 1e-4, 3e-5),
    "isi30": (1e-5, 1e-4, 3e-5),
    "patterning": (3e-5, 3e-5, 3e-5),
    "isi20to40": (1e-5, 1e-4, 1e-5),
    "patterning8": (3e-5, 3e-5, 1e-5),
}


def tuned(method: str, task: Task) -> dict[str, Any]:
    """Returns the grid point of a representation at its tuned step-size."""
    agent = jaxgt.DesignedAgent(task.problem.num_inputs, method.replace("-", "_"))
    return task.point(agent, step_size=TUNED[task.name][REPRESENTATIONS.index(method)])


def tuned_study(task: Task, size: Size) -> jaxgt.Study:
    """Returns a study of the tuned representations, for the thesis's learning curves."""
    return size.study({"method": {name: tuned(name, task) for name in REPRESENTATIONS}})


def studies(size: Size) -> Studies:
    tasks = {t.title: t.point(jaxgt.DesignedAgent(t.problem.num_inputs)) for t in TASKS.values()}
    methods = {name: {"representation": name.replace("-", "_")} for name in REPRESENTATIONS}
    grid: dict[str, Any] = {"task": tasks, "method": methods, "step_size": STEP_SIZES}
    return {"": size.study(grid, seeds=tuning_seeds(size.seeds))}


def _best(result: jaxgt.Result, **labels: Any) -> Row:
    labels |= result.select(**labels).best("final_rmsre")
    return labels | result.select(**labels).table("final_rmsre")[0]


def report(results: Results, output: Output) -> None:
    best = [
        _best(results[""], task=t.title, method=m) for t in TASKS.values() for m in REPRESENTATIONS
    ]
    print_rows(best)
    with output.figure("", "Tuning the designed representations", (13, 7)) as (figure, rows):
        for ax, task in zip(figure.subplots(2, 3).flat, TASKS.values(), strict=True):
            result = results[""].select(task=task.title)
            plots.sensitivity(result, "step_size", "final_rmsre", ax=ax, styles=STYLES, log_x=True)
            plots.ideal_line(task.ideal().rmsre, ax=ax)
            ax.set(title=task.title, xlabel="Adam's step-size")
        rows += results[""].table()


SWEEP = Sweep("designed", __doc__, Size(2, 4000), FULL._replace(seeds=2), studies, report)

if __name__ == "__main__":
    SWEEP.main()

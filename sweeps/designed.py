"""Tunes the designed representations' step-sizes, on seeds that no other study uses."""

from typing import Any

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import print_table
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.tasks import TASKS
from sweeps._common.thesis import FULL, STYLES, Task, new_figure

REPRESENTATIONS = {
    "presence": "presence",
    "microstimulus": "microstimulus",
    "tile-coded": "tile_coded",
}
STEP_SIZES = [1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3]
FIRST_SEED = 1000

# The lowest final RMSRE of this study under --full, in the order of REPRESENTATIONS.
TUNED = {
    "isi10": (3e-5, 3e-5, 1e-5),
    "isi20": (1e-5, 1e-4, 3e-5),
    "isi30": (1e-5, 1e-4, 3e-5),
    "patterning": (3e-5, 3e-5, 3e-5),
    "isi20to40": (1e-5, 1e-4, 1e-5),
    "patterning8": (3e-5, 3e-5, 1e-5),
}


def tuned(method: str, task: str) -> dict[str, Any]:
    agent = jaxgt.DesignedAgent(TASKS[task].problem.num_inputs, REPRESENTATIONS[method])
    return {"agent": agent, "step_size": TUNED[task][list(REPRESENTATIONS).index(method)]}


def tuned_study(task: Task, size: Size) -> jaxgt.Study:
    """The three representations at their tuned step-sizes, for the learning curves."""
    return task.study(size, {"method": {name: tuned(name, task.slug) for name in REPRESENTATIONS}})


def studies(size: Size) -> Studies:
    grid: dict[str, Any] = {
        "task": {
            task.title: task.point(jaxgt.DesignedAgent(task.problem.num_inputs))
            for task in TASKS.values()
        },
        "method": {label: {"representation": name} for label, name in REPRESENTATIONS.items()},
    }
    study = jaxgt.prediction_study(
        None,
        None,
        {**grid, "step_size": STEP_SIZES},
        seeds=range(FIRST_SEED, FIRST_SEED + size.seeds),
        trials=size.trials,
    )
    return {"": study}


def report(results: Results, output: Output) -> None:
    figure, best = new_figure(13, 7), []
    for ax, task in zip(figure.subplots(2, 3).flat, TASKS.values(), strict=True):
        result = results[""].select(task=task.title)
        plots.sensitivity(result, "step_size", "final_rmsre", ax=ax, styles=STYLES, log_x=True)
        plots.ideal_line(task.ideal().rmsre, ax=ax)
        ax.set(title=task.title, xlabel="Adam's step-size")
        for method in REPRESENTATIONS:
            labels: dict[str, Any] = {"task": task.title, "method": method}
            labels |= results[""].select(**labels).best("final_rmsre")
            best += [labels | row for row in results[""].select(**labels).table("final_rmsre")]
    plots.legend_beside(figure)
    print_table(best)
    output.figure("", figure, "Tuning the designed representations", results[""].table())


SWEEP = Sweep("designed", __doc__, Size(2, 4000), FULL._replace(seeds=2), studies, report)

if __name__ == "__main__":
    SWEEP.main()

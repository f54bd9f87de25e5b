"""One PPO with five memories, on tasks that need one: `Memory`, its search off, a GRU, and less."""

import functools
from typing import Any

import numpy as np

import jaxgt
from jaxgt.plots.style import styled_axes
from sweeps._common import ppo
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import STYLES, grid_shape
from sweeps._common.intervals import bootstrap
from sweeps._common.output import Output, Row, print_rows, rows_of

LOOKS: dict[str, dict[str, Any]] = {
    "memory": {"label": "Memory", "zorder": 3} | STYLES["v2"],
    "fixed": {"label": "fixed random features"} | STYLES["fixed"],
    "gru": {"label": "GRU", "color": "#0072B2"},
    "stack": {"label": "4 frames", "color": "#E69F00", "linestyle": (0, (4, 1))},
    "none": {"label": "no memory"} | STYLES["presence"],
}
_MEASURES = "final_return", "mean_return"


def studies(size: Size, request: ppo.Request) -> Studies:
    def tuned(task: str, method: str) -> jaxgt.Setting:
        return ppo.setting(task, method, size.trials, **ppo.tuned(task, method))

    grid: Any = {"task": request.tasks}
    return {
        method: jaxgt.Study(functools.partial(tuned, method=method), grid, seeds=size.seeds)
        for method in request.methods
    }


def draw_curves(results: Results, output: Output, tasks: list[str]) -> None:
    down, across = grid_shape(len(tasks), 3)
    size = 2.5 + 3.2 * across, 0.8 + 2.8 * down
    with output.figure("", "PPO's return, with 95% bootstrap intervals", size) as (figure, rows):
        for index, task in enumerate(tasks):
            ax = styled_axes(figure.add_subplot(down, across, index + 1))
            for method, result in results.items():
                own = result.select(task=task)
                steps, curve = own["bin_ends"][0] * ppo.UPDATE, bootstrap(own["binned_return"].T)
                (line,) = ax.plot(steps / 1e6, curve["mean"], **LOOKS[method])
                band = curve["low"], curve["high"]
                ax.fill_between(steps / 1e6, *band, color=line.get_color(), alpha=0.2, linewidth=0)
                rows += rows_of({"task": task, "method": method, "steps": steps} | curve)
            ax.set(title=task, xlabel="Steps (millions)", ylabel="Return")


def score_rows(results: Results, tasks: list[str]) -> list[Row]:
    """Returns each method's scores, and how far `Memory` is ahead of it."""
    rows = []
    for task in tasks:
        for measure in _MEASURES:
            scores = {name: result.select(task=task)[measure] for name, result in results.items()}
            for method, own in scores.items():
                row = {"task": task, "measure": measure, "method": method} | bootstrap(own)
                lead = bootstrap(scores.get("memory", np.nan), less=own)
                rivals = "memory" in scores and method != "memory"
                rows.append(row | {f"lead_{name}": x for name, x in lead.items() if rivals})
    return rows


def report(results: Results, output: Output, request: ppo.Request) -> None:
    draw_curves(results, output.noting(", and more on some tasks"), request.tasks)
    output.csv("scores", rows := score_rows(results, request.tasks))
    print_rows(rows)


QUICK, FULL = Size(2, 163_840, whole=False, unit="steps"), Size(5, ppo.STEPS, unit="steps")
SWEEP = Sweep("ppo", __doc__, QUICK, FULL, studies, report, "45 minutes on two cores")


def main() -> None:
    ppo.main(SWEEP)


if __name__ == "__main__":
    main()

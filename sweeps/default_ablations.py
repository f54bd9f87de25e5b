"""What each idea in the default agent is worth: the agent with one of them taken out."""

from typing import Any

import numpy as np

import jaxgt
from jaxgt.cli.terminal import print_table
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.tasks import OURS, TASKS
from sweeps._common.thesis import new_figure

CHANGES: dict[str, dict[str, Any]] = {
    "default": {},
    "every candidate admitted": {"significance": 0},
    "no patience": {"patience": 0},
    "no annealing": {"annealing": 0},
    "no meta step-size": {"meta_step_size": 0},
    "no sparsity": {"sparsity": 0},
    "no stops": {"generator": jaxgt.Generator(stop_share=0)},
    "no timers": {"generator": jaxgt.Generator(deep_share=1)},
}


def studies(size: Size) -> Studies:
    names = ("isi10", "patterning", "patterning8") if size.whole else ("isi10",)
    tasks = {name: TASKS[name].point(TASKS[name].sized(jaxgt.Agent)) for name in names}
    grid = {"task": tasks, "change": CHANGES}
    return {"": jaxgt.prediction_study(None, None, grid, seeds=size.seeds, trials=size.trials)}


def report(results: Results, output: Output) -> None:
    names, rows = [str(name) for name in results[""].axes["task"]], []
    figure = new_figure(11, 4)
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for ax, name in zip(panels, names, strict=True):
        result = results[""].select(task=name)
        mean, se, _ = result.summary(result["final_rmsre"] / TASKS[name].ideal().rmsre)
        ax.errorbar(mean, list(CHANGES), xerr=np.nan_to_num(se), fmt="o", capsize=3, **OURS)
        ax.axvline(1, color="black", linestyle="--", linewidth=1)
        ax.set(title=TASKS[name].title, xlabel="Final RMSRE ÷ the ideal's (mean ± s.e.)")
        ax.grid(axis="y", color="0.92")
        for row, ratio, error in zip(result.table(), mean, se, strict=True):
            rows.append({"task": name} | row | {"ratio": float(ratio), "ratio_se": float(error)})
    panels[0].invert_yaxis()
    print_table(
        [{k: row[k] for k in ("task", "change", "msre", "ratio", "ratio_se")} for row in rows]
    )
    output.figure("", figure, "The default agent, with one idea taken out", rows)


SWEEP = Sweep(
    "default_ablations", __doc__, Size(4, 3000, whole=False), Size(6, 6000), studies, report
)

if __name__ == "__main__":
    SWEEP.main()

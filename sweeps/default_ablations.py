"""What each idea in the default agent is worth: the agent with one of them taken out."""

from typing import Any

import numpy as np

import jaxgt
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import STYLES
from sweeps._common.output import Output, print_rows
from sweeps._common.tasks import default_agent_on, tasks_in

QUICK, FULL = Size(4, 3000, whole=False), Size(6, 6000)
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
    return {"": size.study({"task": default_agent_on(names), "change": CHANGES})}


def report(results: Results, output: Output) -> None:
    tasks, style = tasks_in(results[""]), STYLES["default"] | {"fmt": "o", "capsize": 3}
    with output.figure("", "The default agent, with one idea taken out", (11, 4)) as (figure, rows):
        panels = figure.subplots(1, len(tasks), sharey=True, squeeze=False)[0]
        for ax, task in zip(panels, tasks, strict=True):
            result = results[""].select(task=task.name)
            mean, se, _ = result.summary(result["final_rmsre"] / task.ideal().rmsre)
            ax.errorbar(mean, list(CHANGES), xerr=np.nan_to_num(se), **style)
            ax.axvline(1, **STYLES["ideal"])
            ax.set(title=task.title, xlabel="Final RMSRE ÷ the ideal's (mean ± s.e.)")
            ax.grid(axis="y", color="0.92")
            for row, ratio, error in zip(result.table(), mean, se, strict=True):
                rows.append({"task": task.name} | row | {"ratio": ratio, "ratio_se": error})
        panels[0].invert_yaxis()
    print_rows(rows, only="task change msre ratio ratio_se")


SWEEP = Sweep("default_ablations", __doc__, QUICK, FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()

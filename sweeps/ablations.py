"""What each choice that the thesis's text leaves open does to the error."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

import jaxgt
from jaxgt.plots.style import plain_log_ticks, styled_axes
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import PRESET_COLOUR, STYLES
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.tasks import CONDITIONING, FULL, PATTERNING, Task

TASKS = {"": CONDITIONING[10], "patterning": PATTERNING}
CHANGES: dict[str, dict[str, Any]] = {
    "preset": {},
    "raw inputs, not onsets": {"onsets": False},
    "no bias": {"bias": False},
    "weakest removed first": {"weakest_first": True},
    "new trace inherits": {"inherit": True},
    "weighted sources": {"weighted": True},
    "discount 0.8": {"discount": 0.8},
    "discount 0.95": {"discount": 0.95},
    "paced": {"period": 100, "onsets": False, "weighted": True},
}
WITH_IMPRINTS: dict[str, dict[str, Any]] = CHANGES | {
    "all-off imprints kept": {"need_positive": False},
    "US imprintable": {"not_imprintable": ()},
    "ε of variance 1/m": {"selection_noise": 4},  # m is 16
    "no random fallback": {"fallback_inputs": 0},
    "Eq. 5.1 as printed": {"exact_imprints": False},
}


def studies(size: Size) -> Studies:
    return {
        part: task.study(size, {"change": WITH_IMPRINTS if task.max_imprints else CHANGES})
        for part, task in TASKS.items()
    }


def _draw(ax: Axes, task: Task, result: jaxgt.Result) -> list[Row]:
    rows: list[Row] = []
    for place, row in enumerate(result.table("final_rmsre", "msre")):
        row["ideal_rmsre"] = ideal = task.ideal(WITH_IMPRINTS[row["change"]].get("discount")).rmsre
        row |= {f"ratio{end}": row[f"final_rmsre{end}"] / ideal for end in ("", "_se", "_median")}
        rows.append({"task": task.title} | row)
        runs = result["final_rmsre"][place] / ideal
        spread = np.linspace(-0.25, 0.25, len(runs))
        ax.plot(runs, place + spread, ".", color="0.7", markersize=3, label="one run")
        bar = {"xerr": np.nan_to_num(row["ratio_se"]), "capsize": 3, "fmt": "o", "markersize": 4}
        ax.errorbar(row["ratio"], place, color="black", label="mean ± standard error", **bar)
        if row["diverged"]:
            note = f"× {row['diverged']} diverged "
            ax.text(1, place, note, transform=ax.get_yaxis_transform(), ha="right", va="center")
    ax.axvline(rows[0]["ratio"], color=PRESET_COLOUR, linewidth=1, label="the preset's mean")
    ax.axvline(1, label="ideal predictor", **STYLES["ideal"])
    ax.set(title=task.title, xlabel="Final RMSRE ÷ the ideal predictor's", xscale="log")
    plain_log_ticks(ax.xaxis)
    return rows


def report(results: Results, output: Output) -> None:
    title = "One change to the thesis preset at a time"
    with output.figure("", title, (12, 5.5)) as (figure, rows):
        panels = figure.subplots(1, 2, sharey=True)
        for ax, (part, task) in zip(panels, TASKS.items(), strict=True):
            rows += _draw(styled_axes(ax), task, results[part])
        panels[0].set_yticks(range(len(WITH_IMPRINTS)), list(WITH_IMPRINTS))
        panels[0].set_ylim(len(WITH_IMPRINTS) - 0.5, -0.5)
    print_rows(rows, without="msre*")


SWEEP = Sweep("ablations", __doc__, Size(seeds=4, trials=1000), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()

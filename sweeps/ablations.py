"""What each choice that the thesis's text leaves open does to the error."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import Rows, print_table
from jaxgt.plots.style import plain_log_ticks, styled_axes
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.thesis import CONDITIONING, FULL, PATTERNING, PRESET_COLOUR, Task, new_figure

TASKS = [CONDITIONING[10], PATTERNING]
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
IMPRINT_CHANGES: dict[str, dict[str, Any]] = {
    "all-off imprints kept": {"need_positive": False},
    "US imprintable": {"not_imprintable": ()},
    "ε of variance 1/m": {"selection_noise": 4},  # m is 16
    "no random fallback": {"fallback_inputs": 0},
    "Eq. 5.1 as printed": {"exact_imprints": False},
}


def _changes(task: Task) -> dict[str, dict[str, Any]]:
    return CHANGES | IMPRINT_CHANGES if task.is_patterning else CHANGES


def studies(size: Size) -> Studies:
    def setting(task: Task) -> jaxgt.Study:
        return task.study(size, {"change": _changes(task)})

    return {"": setting(TASKS[0]), "patterning": setting(TASKS[1])}


def _rows(task: Task, result: jaxgt.Result) -> Rows:
    rows = []
    for row in result.table("final_rmsre", "msre"):
        ideal = task.ideal(_changes(task)[row["change"]].get("discount")).rmsre
        ratios = {f"ratio{end}": row[f"final_rmsre{end}"] / ideal for end in ("", "_se", "_median")}
        rows.append({"task": task.title} | row | {"ideal_rmsre": ideal} | ratios)
    return rows


def _draw(ax: Axes, task: Task, result: jaxgt.Result, rows: Rows) -> None:
    for place, row in enumerate(rows):
        runs = result.select(change=row["change"])["final_rmsre"] / row["ideal_rmsre"]
        spread = np.linspace(-0.25, 0.25, len(runs))
        ax.plot(runs, place + spread, ".", color="0.7", markersize=3, label="one run")
        bar = {"xerr": np.nan_to_num(row["ratio_se"]), "capsize": 3, "fmt": "o", "markersize": 4}
        ax.errorbar(row["ratio"], place, color="black", label="mean ± standard error", **bar)
        if row["diverged"]:
            note = f"× {row['diverged']} diverged "
            ax.text(1, place, note, transform=ax.get_yaxis_transform(), ha="right", va="center")
    ax.axvline(rows[0]["ratio"], color=PRESET_COLOUR, linewidth=1, label="the preset's mean")
    ax.axvline(1, color="black", linestyle="--", linewidth=1, label="ideal predictor")
    ax.set(title=task.title, xlabel="Final RMSRE ÷ the ideal predictor's", xscale="log")
    plain_log_ticks(ax.xaxis)


def report(results: Results, output: Output) -> None:
    figure, table = new_figure(12, 5.5), list[Any]()
    panels = figure.subplots(1, 2, sharey=True)
    for ax, task, result in zip(panels, TASKS, results.values(), strict=True):
        rows = _rows(task, result)
        _draw(styled_axes(ax), task, result, rows)
        table += rows
    labels = list(CHANGES | IMPRINT_CHANGES)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    plots.legend_beside(figure)
    print_table([{name: row[name] for name in row if not name.startswith("msre")} for row in table])
    output.figure("", figure, "One change to the thesis preset at a time", table)


SWEEP = Sweep("ablations", __doc__, Size(seeds=4, trials=1000), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()

"""Error against time a step: the default agent, the thesis's, and their rivals, on six tasks."""

import json
import re
from importlib import resources
from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes
from tqdm import tqdm

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import Rows, print_table
from jaxgt.plots.style import plain_log_ticks
from sweeps import designed
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.rivals import RIVALS
from sweeps._common.tasks import OURS, TASKS, Benchmark, study_of
from sweeps._common.thesis import PRESET_COLOUR, STYLES, new_figure

DEFAULT, SMALL = "default", "default, ¼ of the slots"
METHODS: dict[str, dict[str, Any]] = {
    DEFAULT: OURS | {"marker": "*", "markersize": 13},
    SMALL: OURS | {"marker": "*", "markersize": 10, "markerfacecolor": "white"},
    "thesis": {"color": PRESET_COLOUR, "marker": "o"},
    "paced": {"color": PRESET_COLOUR, "marker": "o", "markerfacecolor": "white"},
    "microstimulus": {"color": STYLES["microstimulus"]["color"], "marker": "P"},
    "tile-coded": {"color": STYLES["tile-coded"]["color"], "marker": "X"},
    "BPTT, LSTM": {"color": "#009E73", "marker": "s"},
    "BPTT, GRU": {"color": "#009E73", "marker": "D", "markerfacecolor": "white"},
    "BPTT, RNN": {"color": "#009E73", "marker": "v"},
    "BPTT, DNC": {"color": "#44AA99", "marker": "p"},
    "BPTT, arithmetic LSTM": {"color": "#44AA99", "marker": ">", "markerfacecolor": "white"},
    "RTU": {"color": "#332288", "marker": "^"},
    "CCN": {"color": "#882255", "marker": "h"},
    "RTRL": {"color": "#555555", "marker": "<"},
}
_TIMED_STEPS, _TURNS = 60_000, 7


def point(method: str, name: str, trials: int) -> dict[str, Any]:
    task = TASKS[name]
    if method in RIVALS:
        tuned = json.loads(
            resources.files("sweeps._common").joinpath("rival_tuning.json").read_bytes()
        )
        return RIVALS[method].point(task, tuned[method]["settings"][name], trials)
    if method in designed.REPRESENTATIONS:
        return task.point(**designed.tuned(method, name))
    if method == SMALL:
        task = task._replace(max_traces=task.max_traces // 4, max_imprints=task.max_imprints // 4)
    presets = {"thesis": jaxgt.Agent.thesis, "paced": jaxgt.Agent.paced}
    return task.point(task.sized(presets.get(method, jaxgt.Agent)))


def _enters(method: str, name: str) -> bool:
    return method not in RIVALS or name in RIVALS[method].tasks


def _part(method: str) -> str:
    return {DEFAULT: "", SMALL: "small"}.get(method, re.sub(r"[, ]+", "_", method).lower())


def studies(size: Size) -> Studies:
    names = TASKS if size.whole else ("isi10",)
    points = {m: {n: point(m, n, size.trials) for n in names if _enters(m, n)} for m in METHODS}
    return {_part(method): study_of(own, "task", size) for method, own in points.items()}


def microseconds(names: list[str]) -> dict[tuple[str, str], float]:
    """A step of one run on one device, with the problem's.

    Methods take turns, and each one's fastest counts, since a busy machine only ever adds time.
    All take the plain path, since the rivals have no kernel.
    """
    timed = {
        (method, name): jaxgt.prediction_study(
            None, None, settings=point(method, name, 1), seeds=1, steps=_TIMED_STEPS
        )
        for name in names
        for method in METHODS
        if _enters(method, name)
    }
    seconds: dict[tuple[str, str], list[float]] = {entry: [] for entry in timed}
    for entry in tqdm([*timed] * _TURNS, "Timing", leave=False, disable=None):
        result = timed[entry].run(progress=False, devices=jax.local_devices()[:1], backend="plain")
        seconds[entry].append(result.seconds / max(1, int(result["steps"].sum())))
    return {entry: 1e6 * min(turns) for entry, turns in seconds.items()}


def _draw(ax: Axes, task: Benchmark, rows: Rows) -> None:
    for row in rows:
        style = {"linestyle": "", "capsize": 2, "label": row["method"], **METHODS[row["method"]]}
        error = np.nan_to_num(row["final_rmsre_se"])
        ax.errorbar(row["microseconds"], row["final_rmsre"], error, **style)
    plots.ideal_line(task.ideal().rmsre, ax=ax)
    ax.set(title=task.title, xscale="log", yscale="log")
    ax.set(xlabel="µs a step", ylabel="Final RMSRE (mean ± s.e.)")
    for axis in (ax.xaxis, ax.yaxis):
        plain_log_ticks(axis)


def verdict(rows: Rows) -> dict[str, Any]:
    """For one task: the default agent, and the best of the others, at its cost and at any."""
    ours = next(row for row in rows if row["method"] == DEFAULT)
    others = [r for r in rows if r["method"] not in (DEFAULT, SMALL) and not np.isnan(r["ratio"])]
    as_fast = [row for row in others if row["microseconds"] <= ours["microseconds"]]
    found = {"task": ours["task"], "default": ours["ratio"], "default_µs": ours["microseconds"]}
    for label, among in (("as_fast", as_fast), ("any", others)):
        if best := min(among, key=lambda row: row["ratio"], default=None):
            found |= {f"best_{label}": best["method"], f"{label}_ratio": best["ratio"]}
            found |= {f"{label}_µs": best["microseconds"], f"{label}_diverged": best["diverged"]}
    return found | {"winner": min([ours, *others], key=lambda row: row["ratio"])["method"]}


def report(results: Results, output: Output) -> None:
    names = [str(name) for name in results[""].axes["task"]]
    print("Timing each method. Keep the machine idle.", flush=True)
    times, rows, verdicts = microseconds(names), [], []
    figure = new_figure(2.5 + 3.8 * min(3, len(names)), 0.6 + 3.6 * -(-len(names) // 3))
    panels = figure.subplots(-(-len(names) // 3), min(3, len(names)), squeeze=False)
    for ax, name in zip(panels.flat, names, strict=False):
        own, ideal = [], TASKS[name].ideal().rmsre
        for method in (method for method in METHODS if _enters(method, name)):
            (row,) = results[_part(method)].select(task=name).table()
            row |= {"ratio": row["final_rmsre"] / ideal, "ratio_se": row["final_rmsre_se"] / ideal}
            own.append({"task": name, "method": method, "microseconds": times[method, name]} | row)
        _draw(ax, TASKS[name], own)
        rows += own
        verdicts.append(verdict(own))
    plots.legend_beside(figure)
    shown = "task", "method", "diverged", "microseconds", "ratio", "ratio_se"
    print_table([{column: row[column] for column in shown} for row in rows])
    print_table(verdicts)
    output.figure("", figure, "Error against time a step", rows)
    output.table("winners", verdicts)


SWEEP = Sweep("leaderboard", __doc__, Size(2, 1500, whole=False), Size(5, 20_000), studies, report)

if __name__ == "__main__":
    SWEEP.main()

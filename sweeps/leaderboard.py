"""Error against time a step: Agent.v2, Agent.v1, the thesis's agent and rivals, on six tasks."""

import functools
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
from jaxgt.plots.style import plain_log_ticks
from sweeps import designed
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import PRESET_COLOUR, STYLES, grid_shape
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.rivals import RIVALS
from sweeps._common.tasks import TASKS, Task, tasks_in

V2, DEFAULT, SMALL = "v2", "default", "default, ¼ of the slots"
METHODS: dict[str, dict[str, Any]] = {
    V2: STYLES["v2"] | {"marker": "*", "markersize": 13},
    DEFAULT: STYLES["default"] | {"marker": "*", "markersize": 13, "label": "v1"},
    SMALL: STYLES["default"]
    | {"marker": "*", "markersize": 10, "markerfacecolor": "white", "label": "v1, ¼ of the slots"},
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
_TUNED = json.loads(resources.files("sweeps._common").joinpath("rival_tuning.json").read_bytes())
_TIMED_STEPS, _TURNS = 60_000, 7
# Times the others' seeds. These agents' errors vary most, and on the kernel they cost little.
_MORE_SEEDS = {"thesis": 12, "paced": 12}


def point(method: str, task: Task, trials: int) -> dict[str, Any]:
    if method in RIVALS:
        return RIVALS[method].point(task, _TUNED[method]["settings"][task.name], trials)
    if method in designed.REPRESENTATIONS:
        return designed.tuned(method, task)
    if method == V2:
        return task.point(jaxgt.Agent.v2(task.problem.num_inputs))
    if method == SMALL:
        task = task._replace(max_traces=task.max_traces // 4, max_imprints=task.max_imprints // 4)
    presets: dict[str, Any] = {"thesis": jaxgt.Agent.thesis, "paced": jaxgt.Agent.paced}
    return task.point(task.sized(presets.get(method, jaxgt.Agent)))


def _entrants(task: Task) -> list[str]:
    return [m for m in METHODS if m not in RIVALS or task.name in RIVALS[m].tasks]


def _part(method: str) -> str:
    return {DEFAULT: "", SMALL: "small"}.get(method, re.sub(r"[, ]+", "_", method).lower())


def studies(size: Size) -> Studies:
    points: dict[str, dict[str, Any]] = {method: {} for method in METHODS}
    for task in TASKS.values() if size.whole else [TASKS["isi10"]]:
        for method in _entrants(task):
            points[method][task.name] = point(method, task, size.trials)
    seeds = {m: size.seeds * (_MORE_SEEDS.get(m, 1) if size.whole else 1) for m in METHODS}
    return {_part(m): size.study({"task": own}, seeds=seeds[m]) for m, own in points.items()}


def microseconds(tasks: list[Task]) -> dict[tuple[str, str], float]:
    """Returns each method's time for a step of one run on one device, with the problem's.

    Methods take turns, and each one's fastest counts, since a busy machine only ever adds time.
    All take the plain path, since the rivals have no kernel.
    """
    one_run = functools.partial(Size(1, 1).study, None, trials=None, steps=_TIMED_STEPS)
    timed = {(m, t.name): one_run(settings=point(m, t, 1)) for t in tasks for m in _entrants(t)}
    seconds: dict[tuple[str, str], list[float]] = {entry: [] for entry in timed}
    for entry in tqdm([*timed] * _TURNS, "Timing", leave=False, disable=None):
        result = timed[entry].run(progress=False, devices=jax.local_devices()[:1], backend="plain")
        seconds[entry].append(result.seconds / max(1, int(result["steps"].sum())))
    return {entry: 1e6 * min(turns) for entry, turns in seconds.items()}


def _draw(ax: Axes, task: Task, rows: list[Row]) -> None:
    for row in rows:
        style = {"linestyle": "", "capsize": 2, "label": row["method"], **METHODS[row["method"]]}
        error = np.nan_to_num(row["final_rmsre_se"])
        ax.errorbar(row["microseconds"], row["final_rmsre"], error, **style)
    plots.ideal_line(task.ideal().rmsre, ax=ax)
    ax.set(title=task.title, xscale="log", yscale="log")
    ax.set(xlabel="µs a step", ylabel="Final RMSRE (mean ± s.e.)")
    for axis in (ax.xaxis, ax.yaxis):
        plain_log_ticks(axis)


def winners(rows: list[Row]) -> Row:
    """Returns one task's default agent and the best of the others, at its cost and at any."""
    ours = next(row for row in rows if row["method"] == DEFAULT)
    finished = [row for row in rows if not np.isnan(row["ratio"])]
    others = [row for row in finished if row["method"] not in (V2, DEFAULT, SMALL)]
    as_fast = [row for row in others if row["microseconds"] <= ours["microseconds"]]
    found = {"task": ours["task"], "default": ours["ratio"], "default_µs": ours["microseconds"]}
    for label, among in (("as_fast", as_fast), ("any", others)):
        if best := min(among, key=lambda row: row["ratio"], default=None):
            found |= {f"best_{label}": best["method"], f"{label}_ratio": best["ratio"]}
            found |= {f"{label}_µs": best["microseconds"], f"{label}_diverged": best["diverged"]}
    second = [row for row in finished if row["method"] == V2]
    for row in second:
        found |= {"v2": row["ratio"], "v2_µs": row["microseconds"]}
    return found | {"winner": min([ours, *second, *others], key=lambda row: row["ratio"])["method"]}


def _row(results: Results, method: str, task: Task, microseconds: float) -> Row:
    (row,), ideal = results[_part(method)].select(task=task.name).table(), task.ideal().rmsre
    row |= {"ratio": row["final_rmsre"] / ideal, "ratio_se": row["final_rmsre_se"] / ideal}
    return {"task": task.name, "method": method, "microseconds": microseconds} | row


def report(results: Results, output: Output) -> None:
    print("Timing each method. Keep the machine idle.", flush=True)
    times = microseconds(tasks := tasks_in(results[""]))
    tables = [[_row(results, m, t, times[m, t.name]) for m in _entrants(t)] for t in tasks]
    down, across = grid_shape(len(tasks), 3)
    size = 2.5 + 3.8 * across, 0.6 + 3.6 * down
    seeds = {row["method"]: row["seeds"] for row in tables[0]}
    if more := [f"{m} has {n} seeds" for m, n in seeds.items() if n != seeds[DEFAULT]]:
        output = output.noting(f"; {', '.join(more)}")
    with output.figure("", "Error against time a step", size) as (figure, rows):
        panels = figure.subplots(down, across, squeeze=False).flat
        for ax, task, table in zip(panels, tasks, tables, strict=False):
            _draw(ax, task, table)
            rows += table
    print_rows(rows, only="task method diverged microseconds ratio ratio_se")
    output.table("winners", [winners(table) for table in tables])


SWEEP = Sweep("leaderboard", __doc__, Size(2, 1500, whole=False), Size(5, 20_000), studies, report)

if __name__ == "__main__":
    SWEEP.main()

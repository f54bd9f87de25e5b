"""Arithmetic units, alone and in an LSTM: which extrapolate, and how often (AutoML paper, 4.2)."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import jaxgt
from jaxgt import plots
from jaxgt.automl.arithmetic.tetration import tetration
from jaxgt.automl.training import Params, Training
from jaxgt.cli.terminal import Rows, print_table
from jaxgt.plots.style import colour, styled_axes
from sweeps._common import intervals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.thesis import new_figure
from sweeps.arithmetic.tasks import (
    ACTIVATIONS,
    FUNCTIONS,
    IDENTITY_INPUTS,
    Function,
    Identity,
    RunningSum,
    function_test_inputs,
)

# Each unit's kind, and the kind of the layer before it where there are two.
UNITS = {
    "NAC": ("nac", "nac"),
    "NAC, multiplying": ("nac_product", "nac"),
    "NALU": ("nalu", "nalu"),
    "NALUB": ("nalub", "nalub"),
    "NALUBTC": ("nalubtc", "nalubtc"),
    "NALUBTC, free height": ("nalubtc_free", "nalubtc_free"),
    "NALUBTC, free, no clamp": ("nalubtc_unclamped", "nalubtc_unclamped"),
    "NAU": ("nau", "nau"),
    "NMU": ("nmu", "nau"),
}
CELLS = {
    "tanh": jaxgt.ArithmeticLstm(unit="tanh"),
    **{name: jaxgt.ArithmeticLstm(unit=name.lower()) for name in ("NAC", "NALU", "NALUB", "NAU")},
    "NALUBTC": jaxgt.ArithmeticLstm(),
    "NALUBTC, gates too": jaxgt.ArithmeticLstm(gates=True),
}
QUICK = "tanh", "NAC", "NALU", "NALUB", "NALUBTC", "NMU"
TASKS = {name: (n, index) for n, own in FUNCTIONS.items() for index, name in enumerate(own)}
BASES = {"0.5": 0.5, "1.5": 1.5, "2": 2, "e": math.e, "4": 4}
STEP_SIZES, _SLOW = [0.01, 0.1], 0.001  # of single units, and of the four-input task
_CHECK_EVERY, _ROUGHLY, _NEARLY = 1000, 0.01, 1e-5


def studies(size: Size) -> Studies:
    def setting(job: Training, params: Params, share: float) -> jaxgt.Setting:
        return jaxgt.Setting(job, params, max(1, round(share * size.trials)), _CHECK_EVERY)

    def function(task: str, unit: str, step_size: float) -> jaxgt.Setting:
        (num_inputs, index), (kind, first) = TASKS[task], UNITS[unit]
        last = jaxgt.ArithmeticUnit(kind, 1)
        if num_inputs == 4:  # as Madsen and Johansen have it
            lesson = Function((jaxgt.ArithmeticUnit(first, 2), last), num_inputs, 128)
            return setting(Training(lesson), Params(_SLOW, index), 1)
        return setting(Training(Function((last,), num_inputs, 32)), Params(step_size, index), 0.4)

    def identity(activation: str) -> jaxgt.Setting:
        return setting(Training(Identity()), Params(1e-2, [*ACTIVATIONS].index(activation)), 0.1)

    def running_sum(cell: str) -> jaxgt.Setting:
        return setting(Training(RunningSum(CELLS[cell]), 1.0), Params(3e-3), 0.04)

    tasks = [task for task in TASKS if size.whole or TASKS[task][0] == 2]
    units = [unit for unit in UNITS if size.whole or unit in QUICK]
    cells = [cell for cell in CELLS if size.whole or cell in QUICK[:2]]
    grid: dict[str, Any] = {"task": tasks, "unit": units, "step_size": STEP_SIZES}
    return {
        "": jaxgt.Study(function, grid, seeds=size.seeds),
        "identity": jaxgt.Study(identity, {"activation": list(ACTIVATIONS)}, seeds=size.seeds),
        "lstm": jaxgt.Study(running_sum, {"cell": cells}, seeds=-(-size.seeds // 4)),
    }


def allowed_error(task: str) -> float:
    """An RMS, as a share of the target. With four inputs, that of weights 10⁻⁵ from exact."""
    if TASKS[task][0] < 4:
        return _ROUGHLY
    inputs, exact = np.float64(function_test_inputs(4)), np.array([[1, 1, 0, 0], [1, 1, 1, 1]])
    right, near = (np.prod(w @ inputs, axis=0) for w in (exact, np.abs(exact - _NEARLY)))
    return float(np.sqrt(np.mean((near - right) ** 2) / np.mean(right**2)))


def rates(task: str, unit: str, result: jaxgt.Result) -> dict[str, Any]:
    """At the step-size that succeeds more often."""
    tried = (result.select(step_size=step_size) for step_size in STEP_SIZES)
    runs = max(tried, key=lambda own: (own["error"] < allowed_error(task)).any(axis=1).sum())
    met = runs["error"] < allowed_error(task)
    seeds, succeeded = len(met), met.any(axis=1)
    updates = runs["bin_ends"][0][met.argmax(axis=1)[succeeded]]
    low, high = intervals.of_share(int(succeeded.sum()), seeds)
    return {
        "task": task,
        "unit": unit,
        "step_size": runs.settings[0]["params"]["step_size"],
        "seeds": seeds,
        "success": succeeded.mean(),
        "success_low": low,
        "success_high": high,
        "within_1_percent": (runs["error"] < _ROUGHLY).any(axis=1).mean(),
        "divergence": runs["diverged"].mean(),
        "median_updates_if_solved": float(np.median(updates)) if len(updates) else math.nan,
    }


def _rates_figure(rows: Rows, tasks: list[Any], units: list[Any]) -> Figure:
    figure = new_figure(3.5 + 1.15 * len(tasks), 1.8 + 0.45 * len(units))
    ax, shares = figure.subplots(), np.reshape([row["success"] for row in rows], (len(tasks), -1))
    ax.imshow(shares.T, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (x, y), row in zip(np.ndindex(shares.shape), rows, strict=True):
        text = f"{row['success']:.0%}" + f" ({row['divergence']:.0%})" * bool(row["divergence"])
        ax.text(x, y, text, ha="center", va="center", color="w" if shares[x, y] > 0.5 else "k")
    ax.set_xticks(range(len(tasks)), [task.replace(")(", ") ×\n(") for task in tasks])
    ax.set_yticks(range(len(units)), units)
    return figure


def _identity(result: jaxgt.Result, output: Output) -> None:
    figure, rows = new_figure(8.5, 4.5), []
    ax, errors = styled_axes(figure.subplots()), result.summary(result["error"][:, :, -1]).mean
    for index, (activation, own) in enumerate(zip(ACTIVATIONS, errors, strict=True)):
        ax.plot(IDENTITY_INPUTS, own, color=colour(index), label=activation)
        inside, far = np.abs(IDENTITY_INPUTS) <= 5, IDENTITY_INPUTS >= 10
        means = {"error_within_5": own[inside].mean(), "error_from_10_to_20": own[far].mean()}
        rows.append({"activation": activation} | means)
    ax.axvspan(-5, 5, color="0.92", zorder=0, label="training range")
    ax.set(xlabel="Input", ylabel="Mean absolute error")
    plots.legend_beside(figure)
    caption = f"{output.caption}; this part runs {result['bin_ends'].max():,} updates"
    output.figure("identity", figure, "Fig. 4. Learning the identity", rows, caption)


def _towers(output: Output) -> None:
    figure, heights = new_figure(7.5, 4.5), np.linspace(-1.99, 4, 600)
    ax = styled_axes(figure.subplots())
    towers = {name: np.asarray(tetration(base, heights)) for name, base in BASES.items()}
    for index, (name, values) in enumerate(towers.items()):
        ax.plot(heights, np.minimum(values, 100), color=colour(index), label=f"base {name}")
    ax.set(xlabel="Height", ylabel="Tower", ylim=(-3, 8))
    plots.legend_beside(figure)
    rows = [
        {"height": heights[at]} | {f"base_{name}": own[at] for name, own in towers.items()}
        for at in range(9, len(heights), 10)
    ]
    output.figure("tetration", figure, "Fig. 6. Tetration", rows, caption="")


def _cell_row(cell: str, runs: jaxgt.Result) -> dict[str, Any]:
    row = {"cell": cell, "seeds": runs.shape[-1], "diverged": int(runs["diverged"].sum())}
    for name in ("error_10", "error_100"):
        last = runs[name][:, -1]
        row[f"best_{name}"] = float(np.fmin.reduce(last))
        row[f"median_{name}"] = float(runs.summary(last).median)
    return row


def report(results: Results, output: Output) -> None:
    tasks, units = (list(map(str, results[""].axes[axis])) for axis in ("task", "unit"))
    rows = [rates(t, u, results[""].select(task=t, unit=u)) for t in tasks for u in units]
    title = "Share of seeds that extrapolate (and that diverge)"
    caption = output.caption + ". Success: within 1%; with four inputs, weights within 10⁻⁵"
    output.figure("", _rates_figure(rows, tasks, units), title, rows, caption)
    print_table([{k: v for k, v in row.items() if not k.startswith("success_")} for row in rows])
    _identity(results["identity"], output)
    _towers(output)
    lstm = results["lstm"]
    cells = [_cell_row(str(cell), lstm.select(cell=cell)) for cell in lstm.axes["cell"]]
    output.table("lstm", cells)
    print("Running sums of 10 numbers, and of 100. Errors are shares of the target's variance.")
    print_table(cells)


SWEEP = Sweep(
    "arithmetic",
    __doc__,
    Size(32, 15_000, whole=False, unit="updates"),
    Size(32, 50_000, unit="updates"),
    studies,
    report,
    full_takes="8 minutes on two cores",
)

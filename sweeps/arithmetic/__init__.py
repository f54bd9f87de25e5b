"""Arithmetic units, alone and in an LSTM: which extrapolate, and how often (AutoML paper, 4.2)."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import jaxgt
from jaxgt.automl.arithmetic.tetration import tetration
from jaxgt.automl.training import Params, Training
from jaxgt.plots.style import colour, styled_axes
from sweeps._common import intervals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, Row, print_rows, rows_of
from sweeps.arithmetic.tasks import ACTIVATIONS, FUNCTIONS, Function, Identity, RunningSum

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
QUICK_UNITS = "tanh", "NAC", "NALU", "NALUB", "NALUBTC", "NMU"
TASKS = {name: (n, index) for n, own in FUNCTIONS.items() for index, name in enumerate(own)}
BASES = {"0.5": 0.5, "1.5": 1.5, "2": 2, "e": math.e, "4": 4}
STEP_SIZES, _SLOW = [0.01, 0.1], 0.001  # of single units, and of the four-input task
QUICK, FULL = Size(32, 15_000, whole=False, unit="updates"), Size(32, 50_000, unit="updates")
_CHECK_EVERY, _ROUGHLY, _NEARLY = 1000, 0.01, 1e-5


def studies(size: Size) -> Studies:
    def setting(job: Training, params: Params, share: float) -> jaxgt.Setting:
        return jaxgt.Setting(job, params, max(1, round(share * size.trials)), _CHECK_EVERY)

    def function(task: str, unit: str, step_size: float) -> jaxgt.Setting:
        (num_inputs, index), (kind, first) = TASKS[task], UNITS[unit]
        last = jaxgt.ArithmeticUnit(kind, 1)
        if num_inputs == 4:  # as Madsen and Johansen have it
            objective = Function((jaxgt.ArithmeticUnit(first, 2), last), num_inputs, 128)
            return setting(Training(objective), Params(_SLOW, index), 1)
        return setting(Training(Function((last,), num_inputs, 32)), Params(step_size, index), 0.4)

    def identity(activation: str) -> jaxgt.Setting:
        return setting(Training(Identity()), Params(1e-2, [*ACTIVATIONS].index(activation)), 0.1)

    def running_sum(cell: str) -> jaxgt.Setting:
        return setting(Training(RunningSum(CELLS[cell]), 1.0), Params(3e-3), 0.04)

    tasks = [task for task in TASKS if size.whole or TASKS[task][0] == 2]
    units = [unit for unit in UNITS if size.whole or unit in QUICK_UNITS]
    cells = [cell for cell in CELLS if size.whole or cell in QUICK_UNITS[:2]]
    grid: dict[str, Any] = {"task": tasks, "unit": units, "step_size": STEP_SIZES}
    return {
        "": jaxgt.Study(function, grid, seeds=size.seeds),
        "identity": jaxgt.Study(identity, {"activation": list(ACTIVATIONS)}, seeds=size.seeds),
        "lstm": jaxgt.Study(running_sum, {"cell": cells}, seeds=-(-size.seeds // 4)),
    }


def allowed_error(task: str) -> float:
    """Returns the relative RMS error of a success: with four inputs, that of weights 10⁻⁵ off."""
    if TASKS[task][0] < 4:
        return _ROUGHLY
    inputs, exact = np.float64(Function.test_inputs(4)), np.array([[1, 1, 0, 0], [1, 1, 1, 1]])
    right, near = (np.prod(w @ inputs, axis=0) for w in (exact, np.abs(exact - _NEARLY)))
    return float(np.sqrt(np.mean((near - right) ** 2) / np.mean(right**2)))


def rates(task: str, unit: str, result: jaxgt.Result) -> Row:
    """Returns how often a unit succeeds and diverges, at the step-size that succeeds more."""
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


def _draw_rates(ax: Axes, rows: list[Row], tasks: list[str], units: list[str]) -> None:
    shares = np.reshape([row["success"] for row in rows], (len(tasks), -1))
    ax.imshow(shares.T, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (x, y), row in zip(np.ndindex(shares.shape), rows, strict=True):
        text = f"{row['success']:.0%}" + f" ({row['divergence']:.0%})" * bool(row["divergence"])
        ax.text(x, y, text, ha="center", va="center", color="w" if shares[x, y] > 0.5 else "k")
    ax.set_xticks(range(len(tasks)), [task.replace(")(", ") ×\n(") for task in tasks])
    ax.set_yticks(range(len(units)), units)


def _identity(result: jaxgt.Result, output: Output) -> None:
    inputs, errors = Identity.test_inputs, result.summary(result["error"][:, :, -1]).mean
    output = output.noting(f"; this part runs {result['bin_ends'].max():,} updates")
    with output.figure("identity", "Fig. 4. Learning the identity", (8.5, 4.5)) as (figure, rows):
        ax = styled_axes(figure.subplots())
        for index, (name, own) in enumerate(zip(ACTIVATIONS, errors, strict=True)):
            ax.plot(inputs, own, color=colour(index), label=name)
            inside, far = own[np.abs(inputs) <= 5].mean(), own[inputs >= 10].mean()
            rows.append({"activation": name, "error_within_5": inside, "error_from_10_to_20": far})
        ax.axvspan(-5, 5, color="0.92", zorder=0, label="training range")
        ax.set(xlabel="Input", ylabel="Mean absolute error")


def _towers(output: Output) -> None:
    heights = np.linspace(-1.99, 4, 600)
    towers = {name: np.asarray(tetration(base, heights)) for name, base in BASES.items()}
    with output.figure("tetration", "Fig. 6. Tetration", (7.5, 4.5), caption="") as (figure, rows):
        ax = styled_axes(figure.subplots())
        for index, (name, values) in enumerate(towers.items()):
            ax.plot(heights, np.minimum(values, 100), color=colour(index), label=f"base {name}")
        ax.set(xlabel="Height", ylabel="Tower", ylim=(-3, 8))
        rows += rows_of({"height": heights} | {f"base_{b}": towers[b] for b in BASES})[9::10]


def _cell_row(cell: str, runs: jaxgt.Result) -> Row:
    row = {"cell": cell, "seeds": runs.shape[-1], "diverged": int(runs["diverged"].sum())}
    for name in ("error_10", "error_100"):
        row[f"best_{name}"] = float(np.fmin.reduce(runs[name][:, -1]))
        row[f"median_{name}"] = float(runs.summary(runs[name][:, -1]).median)
    return row


def report(results: Results, output: Output) -> None:
    tasks, units = (list(map(str, results[""].axes[axis])) for axis in ("task", "unit"))
    title = "Share of seeds that extrapolate (and that diverge)"
    noted = output.noting(". Success: within 1%; with four inputs, weights within 10⁻⁵")
    size = 3.5 + 1.15 * len(tasks), 1.8 + 0.45 * len(units)
    with noted.figure("", title, size) as (figure, rows):
        rows += [rates(t, u, results[""].select(task=t, unit=u)) for t in tasks for u in units]
        _draw_rates(figure.subplots(), rows, tasks, units)
    print_rows(rows, without="success_*")
    _identity(results["identity"], output)
    _towers(output)
    lstm = results["lstm"]
    print("Running sums of 10 numbers, and of 100. Errors are shares of the target's variance.")
    output.table("lstm", [_cell_row(str(c), lstm.select(cell=c)) for c in lstm.axes["cell"]])


SWEEP = Sweep("arithmetic", __doc__, QUICK, FULL, studies, report, "8 minutes on two cores")

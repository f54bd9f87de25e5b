"""The default agent under any step-sizes, in other units, with noise, and on very long runs."""

from typing import Any

import numpy as np

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import Rows, print_table
from jaxgt.plots.curves import error_curve
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.streams import Altered
from sweeps._common.tasks import TASKS, study_of
from sweeps._common.thesis import new_figure
from sweeps.stepsize_grid import GRID

STEP_SIZES = {
    "step_size": [1e-4, *GRID["step_size"], 1.0],
    "meta_step_size": [*GRID["meta_step_size"], 1.0],
}
ALTERATIONS: dict[str, dict[str, float]] = {
    "unaltered": {},
    "× 0.001": {"input_scale": 1e-3, "cumulant_scale": 1e-3},
    "× 1,000": {"input_scale": 1e3, "cumulant_scale": 1e3},
    "+ 1,000": {"input_shift": 1e3, "cumulant_shift": 1e3},
    "inputs × −1,000": {"input_scale": -1e3},
    "input noise 0.2": {"input_noise": 0.2},
    "all noise 1": {"input_noise": 1, "cumulant_noise": 1},
    "constant inputs": {"input_scale": 0, "input_shift": 5},
    "all constant": {"input_scale": 0, "input_shift": 5, "cumulant_scale": 0, "cumulant_shift": 5},
}
LONGER = 25  # times the other runs' length


def studies(size: Size) -> Studies:
    names = ("isi10", "patterning") if size.whole else ("isi10",)
    agents = {name: TASKS[name].sized(jaxgt.Agent) for name in names}
    altered = {name: {"agent": agents[name], "problem": Altered(name)} for name in names}
    options: dict[str, Any] = {"seeds": size.seeds, "trials": size.trials}
    long = Size(-(-size.seeds // 2), LONGER * size.trials)
    return {
        "": jaxgt.prediction_study(agents["isi10"], TASKS["isi10"].problem, STEP_SIZES, **options),
        "units": jaxgt.prediction_study(
            None, None, {"task": altered, "stream": ALTERATIONS}, **options
        ),
        "long": study_of({name: TASKS[name].point(agents[name]) for name in names}, "task", long),
    }


def _step_sizes(result: jaxgt.Result, output: Output) -> None:
    figure = new_figure(8, 4.5)
    ax = plots.sensitivity(result, "step_size", "final_rmsre", ax=figure.subplots(), log_x=True)
    plots.ideal_line(TASKS["isi10"].ideal().rmsre, ax=ax)
    ax.tick_params("x", rotation=45)
    plots.legend_beside(figure)
    rows = result.table()
    inner = [r["final_rmsre"] for r in rows if all(r[name] in GRID[name] for name in GRID)]
    print(f"{result['diverged'].sum()} of {result['diverged'].size} runs diverged.")
    print(f"On the thesis's grid, the worst setting ÷ the best is {max(inner) / min(inner):.3f}.\n")
    output.figure("", figure, "The default agent's step-sizes, on conditioning at ISI 10", rows)


def _units(result: jaxgt.Result) -> Rows:
    rows = []
    for row in result.table("final_rmsre"):
        scale = ALTERATIONS[row["stream"]].get("cumulant_scale", 1) or 1
        errors = {name: row[name] / scale for name in row if name.startswith("final_rmsre")}
        plain = result.select(task=row["task"], stream="unaltered").summary("final_rmsre").mean
        rows.append(row | errors | {"to_unaltered": errors["final_rmsre"] / float(plain)})
    return rows


def _long(result: jaxgt.Result, output: Output) -> None:
    figure, rows = new_figure(8, 4), []
    ax = figure.subplots()
    for name in map(str, result.axes["task"]):
        curve, ideal = error_curve(result.select(task=name), 2 * LONGER), TASKS[name].ideal().rmsre
        ax.plot(curve.steps / 1e6, curve.mean / ideal, ".-", label=TASKS[name].title)
        rows += [
            {"task": name, "steps": steps, "rmsre": error, "ratio": error / ideal}
            for steps, error in zip(curve.steps, curve.mean, strict=True)
        ]
    ax.axhline(1, color="black", linestyle="--", linewidth=1, label="ideal predictor")
    ax.set(xlabel="Millions of steps", ylabel="RMSRE ÷ the ideal's")
    ax.legend()
    caption = f"{result.shape[-1]} seeds, {np.max(result['steps']):,} steps"
    output.figure("long", figure, "The default agent on long runs", rows, caption)


def report(results: Results, output: Output) -> None:
    _step_sizes(results[""], output)
    rows = _units(results["units"])
    print_table(rows)
    output.table("units", rows)
    _long(results["long"], output)


SWEEP = Sweep("robustness", __doc__, Size(2, 2000, whole=False), Size(3, 20_000), studies, report)

if __name__ == "__main__":
    SWEEP.main()

"""What each idea in Agent.v2 is worth: the agent with one of them taken out."""

from typing import Any

import numpy as np
from matplotlib.colors import LogNorm

import jaxgt
from sweeps._common import signals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, print_rows
from sweeps._common.tasks import TASKS

CHANGES: dict[str, dict[str, Any]] = {
    "nothing": {},
    "all features but the inputs": {"significance": 1e30, "variation": 0},
    "starters": {"starters": 0},
    "guidance": {"guidance": 0},
    "variation": {"variation": 0},
    "taps, traces and waves": {"filters": 0, "starters": 0},
    "products": {"products": 0},
    "thresholds": {"thresholds": 0},
    "latches": {"latches": 0},
    "timers": {"timers": 0},
    "fitted units": {"fitted": 0},
    "random units": {"random": 0},
    "fitted penalties": {"sparsity": 0},
    "the link": {"link": 0},
    "bootstrapping": {"bootstrap": 0},
}
STREAMS = "product", "narma", "mackey_glass", "pendulum", "dead_zone", "backlash", "cue_size"
_TASK = TASKS["patterning"]


def studies(size: Size) -> Studies:
    points = {
        name: signals.point(jaxgt.Agent.v2(jaxgt.Signal(name).num_inputs), name, raw=True)
        for name in (STREAMS if size.whole else STREAMS[:1])
    }
    if size.whole:
        points[_TASK.name] = _TASK.point(jaxgt.Agent.v2(_TASK.problem.num_inputs))
    return {"": signals.study({"stream": points, "without": CHANGES}, size.seeds, size.trials)}


def report(results: Results, output: Output) -> None:
    names = [str(name) for name in results[""].axes["stream"]]
    errors = results[""].summary(signals.last_quarter(results[""])).mean
    ratios = (errors / errors[:, :1]).T[1:]
    size = 3.5 + 0.9 * len(names), 6
    with output.figure("", "Agent.v2's error without each idea ÷ with it", size) as (figure, rows):
        ax = figure.subplots()
        ax.imshow(ratios, cmap="RdBu_r", norm=LogNorm(1 / 4, 4), aspect="auto")
        ax.set_xticks(range(len(names)), names, rotation=30, ha="right")
        ax.set_yticks(range(len(ratios)), list(CHANGES)[1:])
        for (row, column), ratio in np.ndenumerate(ratios):
            colour = "white" if ratio > 2.5 else "black"
            ax.text(column, row, f"{ratio:.2f}", ha="center", va="center", color=colour)
        for change, own in zip(list(CHANGES)[1:], ratios.tolist(), strict=True):
            rows.append({"without": change} | dict(zip(names, own, strict=True)))
    print_rows(rows)


_SIZES = Size(2, 40_000, whole=False, unit="steps"), Size(3, signals.STEPS, unit="steps")
SWEEP = Sweep("v2_ablations", __doc__, *_SIZES, studies, report, "20 minutes on two cores")

if __name__ == "__main__":
    SWEEP.main()

"""Recovery after the ISI, the CS or the pattern changes halfway (thesis, chapter 7)."""

from typing import Any

import numpy as np

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import print_table
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.streams import Switching
from sweeps._common.tasks import OURS, TASKS
from sweeps._common.thesis import PRESET_COLOUR, STYLES, new_figure

CHANGES = {
    "The ISI goes from 10 to 15": Switching("isi10", later_isi=15),
    "The CS and a distractor swap": Switching("isi10", rotated=(1, 11)),
    "The pattern changes": Switching("patterning", rotated=(1, 2, 3, 4, 5, 6)),
}
_STYLES = {"default": OURS, "thesis": {"color": PRESET_COLOUR}, "fixed": STYLES["fixed"]}
_WINDOW = 10  # bins, over which the error is judged
_CLOSE = 1.2


def _agents(change: Switching) -> dict[str, Any]:
    task = TASKS[change.task]
    slots = task.max_traces + task.max_imprints
    return {
        "default": task.sized(jaxgt.Agent),
        "thesis": task.sized(jaxgt.Agent.thesis),
        "fixed": jaxgt.Agent.thesis(change.num_inputs, slots, fixed=True),
    }


def studies(size: Size) -> Studies:
    found = {}
    for index, change in enumerate(list(CHANGES.values())[: None if size.whole else 1]):
        agents = {name: {"agent": agent} for name, agent in _agents(change).items()}
        found[str(index + 1) if index else ""] = jaxgt.prediction_study(
            None,
            change,
            {"method": agents},
            seeds=size.seeds,
            trials=size.trials,
            settings={"switch_step": change.steps(None, size.trials) // 2},
        )
    return found


def recovery(msre: Any, ends: Any, allowed: float) -> dict[str, float]:
    """From each bin's median MSRE. `allowed` is the new ideal's RMSRE over the old one's.

    An agent has recovered once its error is within 1.2 times what it was, both relative to the
    ideal's. Time counts to the end of the first window in which that holds. One that had learned
    little has little to recover, so read this beside the errors.
    """
    switch = int(np.searchsorted(ends, ends[-1] // 2, side="right"))
    before = float(np.sqrt(msre[switch * 4 // 5 : max(switch, 1)].mean()))
    window = min(_WINDOW, len(msre) - switch)
    after = np.sqrt(np.convolve(msre[switch:], np.ones(window) / window, "valid"))
    recovered = np.flatnonzero(after <= _CLOSE * allowed * before)
    steps = ends[switch + recovered[0] + window - 1] - ends[-1] // 2 if len(recovered) else np.nan
    return {
        "rmsre_before": before,
        "rmsre_after": float(np.sqrt(msre[switch:].mean())),
        "steps_to_recover": float(steps),
    }


def report(results: Results, output: Output) -> None:
    figure, rows = new_figure(3 + 3.2 * len(results), 4), []
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for ax, (title, change), result in zip(panels, CHANGES.items(), results.values(), strict=False):
        plots.learning_curves(result, ax=ax, median=True, points=120, styles=_STYLES)
        ends, ideals = result["bin_ends"][0, 0], (TASKS[change.task].ideal(), change.later_ideal())
        times, errors = [0, ends[-1] // 2, ends[-1]], [ideals[i].rmsre for i in (0, 1, 1)]
        ax.step(times, errors, "k--", where="post", linewidth=1, label="ideal predictor")
        ax.set_title(title)
        medians = result.summary("binned_msre").median
        for row, msre in zip(result.table("final_rmsre"), medians, strict=True):
            recovered = recovery(msre, ends, errors[1] / errors[0])
            rows.append({"change": title} | row | recovered | {"ideal_rmsre_after": errors[1]})
    plots.legend_beside(figure)
    print_table(rows)
    output.figure("", figure, "A changing world", rows)


SWEEP = Sweep(
    "changing_world", __doc__, Size(4, 6000, whole=False), Size(10, 8000), studies, report
)

if __name__ == "__main__":
    SWEEP.main()

"""What the figures of one trial show, as means over every recorded trial of every example run."""

import collections
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps._common.example_runs import Run
from sweeps._common.output import Output


def measure(run: Run, rows: list[int]) -> dict[str, float]:
    """Returns each quantity's mean over one run's trials. `rows` are the features to look at."""
    isi, rewarded, unrewarded = run.task.isi, run.trial_starts(True), run.trial_starts(False)
    if not len(rewarded) or not rows:
        return {}
    errors, prediction = np.abs(run["td_error"]), run["prediction"]
    starts, arrivals = np.union1d(rewarded, unrewarded), rewarded + isi
    others = np.setdiff1d(np.arange(starts[0], starts[-1] + 2 * isi), [*starts, *arrivals])

    def activity(onsets: NDArray[np.intp]) -> Any:
        return run["features"][:, rows][onsets[:, None] + np.arange(2 * isi)].mean(axis=0)

    present = activity(rewarded)
    values = {
        "|TD error| at the CS's onset": errors[starts],
        "|TD error| at the US's onset": errors[arrivals],
        "|TD error| at other steps": errors[others],
        "prediction just before the US": prediction[arrivals - 1],
        "top traces that peak nearer the US than the CS": present.argmax(axis=0) > isi / 2,
    }
    if len(unrewarded):
        absent = activity(unrewarded)
        values["the same step's prediction, pattern absent"] = prediction[unrewarded + isi - 1]
        values["top traces' activity, absent / present"] = absent.sum() / present.sum()
    return {name: float(value.mean()) for name, value in values.items()}


def report(cases: dict[str, list[Run]], output: Output) -> None:
    """Writes and prints each quantity's mean over the runs of each case that did not diverge."""
    measured, table = collections.defaultdict(list), []
    for case, runs in cases.items():
        for run in (run for run in runs if not run.result["diverged"]):
            for name, value in measure(run, [trace.row for trace in run.top_traces()]).items():
                measured[case, name].append(value)
    for (case, name), values in measured.items():
        se = np.std(values, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
        summary = {"runs": len(values), "mean": np.mean(values), "se": se}
        table.append({"case": case, "quantity": name} | summary)
    if table:
        output.table("last_trials", table)

"""What the figures of one trial show, as means over every recorded trial of every example run."""

import collections

import numpy as np

import jaxgt
from jaxgt.cli.terminal import print_table
from sweeps._common import example_runs
from sweeps._common.output import Output
from sweeps._common.thesis import Task


def measure(task: Task, run: jaxgt.Result, rows: list[int]) -> dict[str, float]:
    """Of one run. `rows` are the features to look at."""
    rewarded, unrewarded = (example_runs.trial_starts(task, run, us) for us in (True, False))
    if not len(rewarded) or not rows:
        return {}
    errors, prediction = np.abs(run["recorded_td_error"]), run["recorded_prediction"]
    starts, arrivals = np.union1d(rewarded, unrewarded), rewarded + task.isi
    whole_trials = np.arange(starts[0], starts[-1] + 2 * task.isi)

    def activity(onsets: example_runs.Array) -> example_runs.Array:
        steps = onsets[:, None] + np.arange(2 * task.isi)
        return np.asarray(run["recorded_features"][:, rows][steps].mean(axis=0))

    present = activity(rewarded)
    values = {
        "|TD error| at the CS's onset": errors[starts].mean(),
        "|TD error| at the US's onset": errors[arrivals].mean(),
        "|TD error| at other steps": errors[
            np.setdiff1d(whole_trials, [*starts, *arrivals])
        ].mean(),
        "prediction just before the US": prediction[arrivals - 1].mean(),
        "top traces that peak nearer the US than the CS": np.mean(
            present.argmax(axis=0) > task.isi / 2
        ),
    }
    if len(unrewarded):
        values["the same step's prediction, pattern absent"] = prediction[
            unrewarded + task.isi - 1
        ].mean()
        values["top traces' activity, absent / present"] = (
            activity(unrewarded).sum() / present.sum()
        )
    return {name: float(value) for name, value in values.items()}


def report(cases: dict[str, tuple[Task, jaxgt.Result]], output: Output) -> None:
    table = []
    for case, (task, examples) in cases.items():
        measured = collections.defaultdict(list)
        for seed in np.compress(~examples["diverged"], examples.axes["seed"]):
            run = examples.select(seed=int(seed))
            features, recorded = (
                example_runs.final_features(task.agent, run),
                run["recorded_cumulant"],
            )
            top = [
                feature.row for feature in example_runs.top_traces(task, features, len(recorded))
            ]
            for name, value in measure(task, run, top).items():
                measured[name].append(value)
        for name, values in measured.items():
            runs = len(values)
            se = np.std(values, ddof=1) / np.sqrt(runs) if runs > 1 else np.nan
            summary = {"runs": runs, "mean": float(np.mean(values)), "se": float(se)}
            table.append({"case": case, "quantity": name} | summary)
    if table:
        output.table("last_trials", table)
        print_table(table)

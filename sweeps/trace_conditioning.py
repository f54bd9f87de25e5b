"""Figs. 4.5 to 4.9: learning curves on trace conditioning, and what the agent has learned."""

from typing import Any

import numpy as np

from sweeps import designed
from sweeps._common import example_runs, last_trials
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.example_runs import Run
from sweeps._common.output import Output, Row
from sweeps._common.tasks import CONDITIONING, FULL

METHODS: dict[str, dict[str, Any]] = {
    "uniform": {},
    "weighted": {"weighted": True},
    "weighted + inherit": {"weighted": True, "inherit": True},
    "fixed": {"fixed": True},
}
EARLY_TRIALS = 200
_ROOT_COLOURS = {"CS": "#0072B2", "US": "#E69F00"}


def studies(size: Size) -> Studies:
    first = CONDITIONING[10]
    isis = {isi: {"isi": isi, "max_traces": task.max_traces} for isi, task in CONDITIONING.items()}
    return {
        "": first.study(size, {"isi": isis, "method": METHODS}, keep_state=True),
        "early": first.study(size._replace(trials=EARLY_TRIALS), keep_state=True),
        "examples": example_runs.example_study(first, size, {"isi": isis}),
        **{f"designed_{t.name}": designed.tuned_study(t, size) for t in CONDITIONING.values()},
    }


def _learning_curves(results: Results, output: Output) -> None:
    title, summary = "Fig. 4.5. Learning curves on trace conditioning", []
    with output.figure("", title, (14, 7.5)) as (figure, rows):
        panels = figure.subplots(2, 3, sharex="col", sharey="row")
        for column, task in zip(panels.T, CONDITIONING.values(), strict=True):
            methods = [results[""].select(isi=task.isi), results[f"designed_{task.name}"]]
            rows += example_runs.draw_curves(column, task, methods)
            summary += example_runs.summary_rows(task, methods)
            column[0].set_title(f"ISI {task.isi}, {task.max_traces} traces")
            for ax in column:
                ax.label_outer()
    output.table("summary", summary)


def _typical_runs(results: Results, output: Output) -> None:
    examples, uniform, runs = results["examples"], results[""].select(method="uniform"), {}
    title = "Fig. 4.6. Prediction, return and TD error at the end of a run"
    with output.figure("predictions", title, (13, 5)) as (figure, rows):
        panels = figure.subplots(2, 3, sharex="col", sharey="row", height_ratios=(2, 1))
        for column, (isi, task) in zip(panels.T, CONDITIONING.items(), strict=True):
            runs[isi] = Run.typical(task, examples.select(isi=isi), uniform.select(isi=isi))
            drawn = example_runs.draw_prediction(runs[isi], runs[isi].last_trial(), *column)
            rows += [{"isi": isi} | row for row in drawn]
            column[0].set_title(f"ISI {isi}")

    run, trial = runs[10], runs[10].last_trial()
    traces = run.traces_to_show(trial)
    title = f"Fig. 4.7. The {len(traces)} traces of largest |weight|, at ISI 10"
    example_runs.activity_figure(output, "features", title, 9, run, trial, traces)

    early = Run(run.task, run.seed, results["early"].select(seed=run.seed))
    for part, number, when, shown in (
        ("graph_early", 8, f"after {EARLY_TRIALS} trials", early),
        ("graph_final", 9, "at the end of the run", run),
    ):
        title = f"Fig. 4.{number}. Who traces whom {when}, at ISI 10 (D: a distractor)"
        with output.figure(part, title, (9, 7)) as (figure, rows):
            rows += example_runs.draw_graph(figure.subplots(), shown, _ROOT_COLOURS)


def _descent(results: Results, isi: int, method: str, when: str) -> Row:
    """Returns the share of traces that descend from the CS or the US, over all runs."""
    result = results["early"] if when == "early" else results[""].select(isi=isi, method=method)
    roots = [[f.sources[-1] for f in run.traces()] for run in Run.each(CONDITIONING[isi], result)]
    cs, us = (np.array([np.mean(np.isin(own, name)) for own in roots]) for name in ("CS", "US"))
    row: Row = {"isi": isi, "method": method, "when": when}
    for name, share in (("cs", cs), ("us", us), ("cs_or_us", cs + us)):
        row[name], row[f"{name}_se"], _ = result.summary(share)
    return row


def report(results: Results, output: Output) -> None:
    examples = results["examples"]
    _learning_curves(results, output)
    _typical_runs(results, output.noting(example_runs.example_note(examples)))
    finals = [_descent(results, isi, method, "final") for isi in CONDITIONING for method in METHODS]
    print("The share of traces that descend from the CS and from the US:")
    output.table("descent", [_descent(results, 10, "uniform", "early"), *finals])
    cases = {t.title: Run.each(t, examples.select(isi=t.isi)) for t in CONDITIONING.values()}
    last_trials.report(cases, output)


SWEEP = Sweep("trace_conditioning", __doc__, Size(seeds=3, trials=1500), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()

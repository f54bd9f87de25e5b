"""Figs. 4.5 to 4.9: learning curves on trace conditioning, and what the agent has learned."""

from typing import Any

import numpy as np

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import print_table
from sweeps import designed
from sweeps._common import example_runs, last_trials
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.thesis import CONDITIONING, FULL, Task, new_figure

ISIS = {
    isi: {"isi": isi, "max_traces": task.agent.max_traces} for isi, task in CONDITIONING.items()
}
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
    return {
        "": first.study(size, {"isi": ISIS, "method": METHODS}, keep_state=True),
        "early": first.study(size._replace(trials=EARLY_TRIALS), keep_state=True),
        "examples": first.study(size, {"isi": ISIS}, **example_runs.example_options(size)),
    } | {
        f"designed_{task.slug}": designed.tuned_study(task, size) for task in CONDITIONING.values()
    }


def _learning_curves(results: Results, output: Output) -> None:
    figure, curves, summary = new_figure(14, 7.5), list[Any](), list[Any]()
    panels = figure.subplots(2, 3, sharex="col", sharey="row")
    for column, task in zip(panels.T, CONDITIONING.values(), strict=True):
        methods = [results[""].select(isi=task.isi), results[f"designed_{task.slug}"]]
        for ax, median in zip(column, (False, True), strict=True):
            example_runs.draw_curves(ax, task, methods, median)
            ax.label_outer()
        column[0].set_title(f"ISI {task.isi}, {task.agent.max_traces} traces")
        curves += example_runs.curve_rows(task, methods)
        summary += example_runs.summary_rows(task, methods)
    plots.legend_beside(figure)
    output.figure("", figure, "Fig. 4.5. Learning curves on trace conditioning", curves)
    output.table("summary", summary)
    print_table(summary)


def _example(results: Results, task: Task) -> example_runs.Trial:
    examples = results["examples"].select(isi=task.isi)
    seed = example_runs.typical_seed(examples, results[""].select(isi=task.isi, method="uniform"))
    return example_runs.Trial.last(task, examples, seed)


def _predictions(results: Results, output: Output, caption: str) -> None:
    figure, rows = new_figure(13, 5), []
    panels = figure.subplots(2, 3, sharex="col", sharey="row", height_ratios=(2, 1))
    for (upper, lower), task in zip(panels.T, CONDITIONING.values(), strict=True):
        trial = _example(results, task)
        rows += [{"isi": task.isi, **row} for row in trial.draw_prediction(upper, lower)]
        upper.set_title(f"ISI {task.isi}")
    plots.legend_beside(figure)
    title = "Fig. 4.6. Prediction, return and TD error at the end of a run"
    output.figure("predictions", figure, title, rows, caption)


def _features(results: Results, output: Output, caption: str) -> None:
    task = CONDITIONING[10]
    trial = _example(results, task)
    features = example_runs.final_features(task.agent, trial.run)
    top = example_runs.top_traces(task, features, trial.steps_before_end())
    top.sort(key=lambda feature: int(np.argmax(trial.activity([feature]))))
    figure = new_figure(9, 6.5)
    rows = trial.draw_activity(figure.subplots(), top)
    plots.legend_beside(figure)
    title = f"Fig. 4.7. The {len(top)} traces of largest |weight|, at ISI 10"
    output.figure("features", figure, title, rows, f"{caption}\n{example_runs.ROW_SCALE}")

    early = example_runs.final_features(task.agent, results["early"].select(seed=trial.seed))
    for part, number, when, shown in (
        ("graph_early", 8, f"after {EARLY_TRIALS} trials", early),
        ("graph_final", 9, "at the end of the run", features),
    ):
        figure = new_figure(9, 7)
        names = task.problem.input_names
        plots.dependency_graph(shown, names, ax=figure.subplots(), colours=_ROOT_COLOURS)
        title = f"Fig. 4.{number}. Who traces whom {when}, at ISI 10 (D: a distractor)"
        output.figure(part, figure, title, example_runs.feature_rows(task, shown), caption)


def _descent(results: Results, output: Output) -> None:
    """Over all runs, the share of traces that descend from the CS or the US."""
    cases = {(10, "uniform", "early"): results["early"]} | {
        (isi, method, "final"): results[""].select(isi=isi, method=method)
        for isi in ISIS
        for method in METHODS
    }
    rows = []
    for (isi, method, when), result in cases.items():
        task, shares = CONDITIONING[isi], []
        for seed in result.axes["seed"]:
            features = example_runs.final_features(task.agent, result.select(seed=seed))
            described = jaxgt.describe(features, task.problem.input_names)
            roots = np.array([f.sources[-1] for f in described if f.kind == "trace"])
            shares.append([np.mean(roots == "CS"), np.mean(roots == "US")])
        from_cs, from_us = np.array(shares).T
        row: dict[str, Any] = {"isi": isi, "method": method, "when": when}
        for name, share in (("cs", from_cs), ("us", from_us), ("cs_or_us", from_cs + from_us)):
            summary = result.summary(share)
            row |= {name: float(summary.mean), f"{name}_se": float(summary.se)}
        rows.append(row)
    output.table("descent", rows)
    print("The share of traces that descend from the CS and from the US:")
    print_table(rows)


def report(results: Results, output: Output) -> None:
    caption = example_runs.example_caption(results["examples"], output)
    _learning_curves(results, output)
    _predictions(results, output, caption)
    _features(results, output, caption)
    _descent(results, output)
    examples = {
        task.title: (task, results["examples"].select(isi=isi))
        for isi, task in CONDITIONING.items()
    }
    last_trials.report(examples, output)


SWEEP = Sweep("trace_conditioning", __doc__, Size(seeds=3, trials=1500), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()

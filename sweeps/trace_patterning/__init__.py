"""Figs. 5.3 to 5.9: learning curves on trace patterning, and what the agent has learned."""

import numpy as np

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import print_table
from sweeps import designed
from sweeps._common import example_runs, last_trials
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.thesis import FULL, PATTERNING, new_figure
from sweeps.trace_patterning import discovery

BOTH, ALONE = "imprints and traces", "traces alone"
AGENTS = {BOTH: PATTERNING.agent, ALONE: jaxgt.Agent.thesis(17, 260)}
GRID = {"method": {label: {"agent": agent} for label, agent in AGENTS.items()}}


def studies(size: Size) -> Studies:
    probe = discovery.pattern_probe
    return {
        "": PATTERNING.study(size, GRID, probe=probe, keep_state=True),
        "examples": PATTERNING.study(size, GRID, probe=probe, **example_runs.example_options(size)),
        "designed": designed.tuned_study(PATTERNING, size),
    }


def _learning_curves(results: Results, output: Output) -> None:
    figure, methods = new_figure(12, 4.8), [results[""], results["designed"]]
    for ax, median in zip(figure.subplots(1, 2, sharey=True), (False, True), strict=True):
        example_runs.draw_curves(ax, PATTERNING, methods, median)
    plots.legend_beside(figure)
    title = "Fig. 5.3. Learning curves on trace patterning"
    output.figure("", figure, title, example_runs.curve_rows(PATTERNING, methods))
    summary = example_runs.summary_rows(PATTERNING, methods)
    output.table("summary", summary)
    print_table(summary)


def _trials(results: Results, method: str) -> dict[str, example_runs.Trial]:
    examples = results["examples"].select(method=method)
    seed = example_runs.typical_seed(examples, results[""].select(method=method))
    return {
        "present": example_runs.Trial.last(PATTERNING, examples, seed, rewarded=True),
        "absent": example_runs.Trial.last(PATTERNING, examples, seed, rewarded=False),
    }


def _predictions(results: Results, output: Output, caption: str) -> None:
    for part, number, method in (("predictions", 4, BOTH), ("predictions_traces_alone", 5, ALONE)):
        figure, rows = new_figure(10.5, 5), []
        panels = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=(2, 1))
        for column, (case, trial) in zip(panels.T, _trials(results, method).items(), strict=True):
            rows += [{"pattern": case, **row} for row in trial.draw_prediction(*column)]
            column[0].set_title(f"Pattern {case}")
        plots.legend_beside(figure)
        title = f"Fig. 5.{number}. Predictions at the end of a run, with {method}"
        output.figure(part, figure, title, rows, caption)


def _features(results: Results, output: Output, caption: str) -> None:
    trials = _trials(results, BOTH)
    present = trials["present"]
    features = example_runs.final_features(PATTERNING.agent, present.run)
    age = max(trial.steps_before_end() for trial in trials.values())
    top = example_runs.top_traces(PATTERNING, features, age)
    top.sort(key=lambda feature: int(np.argmax(present.activity([feature]))))
    pattern = enumerate(discovery.pattern_of(present.seed), start=1)
    signs = " ".join(f"{'+' if on else '−'}CS{number}" for number, on in pattern)
    caption += f"\nIts pattern is {signs} (+: on, −: off; D: a distractor)"
    for number, (case, trial) in enumerate(trials.items(), start=6):
        figure = new_figure(11, 6.5)
        rows = trial.draw_activity(figure.subplots(), top)
        plots.legend_beside(figure)
        title = (
            f"Fig. 5.{number}. The {len(top)} traces of largest |weight|, with the pattern {case}"
        )
        output.figure(
            f"features_{case}", figure, title, rows, f"{caption}\n{example_runs.ROW_SCALE}"
        )

    figure = new_figure(12, 10)
    ax = plots.dependency_graph(features, PATTERNING.problem.input_names, ax=figure.subplots())
    ax.set_yticks(
        ax.get_yticks(), [example_runs.short_name(t.get_text()) for t in ax.get_yticklabels()]
    )
    title = (
        "Fig. 5.8. Who traces whom at the end of a run (blue: of an input, orange: of an imprint)"
    )
    output.figure("graph", figure, title, example_runs.feature_rows(PATTERNING, features), caption)


def report(results: Results, output: Output) -> None:
    caption = example_runs.example_caption(results["examples"], output)
    _learning_curves(results, output)
    _predictions(results, output, caption)
    _features(results, output, caption)
    discovery.report(results[""].select(method=BOTH), results[""].select(method=ALONE), output)
    examples = {
        label: (PATTERNING._replace(agent=agent), results["examples"].select(method=label))
        for label, agent in AGENTS.items()
    }
    last_trials.report(examples, output)


SWEEP = Sweep(
    "trace_patterning",
    __doc__,
    Size(seeds=4, trials=3000),
    FULL._replace(seeds=60),
    studies,
    report,
)

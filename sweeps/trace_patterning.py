"""Figs. 5.3 to 5.9: learning curves on trace patterning, and what the agent has learned."""

import numpy as np

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import print_table
from sweeps import _discovery, _last_trials, _runs, designed
from sweeps._command import Results, Size, Studies, Sweep
from sweeps._output import Output
from sweeps._thesis import FULL, PATTERNING, new_figure

BOTH, ALONE = "imprints and traces", "traces alone"
AGENTS = {BOTH: PATTERNING.agent, ALONE: jaxgt.Agent.thesis(17, 260)}
GRID = {"method": {label: {"agent": agent} for label, agent in AGENTS.items()}}


def studies(size: Size) -> Studies:
    probe = _discovery.pattern_probe
    return {
        "": PATTERNING.study(size, GRID, probe=probe, keep_state=True),
        "examples": PATTERNING.study(size, GRID, probe=probe, **_runs.example_options(size)),
        "designed": designed.tuned_study(PATTERNING, size),
    }


def _learning_curves(results: Results, output: Output) -> None:
    figure, methods = new_figure(12, 4.8), [results[""], results["designed"]]
    for ax, median in zip(figure.subplots(1, 2, sharey=True), (False, True), strict=True):
        _runs.draw_curves(ax, PATTERNING, methods, median)
    plots.legend_beside(figure)
    title = "Fig. 5.3. Learning curves on trace patterning"
    output.figure("", figure, title, _runs.curve_rows(PATTERNING, methods))
    summary = _runs.summary_rows(PATTERNING, methods)
    output.table("summary", summary)
    print_table(summary)


def _trials(results: Results, method: str) -> dict[str, _runs.Trial]:
    examples = results["examples"].select(method=method)
    seed = _runs.typical_seed(examples, results[""].select(method=method))
    return {
        "present": _runs.Trial.last(PATTERNING, examples, seed, rewarded=True),
        "absent": _runs.Trial.last(PATTERNING, examples, seed, rewarded=False),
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
    features = _runs.final_features(PATTERNING.agent, present.run)
    age = max(trial.steps_before_end() for trial in trials.values())
    top = _runs.top_traces(PATTERNING, features, age)
    top.sort(key=lambda feature: int(np.argmax(present.activity([feature]))))
    pattern = enumerate(_discovery.pattern_of(present.seed), start=1)
    signs = " ".join(f"{'+' if on else '−'}CS{number}" for number, on in pattern)
    caption += f"\nIts pattern is {signs} (+: on, −: off; D: a distractor)"
    for number, (case, trial) in enumerate(trials.items(), start=6):
        figure = new_figure(11, 6.5)
        rows = trial.draw_activity(figure.subplots(), top)
        plots.legend_beside(figure)
        title = (
            f"Fig. 5.{number}. The {len(top)} traces of largest |weight|, with the pattern {case}"
        )
        output.figure(f"features_{case}", figure, title, rows, f"{caption}\n{_runs.ROW_SCALE}")

    figure = new_figure(12, 10)
    ax = plots.dependency_graph(features, PATTERNING.problem.input_names, ax=figure.subplots())
    ax.set_yticks(ax.get_yticks(), [_runs.short_name(t.get_text()) for t in ax.get_yticklabels()])
    title = (
        "Fig. 5.8. Who traces whom at the end of a run (blue: of an input, orange: of an imprint)"
    )
    output.figure("graph", figure, title, _runs.feature_rows(PATTERNING, features), caption)


def report(results: Results, output: Output) -> None:
    caption = _runs.example_caption(results["examples"], output)
    _learning_curves(results, output)
    _predictions(results, output, caption)
    _features(results, output, caption)
    _discovery.report(results[""].select(method=BOTH), results[""].select(method=ALONE), output)
    examples = {
        label: (PATTERNING._replace(agent=agent), results["examples"].select(method=label))
        for label, agent in AGENTS.items()
    }
    _last_trials.report(examples, output)


SWEEP = Sweep(
    "trace_patterning",
    __doc__,
    Size(seeds=4, trials=3000),
    FULL._replace(seeds=60),
    studies,
    report,
)

if __name__ == "__main__":
    SWEEP.main()

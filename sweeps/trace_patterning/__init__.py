"""Figs. 5.3 to 5.9: learning curves on trace patterning, and what the agent has learned."""

import jaxgt
from sweeps import designed
from sweeps._common import example_runs, last_trials
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.example_runs import Run
from sweeps._common.output import Output
from sweeps._common.tasks import FULL, PATTERNING
from sweeps.trace_patterning import discovery

BOTH, ALONE = "imprints and traces", "traces alone"
METHODS = {BOTH: PATTERNING, ALONE: PATTERNING._replace(max_traces=260, max_imprints=0)}


def studies(size: Size) -> Studies:
    agents = {method: {"agent": task.sized(jaxgt.Agent.thesis)} for method, task in METHODS.items()}
    grid, probe = {"method": agents}, discovery.pattern_probe
    return {
        "": PATTERNING.study(size, grid, probe=probe, keep_state=True),
        "examples": example_runs.example_study(PATTERNING, size, grid, probe=probe),
        "designed": designed.tuned_study(PATTERNING, size),
    }


def _shown_trials(run: Run) -> dict[str, slice]:
    return {"present": run.last_trial(rewarded=True), "absent": run.last_trial(rewarded=False)}


def _predictions(run: Run, output: Output, part: str, title: str) -> None:
    with output.figure(part, title, (10.5, 5)) as (figure, rows):
        panels = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=(2, 1))
        for column, (case, trial) in zip(panels.T, _shown_trials(run).items(), strict=True):
            drawn = example_runs.draw_prediction(run, trial, *column)
            rows += [{"pattern": case} | row for row in drawn]
            column[0].set_title(f"Pattern {case}")


def _features(run: Run, output: Output) -> None:
    trials, pattern = _shown_trials(run), enumerate(discovery.pattern_of(run.seed), start=1)
    traces = run.traces_to_show(*trials.values())
    signs = " ".join(f"{'+' if on else '−'}CS{number}" for number, on in pattern)
    output = output.noting(f"\nIts pattern is {signs} (+: on, −: off; D: a distractor)")
    for n, (case, trial) in enumerate(trials.items(), start=6):
        title = f"Fig. 5.{n}. The {len(traces)} traces of largest |weight|, with the pattern {case}"
        example_runs.activity_figure(output, f"features_{case}", title, 11, run, trial, traces)
    title = (
        "Fig. 5.8. Who traces whom at the end of a run (blue: of an input, orange: of an imprint)"
    )
    with output.figure("graph", title, (12, 10)) as (figure, rows):
        rows += example_runs.draw_graph(figure.subplots(), run)


def report(results: Results, output: Output) -> None:
    title, methods = (
        "Fig. 5.3. Learning curves on trace patterning",
        [results[""], results["designed"]],
    )
    with output.figure("", title, (12, 4.8)) as (figure, rows):
        rows += example_runs.draw_curves(figure.subplots(1, 2, sharey=True), PATTERNING, methods)
    output.table("summary", example_runs.summary_rows(PATTERNING, methods))

    runs, examples = ({m: results[p].select(method=m) for m in METHODS} for p in ("", "examples"))
    noted, typical = output.noting(example_runs.example_note(results["examples"])), {}
    for part, number, method in (("predictions", 4, BOTH), ("predictions_traces_alone", 5, ALONE)):
        typical[method] = Run.typical(METHODS[method], examples[method], runs[method])
        title = f"Fig. 5.{number}. Predictions at the end of a run, with {method}"
        _predictions(typical[method], noted, part, title)
    _features(typical[BOTH], noted)
    discovery.report(runs[BOTH], runs[ALONE], output)
    last_trials.report({m: Run.each(METHODS[m], examples[m]) for m in METHODS}, output)


SWEEP = Sweep("trace_patterning", __doc__, Size(4, 3000), FULL._replace(seeds=60), studies, report)

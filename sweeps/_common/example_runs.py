"""The figures and tables that trace conditioning and trace patterning share."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

import jaxgt
from jaxgt import plots
from jaxgt.plots.curves import error_curve
from jaxgt.plots.recordings import realised_returns
from jaxgt.plots.style import styled_axes
from sweeps._common.command import Size
from sweeps._common.figures import STYLES
from sweeps._common.output import Output, Row, rows_of
from sweeps._common.tasks import Task

Traces = list[jaxgt.FeatureDescription]
_TOP_TRACES = 15
_EXAMPLE_SEEDS = 15
_RECORDED_STEPS = 2000
_LOOK_AHEAD = 150  # steps kept after a trial, so that its return is known
_LEAD_IN = 5
_CURVE_COLUMNS = "steps", "rmsre", "rmsre_se", "rmsre_median"


def draw_curves(panels: Iterable[Axes], task: Task, results: list[jaxgt.Result]) -> list[Row]:
    """Draws each method's mean learning curve on one panel and its median on the other."""
    for ax, median in zip(panels, (False, True), strict=True):
        for result in results:
            plots.learning_curves(result, ax=ax, median=median, styles=STYLES)
        for line in ax.lines:  # panels share a legend, so it must say where runs diverged
            line.set_label(str(line.get_label()).replace("diverged", f"diverged at ISI {task.isi}"))
        plots.ideal_line(task.ideal().rmsre, ax=ax)
    return [
        {"isi": task.isi, "method": method} | dict(zip(_CURVE_COLUMNS, point, strict=True))
        for result in results
        for method in result.axes["method"]
        for point in zip(*error_curve(result.select(method=method)), strict=True)
    ]


def summary_rows(task: Task, results: list[jaxgt.Result]) -> list[Row]:
    ideal = {"ideal_rmsre": task.ideal().rmsre}
    tables = (result.table("msre", "final_rmsre") for result in results)
    return [{"isi": task.isi} | row | ideal for table in tables for row in table]


def example_study(task: Task, size: Size, grid: Mapping[str, Any], **options: Any) -> jaxgt.Study:
    """Returns a study of the first few seeds again, with their last steps recorded."""
    few = size._replace(seeds=min(size.seeds, _EXAMPLE_SEEDS))
    return task.study(few, grid, record=slice(-_RECORDED_STEPS, None), keep_state=True, **options)


def example_note(examples: jaxgt.Result) -> str:
    return f". Shown: of the first {examples.shape[-1]} runs, the nearest to the median error"


@dataclasses.dataclass(frozen=True)
class Run:
    """One run of the thesis's agent, with its last state and perhaps a recording."""

    task: Task
    seed: int
    result: jaxgt.Result

    @classmethod
    def each(cls, task: Task, result: jaxgt.Result) -> list["Run"]:
        return [cls(task, int(seed), result.select(seed=seed)) for seed in result.axes["seed"]]

    @classmethod
    def typical(cls, task: Task, examples: jaxgt.Result, runs: jaxgt.Result) -> "Run":
        """Returns the example nearest the median final error of all runs: none is picked by eye."""
        if examples["diverged"].all():
            raise jaxgt.JaxgtError("every example run diverged; ask for more seeds")
        distances = np.abs(examples["final_rmsre"] - np.nanmedian(runs["final_rmsre"]))
        return cls.each(task, examples)[np.nanargmin(distances)]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.result[f"recorded_{name}"]

    def features(self) -> jaxgt.Features:
        agent = self.task.sized(jaxgt.Agent.thesis)
        like = jax.eval_shape(agent.init, agent.params(), jax.random.key(0))
        return agent.inspect(agent.params(), self.result.state(like))

    def traces(self) -> Traces:
        """Returns the traces that the run ended with, largest |weight| first."""
        described = jaxgt.describe(self.features(), self.task.problem.input_names)
        return [feature for feature in described if feature.kind == "trace"]

    def top_traces(self, since: int = 0) -> Traces:
        """Returns those of largest |weight| that were already there at this recorded step."""
        age = len(self["cumulant"]) - since
        return [trace for trace in self.traces() if trace.age >= age][:_TOP_TRACES]

    def trial_starts(self, rewarded: bool) -> NDArray[np.intp]:
        """Returns the steps at which the recording's whole trials, with or without a US, begin."""
        observations, isi = self["observation"], self.task.isi
        is_patterning = isinstance(self.task.problem, jaxgt.TracePatterning)
        cue = observations[:, 1:] if is_patterning else observations[:, 1:2]
        onsets = np.flatnonzero(np.diff(cue.any(axis=1).astype(int)) > 0) + 1
        usable = onsets[(onsets >= _LEAD_IN) & (onsets < len(cue) - isi - _LOOK_AHEAD)]
        return np.extract(observations[usable + isi, 0] == rewarded, usable)

    def last_trial(self, rewarded: bool = True) -> slice:
        """Returns the steps to show of the last whole trial with a US, or without one."""
        if not len(starts := self.trial_starts(rewarded)):
            raise jaxgt.JaxgtError(
                "the runs are too short to show a whole trial; pass more --trials"
            )
        return slice(starts[-1] - _LEAD_IN, starts[-1] + 2 * self.task.isi + 15)

    def traces_to_show(self, *trials: slice) -> Traces:
        """Returns the top traces in the order of their peaks in the first of these trials."""
        top = self.top_traces(since=min(trial.start for trial in trials))
        return sorted(top, key=lambda trace: np.argmax(self["features"][trials[0], trace.row]))


def _mark_stimuli(run: Run, trial: slice, *panels: Axes) -> None:
    us = np.flatnonzero(run["cumulant"][trial]) - _LEAD_IN
    for ax in panels:
        ax.axvspan(-0.5, 3.5, color="#F0E442", alpha=0.35, lw=0, zorder=0, label="CS on")
        if len(us):
            ax.axvspan(us[0] - 0.5, us[-1] + 0.5, color="0.85", lw=0, zorder=0, label="US on")
    panels[-1].set_xlabel("Steps from the CS's onset")


def draw_prediction(run: Run, trial: slice, upper: Axes, lower: Axes) -> list[Row]:
    """Draws a trial's prediction and return above, and its TD error below."""
    prediction, cumulant, td_error = run["prediction"], run["cumulant"], run["td_error"][trial]
    discount, steps = 1 - 1 / run.task.isi, np.arange(len(td_error)) - _LEAD_IN
    plots.predictions(prediction, cumulant, discount, ax=upper, shown=trial, first_step=-_LEAD_IN)
    upper.set_xlabel("")
    styled_axes(lower).axhline(0, color="0.8", linewidth=0.8)
    lower.plot(steps, td_error, color="black", linewidth=1, label="TD error")
    lower.set_ylabel("TD error")
    _mark_stimuli(run, trial, upper, lower)
    returns = realised_returns(cumulant, discount, prediction[-1])
    columns = {"prediction": prediction[trial], "return": returns[trial], "td_error": td_error}
    return rows_of({"step": steps} | columns)


def activity_figure(
    output: Output, part: str, title: str, width: float, run: Run, trial: slice, traces: Traces
) -> None:
    """Writes a figure of some traces' activity through a trial, one above another."""
    if not traces:
        raise jaxgt.JaxgtError("no trace is old enough to show; pass more --trials")
    names = [
        f"{f.name} ← {_short_name(f.sources[-1])}, depth {len(f.sources)} (w {f.weight:+.2f})"
        for f in traces
    ]
    activity = run["features"][trial, [f.row for f in traces]]
    # One trial's own peak would blow up what little is left from earlier trials.
    peaks = np.array([run["features"][-f.age :, f.row].max() for f in traces])
    output = output.noting(
        f"\nEach row is scaled to its peak over the last {_RECORDED_STEPS:,} steps"
    )
    with output.figure(part, title, (width, 6.5)) as (figure, rows):
        ax = figure.subplots()
        plots.feature_activity(activity, names, ax=ax, first_step=-_LEAD_IN, peaks=peaks)
        _mark_stimuli(run, trial, ax)
        columns = {f.name: values for f, values in zip(traces, activity.T, strict=True)}
        rows += rows_of({"step": np.arange(len(activity)) - _LEAD_IN} | columns)


def draw_graph(ax: Axes, run: Run, colours: Mapping[str, str] | None = None) -> list[Row]:
    """Draws who traces whom at the end of a run, and returns a row for each feature."""
    features, names = run.features(), run.task.problem.input_names
    plots.dependency_graph(features, names, ax=ax, colours=colours)
    ax.set_yticks(ax.get_yticks(), [_short_name(tick.get_text()) for tick in ax.get_yticklabels()])
    columns = "row", "kind", "name", "sources", "root", "decay", "weight", "step_size", "age"
    rows = (
        f._asdict() | {"sources": " < ".join(f.sources)} for f in jaxgt.describe(features, names)
    )
    return [{name: row[name] for name in columns} for row in rows]


def _short_name(name: str) -> str:
    """Returns an imprint's pattern in the form +CS1 −CS2, and any other name as it is."""
    if " & " not in name:
        return name
    parts = name.split(" & ")
    return " ".join(f"−{part[4:]}" if part.startswith("not ") else f"+{part}" for part in parts)

"""Figures and tables that the two learning studies share."""

from typing import Any, NamedTuple

import jax
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import Rows
from jaxgt.plots.curves import error_curve
from jaxgt.plots.recordings import realised_returns
from sweeps._common.command import Size
from sweeps._common.output import Output
from sweeps._common.thesis import STYLES, Task

Array = NDArray[Any]
TOP_TRACES = 15
_EXAMPLE_SEEDS = 15
_RECORDED_STEPS = 2000
_LOOK_AHEAD = 150  # steps kept after a trial, so that its return is known
_LEAD_IN = 5
ROW_SCALE = f"Each row is scaled to its peak over the last {_RECORDED_STEPS:,} steps"


def draw_curves(ax: Axes, task: Task, results: list[jaxgt.Result], median: bool) -> None:
    for result in results:
        plots.learning_curves(result, ax=ax, median=median, styles=STYLES)
    for line in ax.lines:  # panels share a legend, so it must say where runs diverged
        line.set_label(str(line.get_label()).replace("diverged", f"diverged at ISI {task.isi}"))
    plots.ideal_line(task.ideal().rmsre, ax=ax)


def curve_rows(task: Task, results: list[jaxgt.Result]) -> Rows:
    columns = ("steps", "rmsre", "rmsre_se", "rmsre_median")
    return [
        {"isi": task.isi, "method": method} | dict(zip(columns, point, strict=True))
        for result in results
        for method in result.axes["method"]
        for point in zip(*error_curve(result.select(method=method)), strict=True)
    ]


def summary_rows(task: Task, results: list[jaxgt.Result]) -> Rows:
    ideal = {"ideal_rmsre": task.ideal().rmsre}
    tables = (result.table("msre", "final_rmsre") for result in results)
    return [{"isi": task.isi} | row | ideal for table in tables for row in table]


def final_features(agent: jaxgt.ThesisAgent, run: jaxgt.Result) -> jaxgt.Features:
    params = agent.params()
    return agent.inspect(params, run.state(jax.eval_shape(agent.init, params, jax.random.key(0))))


def feature_rows(task: Task, features: jaxgt.Features) -> Rows:
    described = jaxgt.describe(features, task.problem.input_names)
    columns = "row", "kind", "name", "sources", "root", "decay", "weight", "step_size", "age"
    rows = (f._asdict() | {"sources": " < ".join(f.sources)} for f in described)
    return [{name: row[name] for name in columns} for row in rows]


def example_options(size: Size) -> dict[str, Any]:
    """A few of the study's runs again, with their last steps recorded."""
    seeds = min(size.seeds, _EXAMPLE_SEEDS)
    return {"seeds": seeds, "record": slice(-_RECORDED_STEPS, None), "keep_state": True}


def typical_seed(examples: jaxgt.Result, runs: jaxgt.Result) -> int:
    """The example nearest the median final error of all runs, so that none is picked by eye."""
    if examples["diverged"].all():
        raise jaxgt.JaxgtError("every example run diverged; ask for more seeds")
    distances = np.abs(examples["final_rmsre"] - np.nanmedian(runs["final_rmsre"]))
    return int(examples.axes["seed"][np.nanargmin(distances)])


def trial_starts(task: Task, run: jaxgt.Result, rewarded: bool) -> Array:
    """Where a recording's whole trials, with or without a US, begin."""
    observations = run["recorded_observation"]
    cue = observations[:, 1:] if task.is_patterning else observations[:, 1:2]
    onsets = np.flatnonzero(np.diff(cue.any(axis=1).astype(int)) > 0) + 1
    usable = onsets[(onsets >= _LEAD_IN) & (onsets < len(cue) - task.isi - _LOOK_AHEAD)]
    return np.extract(observations[usable + task.isi, 0] == rewarded, usable)


class Trial(NamedTuple):
    """One recorded trial of a run."""

    task: Task
    seed: int
    run: jaxgt.Result
    shown: slice

    @classmethod
    def last(cls, task: Task, examples: jaxgt.Result, seed: int, rewarded: bool = True) -> "Trial":
        """A run's last whole trial with a US, or without one."""
        run = examples.select(seed=seed)
        matching = trial_starts(task, run, rewarded)
        if not len(matching):
            raise jaxgt.JaxgtError(
                "the runs are too short to show a whole trial; pass more --trials"
            )
        return cls(
            task, seed, run, slice(matching[-1] - _LEAD_IN, matching[-1] + 2 * task.isi + 15)
        )

    @property
    def steps(self) -> range:
        return range(-_LEAD_IN, self.shown.stop - self.shown.start - _LEAD_IN)

    def draw_prediction(self, upper: Axes, lower: Axes) -> Rows:
        """The prediction and return above, and the TD error below."""
        prediction, cumulant = self.run["recorded_prediction"], self.run["recorded_cumulant"]
        discount, td_error = 1 - 1 / self.task.isi, self.run["recorded_td_error"][self.shown]
        plots.predictions(
            prediction, cumulant, discount, ax=upper, shown=self.shown, first_step=-_LEAD_IN
        )
        lower.axhline(0, color="0.8", linewidth=0.8)
        lower.plot(self.steps, td_error, color="black", linewidth=1, label="TD error")
        lower.set_ylabel("TD error")
        lower.spines[["top", "right"]].set_visible(False)
        upper.set_xlabel("")
        self.mark_stimuli(upper, lower)
        returns = realised_returns(cumulant, discount, prediction[-1])[self.shown]
        columns = ("step", "prediction", "return", "td_error")
        points = zip(self.steps, prediction[self.shown], returns, td_error, strict=True)
        return [dict(zip(columns, point, strict=True)) for point in points]

    def mark_stimuli(self, *panels: Axes) -> None:
        us = np.flatnonzero(self.run["recorded_cumulant"][self.shown]) - _LEAD_IN
        for ax in panels:
            ax.axvspan(-0.5, 3.5, color="#F0E442", alpha=0.35, lw=0, zorder=0, label="CS on")
            if len(us):
                ax.axvspan(us[0] - 0.5, us[-1] + 0.5, color="0.85", lw=0, zorder=0, label="US on")
        panels[-1].set_xlabel("Steps from the CS's onset")

    def activity(self, features: list[jaxgt.FeatureDescription]) -> Array:
        return self.run["recorded_features"][self.shown][:, [f.row for f in features]]

    def steps_before_end(self) -> int:
        return int(len(self.run["recorded_cumulant"]) - self.shown.start)

    def draw_activity(self, ax: Axes, features: list[jaxgt.FeatureDescription]) -> Rows:
        if not features:
            raise jaxgt.JaxgtError("no trace is old enough to show; pass more --trials")
        names = [
            f"{f.name} ← {short_name(f.sources[-1])}, depth {len(f.sources)} (w {f.weight:+.2f})"
            for f in features
        ]
        activity, recorded = self.activity(features), self.run["recorded_features"]
        # One trial's own peak would blow up what little is left from earlier trials.
        peaks = np.array([recorded[-f.age :, f.row].max() for f in features])
        plots.feature_activity(activity, names, ax=ax, first_step=-_LEAD_IN, peaks=peaks)
        self.mark_stimuli(ax)
        return [
            {"step": step} | {f.name: value for f, value in zip(features, values, strict=True)}
            for step, values in zip(self.steps, activity, strict=True)
        ]


def short_name(name: str) -> str:
    """An imprint's pattern, as +CS1 −CS2."""
    if " & " not in name:
        return name
    parts = name.split(" & ")
    return " ".join(f"−{part[4:]}" if part.startswith("not ") else f"+{part}" for part in parts)


def top_traces(
    task: Task, features: jaxgt.Features, older_than: int
) -> list[jaxgt.FeatureDescription]:
    """The traces of largest |weight|, of those that were already there in the trials shown."""
    described = jaxgt.describe(features, task.problem.input_names)
    return [f for f in described if f.kind == "trace" and f.age >= older_than][:TOP_TRACES]


def example_caption(examples: jaxgt.Result, output: Output) -> str:
    count = len(examples.axes["seed"])
    return f"{output.caption}. Shown: of the first {count} runs, the nearest to the median error"

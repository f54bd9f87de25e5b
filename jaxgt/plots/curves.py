"""Plots of a result over time, and against a setting."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError, check_count, check_names
from jaxgt.plots.style import line_style, plain_log_ticks, styled_axes
from jaxgt.study import statistics
from jaxgt.study.columns import one_for_each_run
from jaxgt.study.result import Floats, Result

Styles = Mapping[Any, Mapping[str, Any]]
_MARKERS = "osD^vPX*"
_WIDE_RANGE = 100
_AXIS_LABELS = {"msre": "MSRE over the run", "final_rmsre": "Final RMSRE"}


class Curve(NamedTuple):
    steps: Floats
    mean: Floats
    se: Floats
    median: Floats


class _Statistic(NamedTuple):
    """What a plot shows of the seeds."""

    median: bool
    interval: str | None

    def __str__(self) -> str:
        if self.interval:
            return f"{self.interval.replace('iqm', 'IQM')}, 95% interval"
        return "median" if self.median else "mean ± s.e."

    def of(self, result: Result, values: Floats, skip_nan: bool = False) -> statistics.Interval:
        seeds = statistics.by_seed(values, result["diverged"], "seed" in result.axes, skip_nan)
        if self.interval:
            return statistics.interval(*seeds, self.interval, 0.95)
        mean, se, median = statistics.summary(*seeds)
        if self.median:
            return statistics.Interval(median, median, median)
        return statistics.Interval(mean, mean - se, mean + se)


def _lines(
    result: Result, ax: Axes, but: str | None, styles: Styles | None
) -> Iterator[tuple[Result, dict[str, Any]]]:
    """Yields a part of the result, and its style, for each combination of the other axes."""
    axes = [axis for axis in result.axes if axis not in (but, "seed")]
    for labels in itertools.product(*(result.axes[axis] for axis in axes)):
        named = dict(zip(axes, labels, strict=True))
        text = ", ".join(v if isinstance(v, str) else f"{k} = {v}" for k, v in named.items())
        given = (styles or {}).get(labels[0] if len(labels) == 1 else labels, {})
        own = {"label": text} | normalize_kwargs(dict(given), Line2D)
        usual = {} if "color" in own else line_style(ax, own["label"])
        yield result.select(**named), usual | own


def pool_bins(result: Result, values: Floats, points: int) -> tuple[Floats, Floats]:
    """Averages one setting's bins into at most `points`, and returns their ends and values.

    Bins that have no value are left out.
    """
    ends = result["bin_ends"].reshape(-1, result["bin_ends"].shape[-1])[0]
    ends = ends[ends > 0]
    values, starts = values[..., : len(ends)], np.arange(0, len(ends), -(-len(ends) // points))
    weights = np.diff(ends, prepend=0) * ~np.isnan(values)
    sums = np.add.reduceat(np.where(weights, values, 0) * weights, starts, axis=-1)
    with np.errstate(invalid="ignore"):
        means = sums / np.add.reduceat(weights, starts, axis=-1)
    return ends[np.append(starts[1:], len(ends)) - 1], means


def error_curve(result: Result, points: int = 100) -> Curve:
    """Returns one setting's RMSRE over time. Each run's root is taken before their mean."""
    steps, msre = pool_bins(result, result["binned_msre"], points)
    return Curve(steps, *result.summary(np.sqrt(msre)))


def draw_band(ax: Axes, curve: Curve, **style: Any) -> None:
    _draw_band(ax, curve.steps, curve.mean, curve.mean - curve.se, curve.mean + curve.se, **style)


def _draw_band(ax: Axes, x: Floats, y: Floats, low: Floats, high: Floats, **style: Any) -> None:
    (line,) = ax.plot(x, y, **style)
    ax.fill_between(x, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    ax.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    ax.set_xlabel("Steps")


def _curve(result: Result, name: str | NDArray[Any] | None) -> tuple[NDArray[Any], str]:
    """Returns the values that `learning_curves` is asked for, and what to call them."""
    curves = result.curves
    if name is None and "binned_msre" not in curves and len(curves) != 1:
        raise JaxgtError(f"this result's curves are {curves}; pass the name of one")
    if name is None:
        name = "binned_msre" if "binned_msre" in curves else curves[0]
    if isinstance(name, str):
        name = f"binned_{name}" if f"binned_{name}" in curves else name
        check_names([name], curves, "curve")
        values, title = result[name], name.removeprefix("binned_").replace("msre", "MSRE")
    else:
        values, title = np.asarray(name), "Value"
    if values.ndim > len(result.shape) + 1 and isinstance(name, str):
        what = "predictions" if name == "binned_msre" else "numbers in a bin"
        raise JaxgtError(f"this result has several {what}; pass one, as result[{name!r}][..., 0]")
    if values.shape != result["bin_ends"].shape:
        raise JaxgtError(f"got shape {values.shape}; pass a curve of {result['bin_ends'].shape}")
    return values, title


def learning_curves(
    result: Result,
    name: str | NDArray[Any] | None = None,
    *,
    ax: Axes | None = None,
    median: bool = False,
    interval: str | None = None,
    points: int = 100,
    styles: Styles | None = None,
) -> Axes:
    """Plots a curve over time: each setting's mean, with a band of one standard error.

    Runs that diverged are left out, and counted in the line's label.

    Args:
        result: a study's result, or a part or `difference` of one.
        name: a job's output or a probe's, or an array of yours with a last axis over the bins. By
            default it is a prediction study's RMSRE, or else the result's only curve.
        ax: the axes to draw on.
        median: draw the median over runs, without a band.
        interval: "mean", "median" or "iqm", to draw that with its 95% bootstrap interval.
        points: neighbouring bins are pooled into at most so many, weighted by their steps.
        styles: matplotlib line properties for each label, or each tuple of labels.

    >>> import jaxgt
    >>> from jaxgt import plots
    >>> result = jaxgt.prediction_study(
    ...     jaxgt.Agent.thesis(12), jaxgt.TraceConditioning(), {"step_size": [0.01, 5]},
    ...     seeds=2, trials=50,
    ... ).run(progress=False)
    >>> plots.learning_curves(result).get_legend_handles_labels()[1]
    ['step_size = 0.01', 'step_size = 5 (2 of 2 diverged)']
    """
    check_count("points", points, 1)
    values, title = _curve(result, name)
    is_rmsre = name is None and title == "MSRE" and not result.is_difference
    diverged = result["diverged"]
    if title in result.totals:  # a run that blew up must not leave the mean unnoticed
        diverged = diverged | (~np.isfinite(result[title]) & ~np.isnan(values).all(axis=-1))
    arrays = {"curve": values, "diverged": diverged, "bin_ends": result["bin_ends"]}
    ax, statistic = styled_axes(ax), _Statistic(median, interval)
    for part, style in _lines(dataclasses.replace(result, _arrays=arrays), ax, None, styles):
        steps, pooled = pool_bins(part, part["curve"], points)
        band = statistic.of(part, np.sqrt(pooled) if is_rmsre else pooled, skip_nan=True)
        if (diverged := part["diverged"]).any():
            style["label"] += f" ({diverged.sum()} of {diverged.size} diverged)"
        has_value = ~np.isnan(band.estimate)
        style = {"marker": "o"} | style if has_value.sum() == 1 else style
        _draw_band(ax, steps[has_value], *(each[has_value] for each in band), **style)
    _finish_y_axis(ax, result, "RMSRE" if is_rmsre else title, statistic, log=is_rmsre)
    return ax


def sensitivity(
    result: Result,
    x: str,
    name: str | NDArray[Any] = "msre",
    *,
    ax: Axes | None = None,
    median: bool = False,
    interval: str | None = None,
    log_x: bool = False,
    styles: Styles | None = None,
) -> Axes:
    """Plots a total against a setting, with standard errors, and a line for each other setting.

    Above the plot, "×n" in a line's colour counts the runs that diverged, which the point leaves
    out. Such a point is hollow, or missing if no run is left.

    Args:
        result: a study's result, or a part or `difference` of one.
        x: an axis. For a random search it may be a name from the list of settings, and then the
            points are not joined.
        name: a total, such as "final_rmsre" or a job's output, or an array of yours with a number
            for each run. A run where it is not finite counts as diverged.
        ax, median, interval, styles: as for `learning_curves`.
        log_x: whether `x` has a log scale.

    >>> import jaxgt
    >>> from jaxgt import plots
    >>> result = jaxgt.prediction_study(
    ...     jaxgt.Agent.thesis(12), jaxgt.TraceConditioning(), {"step_size": [0.01, 5]},
    ...     seeds=2, trials=50,
    ... ).run(progress=False)
    >>> [text.get_text() for text in plots.sensitivity(result, "step_size", log_x=True).texts]
    ['×2']
    """
    listed = {n: (axis, own[n]) for axis, own in result.listed.items() for n in own}
    known = {axis: (axis, own) for axis, own in result.axes.items() if axis != "seed"}
    check_names([x], [*known, *listed], "axis")
    total = one_for_each_run(result, name)
    title = name if isinstance(name, str) else "Value"
    arrays = {"total": total, "diverged": result["diverged"] | ~np.isfinite(total)}
    result = dataclasses.replace(result, _arrays=arrays)
    axis, labels = listed[x] if x in listed else known[x]
    named = any(isinstance(label, str | bool | None) for label in labels)
    ticks = list(dict.fromkeys(labels))
    places = np.array([*map(ticks.index, labels)] if named else labels, np.float64)
    if log_x and places.min() <= 0:
        raise JaxgtError(f"axis {x!r} is {labels}, which a log scale cannot show; drop log_x")
    ax, order = styled_axes(ax), np.argsort(places)
    rows_of_marks, statistic = 0, _Statistic(median, interval)
    for index, (part, style) in enumerate(_lines(result, ax, axis, styles)):
        values, low, high = statistic.of(part, part["total"])
        reach = np.nan_to_num([values - low, high - values]).clip(0)[:, order]
        style = {"marker": _MARKERS[index % len(_MARKERS)], "markersize": 5, **style}
        style |= {"linestyle": ""} if x in listed else {}
        bars = None if median and not interval else reach
        ax.errorbar(places[order], values[order], bars, capsize=3, **style)
        counts = part["diverged"].reshape(len(labels), -1).sum(axis=1)
        if counts.any():
            style |= {"linestyle": "", "markerfacecolor": "white", "label": None}
            ax.plot(places[counts > 0], values[counts > 0], zorder=3, **style)
            _mark_divergence(ax, places, counts, style["color"], rows_of_marks)
            rows_of_marks += 1
    if rows_of_marks:
        note = "×n: n runs diverged,\nand are left out"
        ax.plot([], [], "o", color="black", markerfacecolor="white", label=note)
    if log_x:
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    if named:
        ax.set_xticks(range(len(ticks)), list(map(str, ticks)))
    elif x not in listed:
        ax.set_xticks(places, [f"{place:g}" for place in places])
    ax.set_xlabel(x)
    _finish_y_axis(ax, result, _AXIS_LABELS.get(title, title), statistic, log=title in _AXIS_LABELS)
    return ax


def _mark_divergence(ax: Axes, places: Floats, counts: Floats, color: str, row: int) -> None:
    ax.update_datalim([(place, 1) for place in places], updatey=False)
    for place, count in zip(places[counts > 0], counts[counts > 0], strict=True):
        ax.annotate(
            f"×{count}",
            (place, 1),
            (0, 3 + 10 * row),
            xycoords=ax.get_xaxis_transform(),
            textcoords="offset points",
            annotation_clip=False,
            color=color,
            ha="center",
            size="small",
            weight="bold",
        )


def ideal_line(error: float, *, ax: Axes | None = None) -> Axes:
    """Draws a dashed line at the ideal predictor's error.

    >>> import jaxgt
    >>> from jaxgt import plots
    >>> problem = jaxgt.TraceConditioning()
    >>> ax = plots.ideal_line(problem.ideal(problem.params(isi=20)).rmsre)
    >>> print(f"{ax.lines[0].get_ydata()[0]:.4f}")
    0.0796
    """
    ax = styled_axes(ax)
    ax.axhline(error, color="black", linestyle="--", linewidth=1, label="ideal predictor")
    ax.autoscale_view()
    return ax


def _finish_y_axis(ax: Axes, result: Result, name: str, statistic: _Statistic, log: bool) -> None:
    """Labels the y-axis. Errors, and values of many sizes, get a log scale if it hides none."""
    lines = (line for line in ax.lines if line.get_marker() != "_")  # not the error bars' caps
    drawn = np.concatenate([np.asarray(line.get_ydata(), float) for line in lines])
    drawn = drawn[np.isfinite(drawn)]
    if np.any(drawn <= 0) or result.is_difference:
        ax.set_yscale("linear")
    elif len(drawn) and (log or drawn.max() > _WIDE_RANGE * drawn.min()):
        ax.set_yscale("log")
        plain_log_ticks(ax.yaxis)
    name += ", paired difference\n" if result.is_difference else " "
    ax.set_ylabel(f"{name}({statistic})")
    ax.grid(axis="y", color="0.92")

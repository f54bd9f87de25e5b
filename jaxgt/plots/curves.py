"""Plots of errors over time, and against a setting."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from jaxgt.checks import JaxgtError, check_count, check_names
from jaxgt.plots.style import colour, plain_log_ticks, styled_axes
from jaxgt.study.result import Floats, Result

Styles = Mapping[Any, Mapping[str, Any]]
_MARKERS = "osD^vPX*"
_AXIS_LABELS = {"msre": "MSRE over the run", "final_rmsre": "Final RMSRE"}


class Curve(NamedTuple):
    steps: Floats
    mean: Floats
    se: Floats
    median: Floats


def _lines(
    result: Result, but: str | None, styles: Styles | None
) -> Iterator[tuple[Result, dict[str, Any]]]:
    """Yields a part of the result, and its style, for each combination of the other axes."""
    axes = [axis for axis in result.axes if axis not in (but, "seed")]
    for index, labels in enumerate(itertools.product(*(result.axes[axis] for axis in axes))):
        named = dict(zip(axes, labels, strict=True))
        text = ", ".join(v if isinstance(v, str) else f"{k} = {v}" for k, v in named.items())
        own = (styles or {}).get(labels[0] if len(labels) == 1 else labels, {})
        yield result.select(**named), {"color": colour(index), "label": text} | dict(own)


def pool_bins(result: Result, values: Floats, points: int) -> tuple[Floats, Floats]:
    """Averages one setting's bins into at most `points`, and returns their ends and values."""
    ends = result["bin_ends"].reshape(-1, values.shape[-1])[0]
    ends = ends[ends > 0]
    lengths = np.diff(ends, prepend=0)
    starts = np.arange(0, len(ends), -(-len(ends) // points))
    sums = np.add.reduceat(values[..., : len(ends)] * lengths, starts, axis=-1)
    pooled_lengths = np.add.reduceat(lengths, starts)
    return np.cumsum(pooled_lengths), sums / pooled_lengths


def error_curve(result: Result, points: int = 100) -> Curve:
    """Returns one setting's RMSRE over time. Each run's root is taken before their mean."""
    steps, msre = pool_bins(result, result["binned_msre"], points)
    return Curve(steps, *result.summary(np.sqrt(msre)))


def draw_band(ax: Axes, curve: Curve, **style: Any) -> None:
    (line,) = ax.plot(curve.steps, curve.mean, **style)
    low, high = curve.mean - curve.se, curve.mean + curve.se
    ax.fill_between(curve.steps, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    ax.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    ax.set_xlabel("Steps")


def learning_curves(
    result: Result,
    *,
    ax: Axes | None = None,
    median: bool = False,
    points: int = 100,
    styles: Styles | None = None,
) -> Axes:
    """Plots RMSRE over time, a line for each setting, with a band for the standard error.

    Runs that diverged are left out, and counted in the line's label.

    Args:
        median: draw the median over runs, without a band.
        points: neighbouring bins are pooled into at most so many.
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
    if result["binned_msre"].ndim > len(result.shape) + 1:
        raise JaxgtError("this result has several predictions; plot result['binned_msre'] yourself")
    ax = styled_axes(ax)
    for part, style in _lines(result, None, styles):
        curve, diverged = error_curve(part, points), part["diverged"]
        if median:
            curve = curve._replace(mean=curve.median, se=0 * curve.median)
        if diverged.any():
            style["label"] += f" ({diverged.sum()} of {diverged.size} diverged)"
        draw_band(ax, curve, **style)
    _finish_y_axis(ax, "RMSRE", median)
    return ax


def sensitivity(
    result: Result,
    x: str,
    name: str = "msre",
    *,
    ax: Axes | None = None,
    median: bool = False,
    log_x: bool = False,
    styles: Styles | None = None,
) -> Axes:
    """Plots a total against axis `x`, with standard errors, and a line for each other setting.

    Above the plot, "×n" in a line's colour counts the runs that diverged, which the point leaves
    out. Such a point is hollow, or missing if no run is left. See also `learning_curves`.

    >>> import jaxgt
    >>> from jaxgt import plots
    >>> result = jaxgt.prediction_study(
    ...     jaxgt.Agent.thesis(12), jaxgt.TraceConditioning(), {"step_size": [0.01, 5]},
    ...     seeds=2, trials=50,
    ... ).run(progress=False)
    >>> [text.get_text() for text in plots.sensitivity(result, "step_size", log_x=True).texts]
    ['×2']
    """
    check_names([x], [axis for axis in result.axes if axis != "seed"], "axis")
    totals = [each for each in result.names if result[each].shape == result.shape]
    check_names([name], totals, "total")
    labels = result.axes[x]
    named = any(isinstance(label, str | bool) for label in labels)
    places = np.array(range(len(labels)) if named else labels, np.float64)
    if log_x and places.min() <= 0:
        raise JaxgtError(f"axis {x!r} is {labels}, which a log scale cannot show; drop log_x")
    ax, order = styled_axes(ax), np.argsort(places)
    rows_of_marks = 0
    for index, (part, style) in enumerate(_lines(result, x, styles)):
        summary = part.summary(name)
        values = summary.median if median else summary.mean
        bars = None if median else np.nan_to_num(summary.se)[order]
        style = {"marker": _MARKERS[index % len(_MARKERS)], "markersize": 5, **style}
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
    ax.set_xticks(places, [f"{label:g}" if not named else str(label) for label in labels])
    ax.set_xlabel(x)
    _finish_y_axis(ax, _AXIS_LABELS.get(name, name), median)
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


def _finish_y_axis(ax: Axes, name: str, median: bool) -> None:
    """Labels the y-axis, and gives it a log scale unless that would hide a point."""
    lines = (line for line in ax.lines if line.get_marker() != "_")  # not the error bars' caps
    drawn = np.concatenate([np.asarray(line.get_ydata(), float) for line in lines])
    if np.any(drawn <= 0):
        ax.set_yscale("linear")
    elif np.any(drawn > 0):
        ax.set_yscale("log")
        plain_log_ticks(ax.yaxis)
    ax.set_ylabel(f"{name} ({'median' if median else 'mean ± s.e.'})")
    ax.grid(axis="y", color="0.92")

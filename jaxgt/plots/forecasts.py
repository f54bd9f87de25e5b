"""The figure of `jaxgt predict`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from jaxgt.forecasting.logs.table import printable
from jaxgt.forecasting.score import Errors
from jaxgt.plots.style import colour, legend_beside, plain_log_ticks, styled_axes

_METHODS = {
    "agent": colour(3),
    "last value": colour(0),
    "running mean": colour(7),
    "no generated features": colour(2),
}
_BINS_IN_A_POINT, _DEEPEST = 5, 50


def forecast_figure(errors: Errors, targets: Sequence[str], horizon: float) -> Figure:
    """For each target, the last predictions, and the learning curves."""
    figure = Figure(figsize=(13, 0.8 + 2.4 * len(targets)), layout="constrained")
    panels = figure.subplots(len(targets), 2, squeeze=False, width_ratios=(3, 2))
    rows = np.arange(errors.ends[-1] - len(errors.last_realised), errors.ends[-1])
    starts = np.arange(0, max(1, len(errors.ends) - 1), _BINS_IN_A_POINT)
    known = ~np.isnan(errors.binned)
    with np.errstate(invalid="ignore"):
        squares = np.add.reduceat(np.nan_to_num(errors.binned) ** 2, starts)
        curves = np.sqrt(squares / np.add.reduceat(known.astype(float), starts))
    ends = errors.ends[[*starts[1:] - 1, -1]]
    for k, (target, (left, right)) in enumerate(zip(targets, panels, strict=True)):
        styled_axes(left).plot(
            rows, errors.last_realised[:, k], "k", lw=1, label="realised average"
        )
        left.plot(rows, errors.last_predictions[:, k], color=_METHODS["agent"], label="agent")
        left.set_title(printable(target), loc="left", parse_math=False, usetex=False)
        left.ticklabel_format(style="plain", useOffset=False)
        for m, (method, own) in enumerate(_METHODS.items()):
            styled_axes(right).plot(ends, curves[:, m, k], color=own, label=method, zorder=9 - m)
        right.set_ylabel("RMSE")
        if (floor := np.nan_to_num(curves[:, 0, k]).mean() / _DEEPEST) > 0:
            right.set_yscale("log")
            if np.nanmin(curves[..., k]) < floor:  # as where a column stood still
                right.set_ylim(floor, 1.3 * np.nanmax(curves[..., k]))
            plain_log_ticks(right.yaxis)
    for ax in panels[-1]:
        ax.set_xlabel("Row")
    figure.suptitle(f"The last predictions at horizon {horizon:g}, and the learning curves")
    legend_beside(figure)
    return figure

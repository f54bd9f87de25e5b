"""The figure of `jaxgt predict`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from jaxgt.forecasting.forecaster import METHODS
from jaxgt.forecasting.logs.table import printable
from jaxgt.forecasting.score import Errors
from jaxgt.plots.style import colour, legend_beside, plain_log_ticks, styled_axes

_COLOURS = colour(3), colour(0), colour(7), colour(2)  # of the METHODS
_BINS_PER_POINT, _MAX_DEPTH = 5, 50


def forecast_figure(errors: Errors, targets: Sequence[str], horizon: float) -> Figure:
    """Returns a figure with each target's last predictions, beside its learning curves."""
    figure = Figure(figsize=(13, 0.8 + 2.4 * len(targets)), layout="constrained")
    panels = figure.subplots(len(targets), 2, squeeze=False, width_ratios=(3, 2))
    rows = np.arange(errors.ends[-1] - len(errors.last_realised), errors.ends[-1])
    starts = np.arange(0, max(1, len(errors.ends) - 1), _BINS_PER_POINT)
    known = ~np.isnan(errors.binned)
    with np.errstate(invalid="ignore"):
        squares = np.add.reduceat(np.nan_to_num(errors.binned) ** 2, starts)
        curves = np.sqrt(squares / np.add.reduceat(known.astype(float), starts))
    ends = errors.ends[[*starts[1:] - 1, -1]]
    for k, target in enumerate(targets):
        left, right = map(styled_axes, panels[k])
        left.plot(rows, errors.last_realised[:, k], "k", lw=1, label="realised average")
        left.plot(rows, errors.last_predictions[:, k], color=_COLOURS[0], label="agent")
        left.set_title(printable(target), loc="left", parse_math=False, usetex=False)
        left.ticklabel_format(style="plain", useOffset=False)
        for m, title in enumerate(METHODS.values()):
            right.plot(ends, curves[:, m, k], color=_COLOURS[m], label=title, zorder=9 - m)
        right.set_ylabel("RMSE")
        if (floor := np.nan_to_num(curves[:, 0, k]).mean() / _MAX_DEPTH) > 0:
            right.set_yscale("log")
            if np.nanmin(curves[..., k]) < floor:  # as where a column stood still
                right.set_ylim(floor, 1.3 * np.nanmax(curves[..., k]))
            plain_log_ticks(right.yaxis)
    for ax in panels[-1]:
        ax.set_xlabel("Row")
    figure.suptitle(f"The last predictions at horizon {horizon:g}, and the learning curves")
    legend_beside(figure)
    return figure

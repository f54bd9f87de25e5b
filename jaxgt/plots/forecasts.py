"""The figure of `jaxgt predict`."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from jaxgt.forecasting.logs.table import printable
from jaxgt.forecasting.score import Scorer
from jaxgt.forecasting.series import METHODS
from jaxgt.plots.style import colour, legend_beside, plain_log_ticks, styled_axes

_COLOURS = colour(3), colour(0), colour(7), colour(2), colour(1), colour(4)  # of the METHODS
_MAX_DEPTH = 50
_PANELS = 8  # beyond those of the first series


def forecast_figure(
    scorers: Mapping[str, Scorer], targets: Sequence[str], horizon: float
) -> Figure:
    """Returns each target's last predictions beside its learning curves, for the first series."""
    names = list(scorers)[: max(1, _PANELS // len(targets))]
    shown = [(name, k) for name in names for k in range(len(targets))]
    figure = Figure(figsize=(13, 0.8 + 2.4 * len(shown)), layout="constrained")
    panels = figure.subplots(len(shown), 2, squeeze=False, width_ratios=(3, 2))
    for (name, k), axes in zip(shown, panels, strict=True):
        scorer, (left, right) = scorers[name], map(styled_axes, axes)
        predictions, lower, upper, realised = (values[:, k] for values in scorer.shown)
        rows, curves = (
            np.arange(scorer.rows - len(realised), scorer.rows),
            scorer.binned.rmse[..., k],
        )
        left.plot(rows, realised, "k", lw=1, label="realised average")
        left.plot(rows, predictions, color=_COLOURS[0], label="agent")
        left.fill_between(rows, lower, upper, fc=_COLOURS[0], alpha=0.2, label="90% interval")
        title = ", ".join(map(printable, filter(None, (targets[k], name))))
        left.set_title(title, loc="left", parse_math=False, usetex=False)
        left.ticklabel_format(style="plain", useOffset=False)
        for m, title in enumerate(METHODS.values()):
            right.plot(scorer.ends, curves[:, m], color=_COLOURS[m], label=title, zorder=9 - m)
        right.set_ylabel("RMSE")
        if (floor := np.nan_to_num(curves[:, 0]).mean() / _MAX_DEPTH) > 0:
            right.set_yscale("log")
            if np.nanmin(curves) < floor:  # as where a column stood still
                right.set_ylim(floor, 1.3 * np.nanmax(curves))
            plain_log_ticks(right.yaxis)
    for ax in panels[-1]:
        ax.set_xlabel("Row")
    some = f", for {len(names)} of {len(scorers)} series" * (len(names) < len(scorers))
    figure.suptitle(f"The last predictions at horizon {horizon:g}, and the learning curves{some}")
    legend_beside(figure)
    return figure

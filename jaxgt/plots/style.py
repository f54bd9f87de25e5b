"""The colours, axes, ticks and legends that all plots share."""

from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

# From Okabe and Ito's and Tol's palettes, which stay distinct under colour-blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#882255", "#777777")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def styled_axes(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt  # only here, since it picks a GUI backend

        ax = plt.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


class _PlainLogLocator(ticker.Locator):
    """Puts ticks at round numbers, as densely as the axis's span allows."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        if high < 4 * low:
            return [tick for tick in ticker.MaxNLocator(6).tick_values(low, high) if tick > 0]
        subs = (1, 2, 3, 5) if high < 30 * low else (1, 3) if high < 3000 * low else (1,)
        return ticker.LogLocator(subs=subs, numticks=9).tick_values(low, high)


def plain_log_ticks(axis: Axis) -> None:
    """Labels a log axis with numbers such as 0.02, in place of 2 × 10⁻²."""
    axis.set_major_locator(_PlainLogLocator())
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())


def legend_beside(figure: Figure) -> None:
    """Adds one legend for all of a figure's axes, to their right. It needs constrained layout.

    >>> from jaxgt import plots
    >>> figure = plots.ideal_line(0.08).figure
    >>> plots.legend_beside(figure)
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['ideal predictor']
    """
    entries = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside right center", frameon=False)

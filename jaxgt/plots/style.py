"""The colours, axes, ticks and legends that all plots share."""

import itertools
import re
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# From Okabe and Ito's and Tol's palettes, which stay distinct under colour-blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#882255", "#777777")
_DASHES = "-", "--", ":", "-."
_DIVERGED = re.compile(r" \(\d+ of \d+ diverged\)$")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _colour_of(handle: Any) -> str | None:
    """Returns the colour of a legend's entry: of a line, error bars, bars, dots or a band."""
    artist = handle[0] if isinstance(handle, Container) else handle
    if isinstance(artist, Line2D):
        return to_hex(artist.get_color()).upper()
    colours = to_rgba_array(getattr(artist, "get_facecolor", list)())
    return to_hex(colours[0]).upper() if len(colours) else None


def _entries(ax: Axes) -> dict[str, Any]:
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


def line_style(ax: Axes, label: str) -> dict[str, Any]:
    """Returns the colour and dashes that a label has in the figure, or else some that are free."""
    taken = set()
    for own in ax.figure.axes:
        for other, handle in _entries(own).items():
            line = handle[0] if isinstance(handle, Container) else handle
            dashes = str(line.get_linestyle()) if isinstance(line, Line2D) else "-"
            look = _colour_of(handle), dashes.replace("None", "-")
            if _DIVERGED.sub("", other) == label and look[0]:
                return {"color": look[0], "linestyle": look[1]}
            taken.add(look)
    looks = [(each, dashes) for dashes in _DASHES for each in COLOURS]
    free = next((look for look in looks if look not in taken), looks[len(ax.lines) % len(looks)])
    return {"color": free[0], "linestyle": free[1]}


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


def _is_ambiguous(panels: list[dict[str, Any]]) -> bool:
    """Returns whether a colour changes its meaning between panels, or a label its colour."""
    pairs = [{(label, _colour_of(handle)) for label, handle in each.items()} for each in panels]
    for one, other in itertools.combinations(set().union(*pairs), 2):
        # Black is no setting's colour, and within one panel dashes or markers tell lines apart.
        clash = one[0] == other[0] or one[1] == other[1] not in (None, "#000000")
        if clash and not any({one, other} <= each for each in pairs):
            return True
    return False


def legend_beside(figure: Figure) -> None:
    """Adds one legend for all of a figure's axes, to their right. It needs constrained layout.

    If a colour would have two meanings, each panel's entries come under its own heading: its
    title, or else its number.

    >>> from jaxgt import plots
    >>> figure = plots.ideal_line(0.08).figure
    >>> plots.legend_beside(figure)
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['ideal predictor']
    """
    panels = [_entries(ax) for ax in figure.axes]
    entries = [*{label: handle for each in panels for label, handle in each.items()}.items()]
    headings = []
    if _is_ambiguous(panels):
        entries = []
        for number, (ax, own) in enumerate(zip(figure.axes, panels, strict=True), 1):
            if own:
                headings.append(len(entries))
                entries += [(ax.get_title() or f"Panel {number}", Line2D([], [], alpha=0))]
                entries += own.items()
    labels, handles = [label for label, _ in entries], [handle for _, handle in entries]
    legend = figure.legend(handles, labels, loc="outside right center", frameon=False)
    for place in headings:
        legend.get_texts()[place].set_fontweight("bold")

"""How each method looks in every figure, and drawing that several studies share."""

import math
from typing import Any

from matplotlib.axes import Axes
from numpy.typing import NDArray

import jaxgt
from jaxgt.plots.curves import Curve, draw_band
from jaxgt.plots.style import styled_axes

# Okabe and Ito's colours. Designed representations are dashed as well.
PRESET_COLOUR = "#0072B2"
STYLES: dict[str, dict[str, Any]] = {
    "default": {"color": "#D55E00"},
    "v2": {"color": "#CC0033"},
    "thesis": {"color": PRESET_COLOUR},
    "uniform": {"color": PRESET_COLOUR},
    "imprints and traces": {"color": PRESET_COLOUR},
    "weighted": {"color": "#E69F00"},
    "weighted + inherit": {"color": "#D55E00"},
    "fixed": {"color": "#009E73"},
    "traces alone": {"color": "#882255"},
    "presence": {"color": "#777777", "linestyle": (0, (1, 1))},
    "microstimulus": {"color": "#CC79A7", "linestyle": (0, (4, 1))},
    "tile-coded": {"color": "#56B4E9", "linestyle": (0, (4, 1, 1, 1))},
    "ideal": {"color": "black", "linestyle": "--", "linewidth": 1},
}


def grid_shape(panels: int, most_across: int) -> tuple[int, int]:
    """Returns the rows and columns that hold so many panels."""
    return math.ceil(panels / most_across), min(panels, most_across)


def draw_mean(ax: Axes, x: Any, result: jaxgt.Result, values: NDArray[Any], **style: Any) -> Curve:
    """Draws the values' mean over seeds, with a band of one standard error, and returns it."""
    curve = Curve(x, *result.summary(values))
    draw_band(styled_axes(ax), curve, **style)
    return curve

"""Results and agent states as matplotlib figures.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. It labels what it
draws, and leaves the legend to `ax.legend()` or `legend_beside`.
"""

from jaxgt.plots.curves import ideal_line, learning_curves, sensitivity
from jaxgt.plots.dependencies import dependency_graph
from jaxgt.plots.recordings import feature_activity, predictions, stimuli
from jaxgt.plots.style import legend_beside
from jaxgt.plots.worth import feature_worth

__all__ = [
    "dependency_graph",
    "feature_activity",
    "feature_worth",
    "ideal_line",
    "learning_curves",
    "legend_beside",
    "predictions",
    "sensitivity",
    "stimuli",
]

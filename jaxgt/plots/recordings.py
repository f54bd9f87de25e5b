"""Plots of single steps, from a study's recording or from any scan of `step`."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jaxgt.checks import JaxgtError
from jaxgt.plots.style import COLOURS, styled_axes
from jaxgt.study.result import Floats


def realised_returns(cumulants: ArrayLike, discount: float, last: float = 0) -> Floats:
    """Returns Gₜ = cₜ₊₁ + γGₜ₊₁ for each step, given the last one."""
    cumulants = np.asarray(cumulants, np.float64)
    returns = np.full(len(cumulants), float(last))
    for t in reversed(range(len(cumulants) - 1)):
        returns[t] = cumulants[t + 1] + discount * returns[t + 1]
    return returns


def _step_axes(ax: Axes | None) -> Axes:
    ax = styled_axes(ax)
    ax.set_xlabel("Step")
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax


def _columns(values: ArrayLike, names: Sequence[str]) -> Floats:
    array = np.asarray(values, np.float64)
    if array.ndim != 2 or array.shape[1] != len(names):
        raise JaxgtError(f"got shape {array.shape}; pass (steps, {len(names)}), a column a name")
    return array


def predictions(
    prediction: ArrayLike,
    cumulant: ArrayLike,
    discount: float,
    *,
    ax: Axes | None = None,
    shown: slice = slice(None),
    first_step: int = 0,
) -> Axes:
    """Plots one stream's predictions beside its realised returns.

    The last prediction stands in for what follows the recording, so record past the steps that are
    `shown`. The first of those is numbered `first_step`.

    >>> from jaxgt import plots
    >>> ax = plots.predictions([0.4, 0.9, 0.0], cumulant=[0, 0, 1], discount=0.5)
    >>> print(ax.lines[0].get_label(), ax.lines[0].get_ydata())
    return [0.5 1.  0. ]
    """
    predicted = np.asarray(prediction, np.float64)
    if predicted.ndim != 1 or predicted.shape != np.shape(cumulant):
        raise JaxgtError("prediction and cumulant must each have shape (steps,); select one run")
    returns = realised_returns(cumulant, discount, predicted[-1])[shown]
    ax, steps = _step_axes(ax), first_step + np.arange(len(returns))
    ax.plot(steps, returns, color="0.65", linewidth=3, label="return")
    ax.plot(steps, predicted[shown], color=COLOURS[0], label="prediction")
    ax.set_ylabel("Discounted sum")
    return ax


def stimuli(
    observations: ArrayLike, names: Sequence[str], *, ax: Axes | None = None, first_step: int = 0
) -> Axes:
    """Plots binary signals of shape (steps, names), one above another.

    >>> from jaxgt import plots
    >>> ax = plots.stimuli([[0, 1], [0, 1], [1, 0]], ["US", "CS"])
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['US', 'CS']
    """
    return _stacked(ax, _columns(observations, names), names, first_step, is_binary=True)


def feature_activity(
    activations: ArrayLike,
    names: Sequence[str],
    *,
    ax: Axes | None = None,
    first_step: int = 0,
    peaks: ArrayLike | None = None,
) -> Axes:
    """Plots features of shape (steps, names), one above another, each scaled to its peak.

    Pass `peaks` to scale two plots alike.

    >>> from jaxgt import plots
    >>> ax = plots.feature_activity([[0.4, 0], [0.24, 0.16]], ["trace 0", "trace 1"])
    >>> len(ax.collections)
    2
    """
    values = _columns(activations, names)
    heights = np.nanmax(np.abs(values), axis=0) if peaks is None else np.asarray(peaks)
    return _stacked(ax, values / np.where(heights > 0, heights, 1), names, first_step)


def _stacked(
    ax: Axes | None, values: Floats, names: Sequence[str], first_step: int, is_binary: bool = False
) -> Axes:
    ax, color = _step_axes(ax), "0.25" if is_binary else COLOURS[0]
    step: Literal["mid"] | None = "mid" if is_binary else None
    steps, floors = first_step + np.arange(len(values)), -1.2 * np.arange(len(names))
    for floor, column in zip(floors, values.T, strict=True):
        ax.fill_between(steps, floor, floor + column, step=step, color=color, alpha=0.35, lw=0)
        drawstyle = "steps-mid" if step else "default"
        ax.plot(steps, floor + column, drawstyle=drawstyle, color=color, linewidth=1)
    ax.set_yticks(floors + 0.4, names, parse_math=False)
    ax.set_ylim(floors[-1] - 0.2, 1.2)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax

"""The paper's claims about agents that see frames, each as a comparison of two rows.

Few of these runs solve their task, so the rows are also compared by their mean return.
"""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import stats

import jaxgt
from jaxgt.plots.style import colour
from sweeps._common import intervals
from sweeps._common.figures import draw_mean, grid_shape
from sweeps._common.output import Output, Row, print_rows
from sweeps.control.reporting import RULES, Runs, last, table_row
from sweeps.control.table1 import ROWS

# Each panel compares its other rows with its first.
PANELS = {
    "Frames against the state": (1, 24, 23),
    "Actor-critic, at the paper's size": (20, 13),
    "Actor-critic, scaled down": (44, 45),
    "DQN, scaled down": (46, 47, 48),
}
_SHOWN = "row agent episodes_averaged mean_return mean_return_low mean_return_high"


def episodes_of_all(runs: jaxgt.Result) -> int:
    """Returns how many episodes every run has a return for. A solved run repeats its last."""
    is_solved = np.all([last(runs, rule) > 0 for rule in RULES.values()], axis=0)
    played = last(runs, "episodes")[~is_solved & ~runs["diverged"]]
    return int(played.min(initial=runs.settings[0]["params"]["episodes"]))


def _bins(runs: jaxgt.Result, episodes: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the ends and the returns, [seeds, bins], of the whole bins within these episodes."""
    ends = runs["bin_ends"][0]
    within = (ends > 0) & (ends <= episodes)
    return ends[within], runs["binned_return"][:, within]


def mean_returns(runs: jaxgt.Result, episodes: int) -> tuple[int, NDArray[Any]]:
    """Returns how many episodes are in whole bins, and each seed's mean return over those."""
    ends, returns = _bins(runs, episodes)
    if not len(ends):
        return 0, np.full(len(returns), math.nan)
    return int(ends[-1]), np.average(returns, axis=1, weights=np.diff(ends, prepend=0))


def _graded_row(number: int, runs: Runs) -> Row:
    episodes, returns = mean_returns(runs[number], episodes_of_all(runs[number]))
    mean, count = float(returns.mean()), len(returns)
    reach = stats.t.ppf(0.975, count - 1) * stats.sem(returns) if count > 1 else math.nan
    row = table_row(number, runs) | {"steps_of_all_seeds": last(runs[number], "world_steps").sum()}
    row |= {"episodes_averaged": episodes, "mean_return": mean}
    return row | {"mean_return_low": mean - reach, "mean_return_high": mean + reach}


def compare(first: jaxgt.Result, second: jaxgt.Result) -> list[Row]:
    """Returns the difference in mean return, and by each rule the ratio of episodes to solve.

    Both cover the episodes that all the runs had. The ratio is of geometric means, and is given
    only if all of the second's runs are solved. An unsolved run of the first counts as solved at
    the end, which makes the ratio a lower bound.
    """
    cap = min(episodes_of_all(first), episodes_of_all(second))
    (episodes, own), (_, other) = mean_returns(first, cap), mean_returns(second, cap)
    if not episodes:
        return []

    def row(measure: str, episodes: int, unsolved: str, interval: Any) -> Row:
        figures = dict(zip(("value", "low", "high"), map(float, interval), strict=True))
        return {"measure": measure, "episodes": episodes, "unsolved": unsolved} | figures

    difference = intervals.of_difference(own, other).values()
    rows = [row("difference in mean return", episodes, "", difference)]
    for rule, name in RULES.items():
        solved_at = [last(runs, name) for runs in (first, second)]
        unsolved = [(at == 0) | (at > cap) for at in solved_at]
        if unsolved[1].any():
            continue
        logs = (np.log(np.where(no, cap, at)) for no, at in zip(unsolved, solved_at, strict=True))
        ratio = np.exp(list(intervals.of_difference(*logs).values()))
        counts = f"{unsolved[0].sum()} of {len(unsolved[0])}"
        rows.append(row(f"ratio of episodes to solve, by rule {rule}", cap, counts, ratio))
    return rows


def _draw(ax: Axes, numbers: list[int], runs: Runs) -> None:
    for index, number in enumerate(numbers):
        row, own = ROWS[number], runs[number]
        ends, returns = _bins(own, episodes_of_all(own))
        label = f"{number}: {row.agent}, {row.optimiser} {row.step_size:g} ({len(returns)} seeds)"
        draw_mean(ax, ends, own, returns, color=colour(index), label=label)
    ax.set(xlabel="Episodes", ylabel="Return (mean ± s.e.)")
    ax.set(ylim=(0, 260), yticks=range(0, 201, 50))  # with room above for the legend
    ax.legend(fontsize="small", frameon=False, loc="upper left")


def report(runs: Runs, output: Output) -> None:
    """Writes the mean returns of the rows with frames, and each comparison whose rows have run."""
    panels = {title: [n for n in own if n in runs] for title, own in PANELS.items()}
    panels = {title: own for title, own in panels.items() if own[1:] and own[0] == PANELS[title][0]}
    compared = {number for own in panels.values() for number in own}
    table = [_graded_row(n, runs) for n in runs if ROWS[n].has_pixels or n in compared]
    if not table:
        return
    print_rows(table, only=_SHOWN)
    contrasts = [
        {"rows": f"{number} against {first}"} | row
        for first, *others in panels.values()
        for number in others
        for row in compare(runs[number], runs[first])
    ]
    if not contrasts:
        output.csv("pixels", table)
        return
    output.table("pixels_contrasts", contrasts)
    down, across = grid_shape(len(panels), 2)
    title, size = "CartPole from frames", (5.5 * across, 0.8 + 3.6 * down)
    caption = "A run that is solved by both rules stops, and stays at its last return."
    with output.figure("pixels", title, size, caption) as (figure, rows):
        for place, (name, numbers) in enumerate(panels.items(), 1):
            _draw(figure.add_subplot(down, across, place, title=name), numbers, runs)
        rows += table

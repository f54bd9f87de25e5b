"""Table 1 with our columns, the learning curves, and the decoder's pictures."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import jaxgt
from jaxgt.envs import pong
from jaxgt.plots.style import colour
from sweeps._common import intervals
from sweeps._common.figures import draw_mean, grid_shape
from sweeps._common.output import Output, Row
from sweeps.control.table1 import ROWS

Runs = dict[int, jaxgt.Result]  # by row
RULES = {"ten": "solved_by_streak", "mean": "solved_by_mean"}
CONTRASTS = {
    "capsule policy less plain, at the paper's best rates": (7, 1),
    "capsule policy less plain, both at 0.002": (7, 31),
    "capsule policy less plain, both at 0.005": (4, 32),
    "three iterations less one": (7, 33),
    "EM routing less dot routing, at 0.002": (36, 38),
    "EM routing less dot routing, at 0.005": (37, 39),
}


def last(runs: jaxgt.Result, name: str) -> Any:
    """Returns each run's last count. Bins after a divergence, and padding, hold 0."""
    return runs[name].max(axis=1)


def paper_columns(number: int) -> Row:
    row = {"row": number} | ROWS[number]._asdict()
    if not row["paper_episodes"]:
        return row | {"paper_episodes": "", "paper_solved": ""}
    return row | {"paper_solved": "yes" if row["paper_solved"] else "no"}


def budget_columns(number: int, params: dict[str, Any]) -> Row:
    steps = params["steps"] if ROWS[number].has_pixels else ""
    return {"episode_budget": params["episodes"], "step_budget": steps}


def _unsolved(paper_episodes: int, runs: jaxgt.Result, rule: str) -> tuple[Any, Any]:
    """Returns which runs had the paper's episodes and failed, and which were cut short before."""
    left = (last(runs, rule) == 0) & ~runs["diverged"]
    short = last(runs, "episodes") < (paper_episodes or runs.settings[0]["params"]["episodes"])
    return left & ~short, left & short


def table_row(number: int, all_runs: Runs) -> Row:
    if (runs := all_runs.get(number)) is None:
        return paper_columns(number) | {"outcome": pong.INSTALL}
    seeds, paper = runs.shape[-1], ROWS[number].paper_episodes
    row = paper_columns(number) | {"seeds": seeds, "diverged": int(runs["diverged"].sum())}
    row |= budget_columns(number, runs.settings[0]["params"])
    row["median_episodes_played"] = float(np.median(last(runs, "episodes")))
    for rule, name in RULES.items():
        solved = last(runs, name)[last(runs, name) > 0]
        share = len(solved) / seeds, *intervals.of_share(len(solved), seeds)
        if not len(solved) and _unsolved(paper, runs, name)[1].any():  # 0 would be a verdict
            share = math.nan, math.nan, math.nan
        row[f"share_{rule}"], row[f"share_{rule}_low"], row[f"share_{rule}_high"] = share
        row[f"median_{rule}_if_solved"] = float(np.median(solved)) if len(solved) else math.nan
    twin = min(n for n, other in all_runs.items() if other.settings == runs.settings)
    note = f" (the same runs as row {twin})" if twin < number else ""
    return row | {"outcome": outcome(paper, runs) + note}


def outcome(paper_episodes: int, runs: jaxgt.Result) -> str:
    """Returns in words how the runs ended, by the ten-episode rule."""
    budget, solved = runs.settings[0]["params"], last(runs, RULES["ten"]) > 0
    failed, short = _unsolved(paper_episodes, runs, RULES["ten"])
    told = {"solved": solved, "diverged": runs["diverged"] & ~solved}
    if failed.any():
        told[f"not solved in {last(runs, 'episodes')[failed].min():,} episodes"] = failed
    if short.any():
        spent = last(runs, "world_steps")[short].max() >= budget["steps"]
        limit = f"{budget['steps']:,} steps" if spent else f"{budget['episodes']:,} episodes"
        told[f"cut short at {limit}"] = short
    return "; ".join(f"{which.sum()} {what}" for what, which in told.items() if which.any())


def contrasts(runs: Runs) -> list[Row]:
    """Returns differences in episodes to solve, by the ten-episode rule, where any run solves."""
    rows = []
    for name, pair in CONTRASTS.items():
        solved = [last(runs[number], RULES["ten"]) for number in pair if number in runs]
        if len(solved) < len(pair) or not np.any(solved):
            continue
        cap = min(runs[number].settings[0]["params"]["episodes"] for number in pair)
        rows.append(
            {"contrast": name, "rows": "{} less {}".format(*pair), "capped_at": cap}
            | {"unsolved": " and ".join(str(np.sum(own == 0)) for own in solved)}
            | intervals.of_difference(*(np.where(own, own.clip(0, cap), cap) for own in solved))
        )
    return rows


def _draw_curves(ax: Axes, runs: Runs) -> None:
    for index, (number, own) in enumerate(runs.items()):
        row, ends, played = ROWS[number], own["bin_ends"][0], last(own, "episodes")
        cut = played[(last(own, RULES["ten"]) == 0) & ~own["diverged"]]
        limit = cut.min() if len(cut) else played.max()
        shown = (ends > 0) & (ends <= max(ends[0], limit))
        style = {"color": colour(index), "label": f"{number}: {row.optimiser} {row.step_size:g}"}
        episodes, marker = ends[shown].clip(0, limit), "." if shown.sum() < 10 else None
        draw_mean(ax, episodes, own, own["binned_return"][:, shown], marker=marker, **style)
    ax.set(xlabel="Episodes", ylabel="Return (mean ± s.e.)")
    if row.world in ("CartPole", "Close-up"):  # one scale, with room above it for the legend
        ax.set(ylim=(0, 290), yticks=range(0, 201, 50))
    ax.legend(fontsize="x-small", frameon=False, ncols=2, loc="upper left")


def curves_figure(runs: Runs, table: list[Row], output: Output) -> None:
    """Writes a figure with a panel for each agent. Its CSV is the table."""
    panels: dict[str, Runs] = {}
    for number, own in runs.items():
        world, agent = ROWS[number][:2]
        panels.setdefault(agent if world == "CartPole" else f"{world}, {agent}", {})[number] = own
    if any(ROWS[number].has_pixels for number in runs):
        output = output.noting("; with vision, see the CSV's budgets")
    title = "Learning, on CartPole unless named.\nA solved run stays at its last return."
    down, across = grid_shape(len(panels), 4)
    with output.figure("", title, (1 + 3.6 * across, 0.8 + 2.8 * down)) as (figure, rows):
        for place, (name, shown) in enumerate(panels.items(), 1):
            _draw_curves(figure.add_subplot(down, across, place, title=name), shown)
        rows += table


def reconstructions_figure(runs: Runs, output: Output) -> None:
    """Writes a figure of the first seed's last transitions, for each row that decodes pictures."""
    if not (drawn := [n for n in runs if ROWS[n].has_pixels and ROWS[n].job.network.decoder]):
        return
    title = "Figs. 11 and 12. What the decoder makes of the chosen capsule"
    with output.figure("reconstructions", title, (9, 0.8 + 4.2 * len(drawn)), "") as (figure, rows):
        for part, n in zip(figure.subfigures(len(drawn), squeeze=False).flat, drawn, strict=True):
            at, names = runs[n]["episodes"][0].argmax(), ("actual", "decoded", "pose", "action")
            actual, decoded, poses, actions = (runs[n][name][0, at] for name in names)
            part.suptitle(f"Row {n}: {ROWS[n].agent}")
            reach = max(float(np.abs(actual).max()), 0.01)
            for index, axes in enumerate(part.subplots(len(actual), 3, width_ratios=(9, 9, 4))):
                for ax, picture in zip(axes, (actual[index], decoded[index]), strict=False):
                    ax.imshow(picture, cmap="RdBu", vmin=-reach, vmax=reach)
                axes[2].imshow(poses[index].reshape(4, -1), cmap="PuOr")
                axes[0].set_ylabel(("left", "right")[actions[index]])
                for ax, top in zip(axes, ("What came next", "Decoded", "Chosen pose"), strict=True):
                    ax.set(xticks=[], yticks=[], title="" if index else top)
            errors = {"squared_error": actual - decoded, "squared_error_of_a_blank": actual}
            rows.append({"row": n} | {name: np.sum(v**2) / len(v) for name, v in errors.items()})

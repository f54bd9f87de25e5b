"""Table 1 with our columns, the learning curves, and the decoder's pictures."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import jaxgt
from jaxgt.cli.terminal import Rows
from jaxgt.plots.curves import Curve, draw_band
from jaxgt.plots.style import colour, styled_axes
from sweeps._common import intervals
from sweeps._common.thesis import new_figure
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
    """Of a count. Bins after a divergence, and padding, hold 0."""
    return runs[name].max(axis=1)


def paper_columns(number: int) -> dict[str, Any]:
    row = ROWS[number]
    paper = {
        "paper_episodes": row.paper_episodes,
        "paper_solved": "yes" if row.paper_solved else "no",
    }
    return (
        {"row": number}
        | row._asdict()
        | (paper if row.paper_episodes else dict.fromkeys(paper, ""))
    )


def budget_columns(number: int, params: dict[str, Any]) -> dict[str, Any]:
    steps = params["steps"] if ROWS[number].has_pixels else ""
    return {"episode_budget": params["episodes"], "step_budget": steps}


def _unsolved(paper_episodes: int, runs: jaxgt.Result, rule: str) -> tuple[Any, Any]:
    """Which runs had the paper's episodes and failed, and which were cut short before that."""
    left = (last(runs, rule) == 0) & ~runs["diverged"]
    short = last(runs, "episodes") < (paper_episodes or runs.settings[0]["params"]["episodes"])
    return left & ~short, left & short


def table_row(number: int, runs: jaxgt.Result) -> dict[str, Any]:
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
    return row | {"outcome": outcome(paper, runs)}


def outcome(paper_episodes: int, runs: jaxgt.Result) -> str:
    """By the ten-episode rule."""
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


def contrasts(runs: Runs) -> Rows:
    """In episodes to solve by the ten-episode rule. A pair that nothing solves is left out."""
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


def curves_figure(runs: Runs) -> Figure:
    """A panel for each agent. A run that has been solved stays at its last return."""
    groups: dict[str, list[int]] = {}
    for number in runs:
        world, agent = ROWS[number][:2]
        groups.setdefault(agent if world == "CartPole" else f"{world}, {agent}", []).append(number)
    across, down = min(4, len(groups)), -(-len(groups) // 4)
    figure = new_figure(1 + 3.6 * across, 0.8 + 2.8 * down)
    for place, (title, numbers) in enumerate(groups.items(), 1):
        ax = styled_axes(figure.add_subplot(down, across, place))
        for index, number in enumerate(numbers):
            own, row = runs[number], ROWS[number]
            ends, played = own["bin_ends"][0], last(own, "episodes")
            cut = played[(last(own, RULES["ten"]) == 0) & ~own["diverged"]]
            limit = cut.min() if len(cut) else played.max()
            shown = (ends > 0) & (ends <= max(ends[0], limit))
            parts = (part[shown] for part in (ends.clip(0, limit), *own.summary("binned_return")))
            label = f"{number}: {row.optimiser} {row.step_size:g}"
            marker = "." if shown.sum() < 10 else None
            draw_band(ax, Curve(*parts), color=colour(index), label=label, marker=marker)
        ax.set(title=title, xlabel="Episodes", ylabel="Return (mean ± s.e.)")
        if row.world == "CartPole":  # one scale, with room above it for the legend
            ax.set(ylim=(0, 290), yticks=range(0, 201, 50))
        ax.legend(fontsize="x-small", frameon=False, ncols=2, loc="upper left")
    return figure


def reconstructions(runs: Runs) -> tuple[Figure, Rows] | None:
    """The first seed's last transitions, for each row that decodes pictures."""
    rows, drawn = [], [n for n in runs if ROWS[n].has_pixels and ROWS[n].player.network.decoder]
    if not drawn:
        return None
    figure = new_figure(9, 0.8 + 4.2 * len(drawn))
    for part, number in zip(figure.subfigures(len(drawn), squeeze=False).flat, drawn, strict=True):
        own = runs[number]
        at = int(own["episodes"][0].argmax())
        actual, decoded, poses, actions = (
            own[n][0, at] for n in ("actual", "decoded", "pose", "action")
        )
        part.suptitle(f"Row {number}: {ROWS[number].agent}")
        reach = max(float(np.abs(actual).max()), 0.01)
        for index, axes in enumerate(part.subplots(len(actual), 3, width_ratios=(9, 9, 4))):
            for ax, picture in zip(axes, (actual[index], decoded[index]), strict=False):
                ax.imshow(picture, cmap="RdBu", vmin=-reach, vmax=reach)
            axes[2].imshow(poses[index].reshape(4, -1), cmap="PuOr")
            axes[0].set_ylabel(("left", "right")[actions[index]])
            for ax, title in zip(axes, ("What came next", "Decoded", "Chosen pose"), strict=True):
                ax.set(xticks=[], yticks=[], title="" if index else title)
        errors = {"squared_error": actual - decoded, "squared_error_of_a_blank": actual}
        rows.append({"row": number} | {k: float(np.sum(v**2) / len(v)) for k, v in errors.items()})
    return figure, rows

"""Actor-critic and DQN, with and without capsules: the AutoML paper's Table 1, over many seeds."""

import argparse
import re
from collections.abc import Iterable
from typing import NamedTuple

import jaxgt
from jaxgt.automl.control.agent import OPTIMISERS, Params
from jaxgt.cli.terminal import count, one_line_errors
from jaxgt.envs import pong
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, Row, print_rows
from sweeps.control import pixels, reporting, timing
from sweeps.control.table1 import ROWS, Experiment

QUICK_ROWS = [
    n for n, r in ROWS.items() if r.world == "CartPole" and r.paper_episodes and not r.has_pixels
]


class PixelBudget(NamedTuple):
    """The runs of a row with frames, at full size. The quick size has a tenth of the steps."""

    seeds: int
    steps: int  # of the environment, in each run
    episodes: int = 0  # for our own rows; the paper's have its own


PIXEL_BUDGETS = {
    "vision": PixelBudget(4, 100_000),
    "capsule vision": PixelBudget(4, 40_000),
    "DQN": PixelBudget(2, 6000),
    "capsule DQN": PixelBudget(2, 8000),
    "capsule DQN on averages": PixelBudget(2, 4000),
    "Pong": PixelBudget(2, 300_000),
    "small vision": PixelBudget(8, 200_000, 1000),
    "small capsule vision": PixelBudget(8, 200_000, 1000),
    "small DQN": PixelBudget(6, 100_000, 500),
    "small capsule DQN": PixelBudget(6, 100_000, 500),
    "small capsule-encoder DQN": PixelBudget(6, 100_000, 500),
}
# The seeds of the rows that, at full size, get all the steps that the paper's episodes can take.
UNCUT_SEEDS = {ROWS[19]: 2, ROWS[20]: 4, ROWS[23]: 4, ROWS[24]: 6}
QUICK, FULL = Size(4, 300, whole=False, unit="episodes"), Size(16, 2000, unit="episodes")
_SHORTEST_EPISODE = 8
_SHOWN = "row world agent optimiser step_size paper_episodes paper_solved"
_SHOWN += " share_ten median_ten_if_solved share_mean median_mean_if_solved outcome"
_LEGEND = """\
The share of seeds solved, and their median episodes, by two rules. ten: ten good episodes in a row
(the paper's). mean: a running mean of returns passes a threshold (its code's)."""


class Request(NamedTuple):
    """The rows to run, and the sizes that flags have set, which override a row's own."""

    rows: list[int]
    episodes: int | None
    pixel_seeds: int | None
    pixel_steps: int | None

    def budget(self, row: Experiment, size: Size) -> tuple[int, Params]:
        """Returns a row's seeds and params. At full size it gets at least the paper's episodes."""
        optimiser, paper = list(OPTIMISERS).index(row.optimiser), row.paper_episodes * size.whole
        if not row.has_pixels:
            episodes = self.episodes or max(size.trials, paper)
            return size.seeds, Params(row.step_size, optimiser, episodes)
        seeds, steps, ours = PIXEL_BUDGETS.get(row.world) or PIXEL_BUDGETS[row.agent]
        if size.whole and row in UNCUT_SEEDS:
            seeds, steps = UNCUT_SEEDS[row], paper * row.job.env.max_steps
        steps = self.pixel_steps or steps // (1 if size.whole else 10)
        episodes = self.episodes or paper or ours * size.whole or size.trials
        episodes = min(episodes, steps // _SHORTEST_EPISODE + 1)
        return self.pixel_seeds or seeds, Params(row.step_size, optimiser, episodes, steps)


def _part(number: int, size: Size) -> str:
    """Returns the name of the study that runs a row. A study's rows have the same seeds."""
    row = ROWS[number]
    name = (row.world if row.world == "Pong" else row.agent).lower().replace(" ", "_")
    if size.whole and row in UNCUT_SEEDS:
        return f"{name}_{number}"
    return name if row.has_pixels else ""


def _bin_size(row: Experiment, episodes: int) -> int:
    if row.world == "Close-up":
        return 10
    return 5 if row.world == "Pong" or "DQN" in row.agent else min(50, -(-episodes // 10))


def studies(size: Size, request: Request) -> Studies:
    numbers = [n for n in request.rows if ROWS[n].world != "Pong" or pong.is_installed()]
    budgets = {number: request.budget(ROWS[number], size) for number in numbers}

    def setting(row: int) -> jaxgt.Setting:
        # An agent's rows share a length, so they are one group, and each rests at its budget.
        own = ROWS[row]
        peers = (r for r in ROWS.values() if (r.world, r.agent) == (own.world, own.agent))
        longest = max(request.budget(peer, size)[1].episodes for peer in peers)
        return jaxgt.Setting(own.job, budgets[row][1], longest, _bin_size(own, longest))

    parts: dict[str, list[int]] = {}
    for number in numbers:
        parts.setdefault(_part(number, size), []).append(number)
    return {
        part: jaxgt.Study(setting, {"row": own}, seeds=budgets[own[0]][0])
        for part, own in parts.items()
    }


def report(results: Results, output: Output, request: Request) -> None:
    found = {n: result.select(row=n) for result in results.values() for n in result.axes["row"]}
    runs = {number: found[number] for number in request.rows if number in found}
    table = [reporting.table_row(number, runs) for number in request.rows]
    print_rows(table, only=_SHOWN)
    print(_LEGEND, end="\n\n")
    if not runs:
        output.csv("", table)
        return
    reporting.curves_figure(runs, table, output)
    reporting.reconstructions_figure(runs, output)
    if contrasts := reporting.contrasts(runs):
        print(
            "Differences in mean episodes to solve, with 95% intervals. Unsolved counts as the cap:"
        )
        output.table("contrasts", contrasts)
    pixels.report(runs, output)
    if timed := [ROWS[number] for number in runs if ROWS[number].world == "CartPole"]:
        output.table("speed", timing.speeds(timed))


def _plan(numbers: Iterable[int], request: Request, size: Size) -> list[Row]:
    rows = []
    for number in numbers:
        seeds, params = request.budget(ROWS[number], size)
        budget = reporting.budget_columns(number, params._asdict())
        rows.append(reporting.paper_columns(number) | {"seeds": seeds} | budget)
    return rows


def _rows(text: str) -> list[int]:
    numbers: list[int] = []
    for piece in text.rstrip(",").split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", piece)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= len(ROWS):
            raise argparse.ArgumentTypeError(f"got {piece!r}; pass rows from 1 to {len(ROWS)}")
        numbers += range(first, last + 1)
    return numbers


SWEEP = Sweep("control", __doc__, QUICK, FULL, studies, report, "two hours on two cores")


@one_line_errors()
def main() -> None:
    parser = SWEEP.parser()
    add = parser.add_argument
    add("--rows", type=_rows, nargs="+", metavar="N", help="such as 1 7 18-24; see --list")
    add("--list", action="store_true", help="show the rows: the paper's 30, and then ours")
    add("--pixel-steps", type=count, metavar="N", help="environment steps in a run with vision")
    size = SWEEP.size(flags := SWEEP.parse(parser))
    chosen = sorted({number for own in flags.rows or [] for number in own})
    rows = chosen or list(ROWS if size.whole else QUICK_ROWS)
    request = Request(rows, flags.trials, flags.seeds, flags.pixel_steps)
    if flags.list:
        print_rows(_plan(chosen or ROWS, request, size))
        print("The rows that would run:", *rows)
        return
    if seeing := [number for number in rows if ROWS[number].has_pixels]:
        print("The rows with vision have their own sizes, and take a while to compile:")
        print_rows(_plan(seeing, request, size))
    SWEEP.run(flags, request)

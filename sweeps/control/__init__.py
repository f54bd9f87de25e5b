"""Actor-critic and DQN, with and without capsules: the AutoML paper's Table 1, over many seeds."""

import argparse
import dataclasses
import functools
import re
from collections.abc import Iterable
from typing import Any

import jaxgt
from jaxgt.automl.control.agent import OPTIMISERS, Params
from jaxgt.cli.terminal import Rows, count, one_line_errors, print_table
from jaxgt.envs import pong
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps.control import tables, timing
from sweeps.control.table1 import ROWS, Row

QUICK = [
    n for n, r in ROWS.items() if r.world == "CartPole" and r.paper_episodes and not r.has_pixels
]
# At full size: the seeds, and each run's environment steps. Together, an hour of two cores.
PIXEL_BUDGETS = {
    "vision": (4, 100_000),
    "capsule vision": (4, 40_000),
    "DQN": (2, 6000),
    "capsule DQN": (2, 8000),
    "capsule DQN on averages": (2, 4000),
    "Pong": (2, 300_000),
}
_FULL, _SHORTEST_EPISODE = Size(16, 2000, unit="episodes"), 8
_SHOWN = "row world agent optimiser step_size paper_episodes paper_solved"
_SHOWN += " share_ten median_ten_if_solved share_mean median_mean_if_solved outcome"
_LEGEND = """\
The share of seeds solved, and their median episodes, by two rules. ten: ten good episodes in a row
(the paper's). mean: a running mean of returns passes a threshold (its code's)."""


@dataclasses.dataclass(frozen=True)
class Request:
    rows: tuple[int, ...] | None = None
    episodes: int | None = None
    pixel_seeds: int | None = None
    pixel_steps: int | None = None

    def numbers(self, size: Size) -> list[int]:
        return list(self.rows or (ROWS if size.whole else QUICK))

    def budget(self, row: Row, size: Size) -> tuple[int, Params]:
        """The seeds and the params. At full size a row gets at least the paper's episodes."""
        optimiser, paper = list(OPTIMISERS).index(row.optimiser), row.paper_episodes * size.whole
        if not row.has_pixels:
            episodes = self.episodes or max(size.trials, paper)
            return size.seeds, Params(row.step_size, optimiser, episodes)
        seeds, steps = PIXEL_BUDGETS.get(row.world) or PIXEL_BUDGETS[row.agent]
        steps = self.pixel_steps or steps // (1 if size.whole else 10)
        episodes = min(self.episodes or paper or size.trials, steps // _SHORTEST_EPISODE + 1)
        return self.pixel_seeds or seeds, Params(row.step_size, optimiser, episodes, steps)


def _part(row: Row) -> str:
    name = row.world if row.world == "Pong" else row.agent
    return name.lower().replace(" ", "_") if row.has_pixels else ""


def studies(size: Size, request: Request) -> Studies:
    numbers = [n for n in request.numbers(size) if ROWS[n].world != "Pong" or pong.is_installed()]
    budgets = {number: request.budget(ROWS[number], size) for number in numbers}

    def setting(row: int) -> jaxgt.Setting:
        """An agent's rows share a length, so they are one group, and each rests at its budget."""
        own = ROWS[row]
        longest = max(
            request.budget(r, size)[1].episodes for r in ROWS.values() if r[:2] == own[:2]
        )
        bin_size = 5 if own.world == "Pong" or "DQN" in own.agent else min(50, -(-longest // 10))
        return jaxgt.Setting(own.player, budgets[row][1], longest, bin_size)

    parts: dict[str, list[int]] = {}
    for number in numbers:
        parts.setdefault(_part(ROWS[number]), []).append(number)
    return {
        part: jaxgt.Study(setting, {"row": own}, seeds=budgets[own[0]][0])
        for part, own in parts.items()
    }


def report(results: Results, output: Output, numbers: list[int]) -> None:
    found = {n: result.select(row=n) for result in results.values() for n in result.axes["row"]}
    runs = {number: found[number] for number in numbers if number in found}
    rows = [
        tables.table_row(number, runs[number])
        if number in runs
        else tables.paper_columns(number) | {"outcome": pong.INSTALL}
        for number in numbers
    ]
    for number, row in zip(numbers, rows, strict=True):
        earlier = (n for n in runs if n < number and number in runs)
        if twin := next((n for n in earlier if runs[n].settings == runs[number].settings), 0):
            row["outcome"] += f" (the same runs as row {twin})"
    print_table([{name: row.get(name, "") for name in _SHOWN.split()} for row in rows])
    print(_LEGEND, end="\n\n")
    if not runs:
        output.table("", rows)
        return
    title = "Learning, on CartPole unless named.\nA solved run stays at its last return."
    caption = output.caption
    if any(ROWS[number].has_pixels for number in runs):
        caption += "; with vision, see the CSV's budgets"
    output.figure("", tables.curves_figure(runs), title, rows, caption)
    if pictures := tables.reconstructions(runs):
        title = "Figs. 11 and 12. What the decoder makes of the chosen capsule"
        output.figure("reconstructions", pictures[0], title, pictures[1], caption="")
    if contrasts := tables.contrasts(runs):
        print(
            "Differences in mean episodes to solve, with 95% intervals. Unsolved counts as the cap:"
        )
        print_table(contrasts)
        output.table("contrasts", contrasts)
    if timed := [number for number in runs if ROWS[number].world == "CartPole"]:
        output.table("speed", speeds := timing.speeds(timed))
        print_table(speeds)


def _plan(numbers: Iterable[int], request: Request, size: Size) -> Rows:
    rows = []
    for number in numbers:
        seeds, params = request.budget(ROWS[number], size)
        budget = tables.budget_columns(number, params._asdict())
        rows.append(tables.paper_columns(number) | {"seeds": seeds} | budget)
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


def main() -> None:
    unset: Any = None
    sweep = Sweep("control", __doc__, Size(4, 300, False, "episodes"), _FULL, unset, unset)
    parser = sweep.parser()
    add = parser.add_argument
    add("--rows", type=_rows, nargs="+", metavar="N", help="such as 1 7 18-24; see --list")
    add("--list", action="store_true", help="show the rows: the paper's 30, and then ours")
    add("--pixel-steps", type=count, metavar="N", help="environment steps in a run with vision")
    flags = sweep.parse(parser)
    rows = flags.rows and tuple(sorted({number for own in flags.rows for number in own}))
    request = Request(rows, flags.trials, flags.seeds, flags.pixel_steps)
    numbers = request.numbers(size := sweep.size(flags))
    if flags.list:
        print_table(_plan(rows or ROWS, request, size))
        print("The rows that would run:", *numbers)
        return
    if seeing := [number for number in numbers if ROWS[number].has_pixels]:
        print("The rows with vision have their own sizes, and take a while to compile:")
        print_table(_plan(seeing, request, size))
    with one_line_errors():
        dataclasses.replace(
            sweep,
            full_takes="an hour and a half on two cores",
            studies=functools.partial(studies, request=request),
            report=functools.partial(report, numbers=numbers),
        ).run(flags)

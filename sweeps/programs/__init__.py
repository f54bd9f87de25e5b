"""Searches for Brainf*ck programs: genetic, breadth-first and layered (AutoML paper, 4.1)."""

import functools
from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes

import jaxgt
from jaxgt._xla.random import Stream
from jaxgt.automl.programs import genetic
from jaxgt.automl.programs.enumeration import Enumeration
from jaxgt.automl.programs.genetic import TUNED, GeneticSearch, Rates, RateSearch
from jaxgt.automl.programs.goals import Goal, Print, goal_of
from jaxgt.automl.programs.layered import LayeredSearch
from jaxgt.automl.programs.machine import over_population
from jaxgt.automl.programs.searching import Search
from jaxgt.automl.programs.syntax import as_text
from jaxgt.cli.terminal import one_line_errors
from jaxgt.plots.style import colour, styled_axes
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.stopwatch import Work, seconds_a_unit
from sweeps.programs import own_target

AI_PROGRAMMER = {"hi": 570_000, "hello": 25_200_000}  # its generations, times 100
# Each method's search, whether it scores bytes in order (see `Print`), and its rates.
METHODS: dict[str, tuple[Any, bool, Rates | None]] = {
    "no grammar": (functools.partial(GeneticSearch, grammar=False), False, Rates()),
    "grammar": (GeneticSearch, False, Rates()),
    "grammar, evolved rates": (RateSearch, False, None),
    "grammar, scored in order": (GeneticSearch, True, Rates()),
    "ours": (GeneticSearch, True, TUNED),
}
QUICK, FULL = Size(4, 150_000, unit="evaluations"), Size(10, 2_500_000, unit="evaluations")
_TIMED_PROGRAMS, _TURNS = 2000, 3


def on_bytes(sign: int, seed: int, count: int) -> Goal:
    """Returns random examples of adding two bytes, or of subtracting them if `sign` is −1."""
    pairs = np.random.default_rng(seed).integers(256, size=(count, 2)).tolist()
    return goal_of({bytes([a, b]): bytes([(a + sign * b) % 256]) for a, b in pairs})


def on_digits(*pairs: tuple[int, int]) -> Goal:
    """Returns examples of adding two digits that are written as text."""
    return goal_of({f"{a}{b}": f"{a + b}" for a, b in pairs})


# Each search, its budget, and examples that it never sees.
PUZZLES: dict[str, tuple[Search, int, Goal]] = {
    "add bytes": (Enumeration(on_bytes(1, 0, 4)), 20_000, on_bytes(1, 1, 100)),
    "subtract bytes": (Enumeration(on_bytes(-1, 0, 4)), 20_000, on_bytes(-1, 1, 100)),
    "add digits": (
        LayeredSearch(on_digits((2, 2), (4, 4), (2, 7)), layers=1),
        20_000,
        on_digits(*((a, b) for a in range(10) for b in range(10 - a))),
    ),
    "decrement, from + alone": (
        LayeredSearch(goal_of({b"\5": b"\4", b"x": b"w"}), description="+'", patience=20),
        40_000,
        goal_of({bytes([n + 1]): bytes([n]) for n in range(255)}),
    ),
}


def studies(size: Size) -> Studies:
    def printing(text: str, method: str) -> jaxgt.Setting:
        search, in_order, rates = METHODS[method]
        job: Search = search(Print(tuple(text.encode()), in_order))
        return job.setting(rates, min(size.trials, AI_PROGRAMMER[text]))

    def puzzle(task: str) -> jaxgt.Setting:
        return PUZZLES[task][0].setting(None, PUZZLES[task][1])

    grid = {"text": list(AI_PROGRAMMER), "method": list(METHODS)}
    return {
        "": jaxgt.Study(printing, grid, seeds=size.seeds),
        "puzzles": jaxgt.Study(puzzle, {"task": list(PUZZLES)}, seeds=1),
    }


def speeds() -> list[Row]:
    """Returns how many random programs run in a second, on one device and in Python."""
    machine, stream = jaxgt.TapeMachine(), Stream.from_key(jax.random.key(0))
    programs = jax.jit(
        lambda: genetic.decode(genetic.random_genomes(stream, _TIMED_PROGRAMS, 150))
    )()
    texts = list(map(as_text, np.asarray(programs)))

    def compiled(width: int | None) -> Work:
        run = jax.jit(functools.partial(over_population, machine.run, width=width))
        return lambda: len(jax.block_until_ready(run(programs)).steps)

    ways: dict[str, Work] = {
        "plain Python": lambda: len([machine.interpret(text) for text in texts]),
        "machine": compiled(None),
        "machine, vmap of 100": compiled(100),
    }
    rates = {name: 1 / float(np.median(own)) for name, own in seconds_a_unit(ways, _TURNS).items()}
    return [
        {"way": name, "programs_per_s": rate, "times_python": rate / rates["plain Python"]}
        for name, rate in rates.items()
    ]


def _last(result: jaxgt.Result, name: str) -> Any:
    """Returns an array's last bin before the padding of a shorter run."""
    return result[name][:, np.count_nonzero(result["bin_ends"][0]) - 1]


def _genetic_rows(ax: Axes, text: str, result: jaxgt.Result) -> list[Row]:
    rows, goal = [], goal_of(text)
    for index, method in enumerate(METHODS):
        runs = result.select(method=method)
        programs, used = list(map(as_text, _last(runs, "program"))), _last(runs, "evaluations")
        claimed = zip(programs, _last(runs, "error") == 0, strict=True)
        solved = np.array([right and goal.is_met(goal.machine(), p) for p, right in claimed])
        needed, budget = np.sort(np.where(solved, used, np.inf)), 100 * int(runs["steps"][0])
        ends = [1e3, *needed[: solved.sum()], budget]
        shares = np.minimum(np.arange(len(ends)), solved.sum()) / len(solved)
        ax.step(ends, shares, where="post", color=colour(index), label=method)
        median = float(np.median(needed))
        row = {"text": text, "method": method, "seeds": len(solved), "solved": int(solved.sum())}
        row |= {"budget": budget, "median_evaluations": median if median < np.inf else np.nan}
        row |= {"ai_programmer": AI_PROGRAMMER[text]}
        if METHODS[method][2] is None:
            row |= {name: float(np.median(_last(runs, name))) for name in Rates._fields[:3]}
        rows.append(row)
    ax.axvline(AI_PROGRAMMER[text], color="black", linestyle="--", label="AI-Programmer's one run")
    ax.set(title=f'"{text}"', xscale="log", xlabel="Evaluations", ylabel="Share of seeds solved")
    ax.set_ylim(-0.03, 1.03)
    return rows


def _puzzle_row(task: str, runs: jaxgt.Result) -> Row:
    (search, _, unseen), program = PUZZLES[task], as_text(_last(runs, "program")[0])
    description = as_text(_last(runs, "description")[0]) if "description" in runs.names else ""
    return {
        "task": task,
        "search": type(search).__name__,
        "evaluations": int(_last(runs, "evaluations")[0]),
        "solved": search.goal.is_met(search.machine, program),
        "right_on_unseen": unseen.is_met(search.machine, program),
        "description": f"'{description}" * bool(description),  # as text, for a spreadsheet
        "program": f"'{program}",
    }


def report(results: Results, output: Output) -> None:
    title = "Genetic search for a program that prints a text"
    with output.figure("", title, (12, 4.2)) as (figure, rows):
        panels = figure.subplots(1, len(AI_PROGRAMMER), squeeze=False)[0]
        for ax, text in zip(panels, AI_PROGRAMMER, strict=True):
            rows += _genetic_rows(styled_axes(ax), text, results[""].select(text=text))
    print_rows(rows)
    puzzles = [_puzzle_row(task, results["puzzles"].select(task=task)) for task in PUZZLES]
    output.csv("puzzles", puzzles)
    print_rows([{name: str(cell).removeprefix("'") for name, cell in r.items()} for r in puzzles])
    output.table("speed", speeds())


SWEEP = Sweep("programs", __doc__, QUICK, FULL, studies, report)


@one_line_errors()
def main() -> None:
    own_target.add_flags(parser := SWEEP.parser())
    flags = SWEEP.parse(parser)
    if (target := own_target.target_of(parser, flags)) is None:
        SWEEP.run(flags)
    else:
        own_target.find_and_check(target, flags)

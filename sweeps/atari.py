"""The Atari Prediction Benchmark, from 275 inputs or binned pixels: Agent.v2 and tuned rivals."""

import argparse
from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.colors import PowerNorm

import jaxgt
from jaxgt.cli.terminal import one_line_errors
from jaxgt.problems.atari.screens import BINS, LARGE, SMALL
from sweeps._common import wide, wide_report
from sweeps._common.command import Results, Size, Sweep
from sweeps._common.output import Output, rows_of
from sweeps._common.wide_report import Request

_SHOWN_STEP, _LISTED = 1500, 8


def _frame(problem: jaxgt.Atari, step: int) -> Any:
    """Returns the first game's screen as the agent sees it, from 0 to 1."""
    params = problem.params()

    def advance(index: int, pair: Any) -> Any:
        state, (seen, _) = problem.step(params, pair[0])
        return state, seen

    first = advance(0, (problem.init(params, None), None))
    seen = np.asarray(jax.lax.fori_loop(1, step, advance, first)[1])
    return _on_screen(seen % BINS / BINS, LARGE) if problem.pixels else _on_screen(seen, SMALL)


def _on_screen(values: Any, shape: tuple[int, ...]) -> Any:
    return values[: np.prod(shape)].reshape(shape)


def draw_found(utility: Any, picked: list[int], problem: jaxgt.Atari, output: Output) -> None:
    """Draws each input's utility, and the head's picks, on the first game's screen."""
    game, (shape, each) = problem.games[0], (LARGE, BINS) if problem.pixels else (SMALL, 1)
    utility = _on_screen(np.asarray(utility), (*shape, each)).sum(axis=-1)
    picks = np.array([n // each for n in picked if n >= 0], int)
    rows, columns = np.unravel_index(picks[picks < utility.size], shape)
    title, caption = f"What Agent.v2 found in {game}", f"Seed 0, after {problem.rows:,} steps"
    with output.figure("found", title, (8.5, 5.4), caption) as (figure, table):
        screen, looked = figure.subplots(1, 2, subplot_kw={"xticks": [], "yticks": []})
        options: Any = {"aspect": 210 / 160 * shape[1] / shape[0], "interpolation": "nearest"}
        screen.imshow(_frame(problem, min(_SHOWN_STEP, problem.rows)), "gray", **options)
        image = looked.imshow(100 * utility, "magma", PowerNorm(0.5), **options)
        figure.colorbar(image, label="Share of the bold learner's utility (%)", shrink=0.8)
        looked.scatter(columns, rows, 90, "none", edgecolors="cyan", label="Picked for the head")
        looked.legend(loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False)
        screen.set_title("A frame, as it is given")
        looked.set_title("Where the wide layer looks")
        row, column = np.nonzero(utility >= 1e-5)
        table += rows_of({"row": row, "column": column, "utility": utility[row, column]})


def report_found(result: jaxgt.Result, problem: jaxgt.Atari, output: Output) -> None:
    game, agent = (
        problem.games[0],
        jaxgt.WideAgent(problem.num_inputs, max_active=problem.max_active),
    )
    params = agent.params(discount=problem.discount(problem.params()))
    like = jax.eval_shape(agent.init, params, jax.random.key(0))
    features: Any = agent.inspect(params, result.select(game=game, seed=0).state(like))
    draw_found(features.layer.utility, features.layer.picks.tolist(), problem, output)
    print(f"The head's best features in {game}:")
    print(*jaxgt.describe(features, problem.input_names)[:_LISTED], sep="\n")


def report(results: Results, output: Output, request: Request) -> None:
    wide_report.report(results, output, request)
    steps = int(max(result["steps"].max() for result in results.values()))
    problem = wide.problem(request.benchmark, steps, request.games, request.actions)
    if "v2" in request.methods:
        report_found(results[""], problem, output)
    if request.actions is None:
        problem.save_actions(folder := output.folder / "random_actions")
        print(f"A random policy played, and {folder} has its actions. See --actions.")


SWEEP = Sweep(
    "atari",
    __doc__,
    Size(1, 10_000, whole=False, unit="steps"),
    Size(3, 210_000, unit="steps"),
    wide_report.studies,
    report,
    full_takes="30 minutes on one core",
)
_FLAGS = {
    "--actions": {"type": Path, "metavar": "DIR", "help": "action files (default: random play)"},
    "--pixels": {"action": "store_true", "help": "binned pixels, in place of the 275 inputs"},
    "--games": {"nargs": "+", "metavar": "NAME", "help": "default: six, or Pong if quick"},
}


def _request(flags: argparse.Namespace) -> Request:
    games = dict.fromkeys(flags.games or wide.GAMES[: None if flags.full else 1])
    return Request("pixels" if flags.pixels else "atari", (), tuple(games), flags.actions)


@one_line_errors()
def main() -> None:
    wide_report.main(SWEEP, _request, *_FLAGS.items())


if __name__ == "__main__":
    main()

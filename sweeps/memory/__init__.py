"""An LSTM, a DNC and a grafted DNC, on copying and on bAbI (AutoML paper, 4.2)."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from matplotlib.axes import Axes

import jaxgt
from jaxgt.automl.dnc import babi
from jaxgt.automl.training import Objective, Params, Training
from jaxgt.base import State
from jaxgt.baselines.cells import Cell, Lstm
from jaxgt.cli.terminal import count, one_line_errors
from jaxgt.plots.style import colour
from sweeps._common import intervals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import draw_mean
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.stopwatch import seconds_a_unit
from sweeps.memory.tasks import LONGEST, MAX_GRADIENT_NORM, TEST_LENGTHS, Copying, Questions, encode

QUICK, FULL = Size(2, 3000, unit="updates"), Size(6, 10_000, unit="updates")
MODELS: dict[str, Cell] = {"LSTM": Lstm(64), "DNC": jaxgt.Dnc(), "graft": jaxgt.Dnc().grafted()}
_BINS = 20
_TURNS, _TIMED_UPDATES = 8, 20


class Task(NamedTuple):
    name: str
    title: str
    objective: Callable[[Cell], Objective]
    step_size: float
    share: float  # of the updates

    def part(self, model: str) -> str:
        return "" if (self.name, model) == ("copying", "DNC") else f"{self.name}_{model.lower()}"

    def job(self, model: str) -> Training:
        return Training(self.objective(MODELS[model]), MAX_GRADIENT_NORM)

    def study(self, model: str, size: Size) -> jaxgt.Study:
        updates = max(1, round(size.trials * self.share))
        bin_size = max(min(updates, 100), updates // _BINS)
        setting = jaxgt.Setting(self.job(model), Params(self.step_size), updates, bin_size)
        return jaxgt.Study(lambda: setting, seeds=size.seeds)


COPYING = Task("copying", "Copying 1 to 5 items", Copying, 1e-3, 1)


def babi_tasks(folder: Path, number: int) -> list[Task]:
    """Returns one of bAbI's tasks with its stories cut to two facts, if they can be, and whole."""
    whole = [babi.read_stories(path) for path in babi.find_files(folder, number)]
    short = [[cut for story in split for cut in babi.cut_short(story)] for split in whole]
    sentences = [sentence for split in whole for story in split for sentence in story]
    vocabulary = sorted({word for each in sentences for word in each.words + each.answers})

    def task(name: str, note: str, share: float, splits: list[list[babi.Story]]) -> Task:
        data = len(vocabulary), encode(splits[0], vocabulary), encode(splits[1], vocabulary)
        return Task(name, f"bAbI task {number}, {note}", lambda c: Questions(c, *data), 3e-3, share)

    kinds = ("short", "two facts", 0.4, short), ("babi", "whole", 0.3, whole)
    return [task(*kind) for kind in kinds if all(kind[-1])]


def studies(size: Size, tasks: list[Task]) -> Studies:
    return {task.part(model): task.study(model, size) for task in tasks for model in MODELS}


def _draw(ax: Axes, runs: Results, title: str, by_length: bool = False) -> None:
    for index, (model, result) in enumerate(runs.items()):
        errors = result["error_by_length"][:, -1] if by_length else result["error"]
        places = np.array(TEST_LENGTHS) if by_length else result["bin_ends"][0]
        style = {"color": colour(index), "label": model, "marker": "o" if by_length else "."}
        draw_mean(ax, places, result, 100 * errors, **style)
    ax.set(title=title, xlabel="Items" if by_length else "Updates")
    ax.set(ylabel="Test error, % (mean ± s.e.)", ylim=(0, None))


def _final_errors(task: Task, result: jaxgt.Result) -> dict[str, Any]:
    """Returns each run's last error in per cent, and those on sequences longer than in training."""
    errors = {task.name: result["error"][:, -1]}
    if "error_by_length" in result.names:
        longer = zip(TEST_LENGTHS, result["error_by_length"][:, -1].T, strict=True)
        errors |= {f"{task.name}, {n} items": own for n, own in longer if n > LONGEST}
    return {measure: 100 * own for measure, own in errors.items()}


@functools.partial(jax.jit, static_argnums=0)
def _train(job: Training) -> State:
    params = Params(step_size=1e-3)
    start = job.init(params, jax.random.key(0))
    return jax.lax.fori_loop(0, _TIMED_UPDATES, lambda _, state: job.step(params, state)[0], start)


def costs(task: Task) -> list[Row]:
    """Returns each model's time for an update, and its ratio to the DNC's."""

    def work(job: Training) -> int:
        jax.block_until_ready(_train(job))
        return _TIMED_UPDATES

    seconds = seconds_a_unit({m: functools.partial(work, task.job(m)) for m in MODELS}, _TURNS)
    return [
        {"task": task.name, "model": model, "ms_an_update": 1e3 * np.median(own)}
        | intervals.of_ratio(own, seconds["DNC"])
        for model, own in seconds.items()
    ]


def report(results: Results, output: Output, tasks: list[Task]) -> None:
    down, contrasts = 1 + len(tasks) // 2, []
    with output.figure("", "Does a second memory help?", (11, 0.6 + 3.4 * down)) as (figure, rows):
        panels = iter(figure.subplots(down, 2, squeeze=False).flat)
        for task in tasks:
            runs = {model: results[task.part(model)] for model in MODELS}
            _draw(next(panels), runs, task.title)
            if task is COPYING:
                _draw(next(panels), runs, "Copying longer sequences", by_length=True)
            finals = {model: _final_errors(task, result) for model, result in runs.items()}
            for measure in finals["DNC"]:
                for model, result in runs.items():
                    row: Row = {"task": measure, "model": model, "seeds": result.shape[-1]}
                    row["diverged"] = result["diverged"].sum()
                    row["error"], row["error_se"], _ = result.summary(finals[model][measure])
                    rows.append(row | {"updates": result["bin_ends"].max()})
                contrast = intervals.of_difference(finals["graft"][measure], finals["DNC"][measure])
                contrasts.append({"task": measure} | contrast)
        for spare in panels:
            spare.remove()
    print_rows(rows)
    print("The graft's error less the DNC's, in points, with a 95% interval:")
    output.table("graft", contrasts)
    speeds = [row for task in tasks for row in costs(task)]
    print("The ratio is to the DNC's time, with a 95% interval:")
    output.table("speed", speeds)


SWEEP = Sweep("memory", __doc__, QUICK, FULL, studies, report)


@one_line_errors()
def main() -> None:
    parser = SWEEP.parser()
    parser.add_argument("--data", type=Path, metavar="DIR", help="bAbI's files, such as en-10k")
    parser.add_argument("--task", type=count, metavar="N", help="of bAbI (default: 1)")
    flags = SWEEP.parse(parser)
    if flags.task and not flags.data:
        parser.error("--task is one of bAbI's; pass --data too")
    if not flags.data:
        print("No --data was given, so this runs copying alone, without bAbI.")
    SWEEP.run(flags, [COPYING, *(babi_tasks(flags.data, flags.task or 1) if flags.data else [])])

"""An LSTM, a DNC and a grafted DNC, on copying and on bAbI (AutoML paper, 4.2)."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import jaxgt
from jaxgt import plots
from jaxgt.automl.dnc import babi
from jaxgt.automl.training import Objective, Params, Training
from jaxgt.baselines.cells import Cell, Lstm
from jaxgt.cli.terminal import count, one_line_errors, print_table
from jaxgt.plots.curves import Curve, draw_band
from jaxgt.plots.style import colour, styled_axes
from sweeps._common import intervals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.thesis import new_figure
from sweeps.memory import timing
from sweeps.memory.tasks import LONGEST, TEST_LENGTHS, Copying, Questions, encode

MODELS: dict[str, Cell] = {"LSTM": Lstm(64), "DNC": jaxgt.Dnc(), "graft": jaxgt.Dnc().grafted()}
TITLES = {
    "copying": "Copying 1 to 5 items",
    "short": "bAbI task {}, two facts",
    "babi": "bAbI task {}, whole",
}
STEP_SIZES = {"copying": 1e-3, "short": 3e-3, "babi": 3e-3}
SHARES = {"copying": 1, "short": 0.4, "babi": 0.3}  # of the updates
_BINS, _LONGEST_GRADIENT = 20, 10.0
Tasks = dict[str, Callable[[Cell], Objective]]
COPYING: Tasks = {"copying": Copying}


def questions(folder: Path, task: int) -> Tasks:
    whole = [babi.read_stories(path) for path in babi.find_files(folder, task)]
    short = [[cut for story in split for cut in babi.cut_short(story)] for split in whole]
    sentences = [sentence for split in whole for story in split for sentence in story]
    vocabulary = sorted({word for each in sentences for word in each.words + each.answers})

    def lesson(splits: list[list[babi.Story]]) -> Callable[[Cell], Objective]:
        training, testing = (encode(split, vocabulary) for split in splits)
        return lambda cell: Questions(cell, len(vocabulary), training, testing)

    return {name: lesson(own) for name, own in (("short", short), ("babi", whole)) if all(own)}


def _part(task: str, model: str) -> str:
    return "" if (task, model) == ("copying", "DNC") else f"{task}_{model.lower()}"


def _job(lesson: Callable[[Cell], Objective], model: str) -> Training:
    return Training(lesson(MODELS[model]), _LONGEST_GRADIENT)


def studies(size: Size, tasks: Tasks = COPYING) -> Studies:
    """A study for each task and model."""

    def setting(task: str, model: str) -> jaxgt.Setting:
        updates = max(1, round(size.trials * SHARES[task]))
        bin_size = max(min(updates, 100), updates // _BINS)
        return jaxgt.Setting(_job(tasks[task], model), Params(STEP_SIZES[task]), updates, bin_size)

    return {
        _part(task, model): jaxgt.Study(functools.partial(setting, task, model), seeds=size.seeds)
        for task in tasks
        for model in MODELS
    }


def _draw(ax: Axes, runs: dict[str, jaxgt.Result], title: str, by_length: bool = False) -> None:
    for index, (model, result) in enumerate(runs.items()):
        errors = result["error_by_length"][:, -1] if by_length else result["error"]
        places = np.array(TEST_LENGTHS) if by_length else result["bin_ends"][0]
        style = {"color": colour(index), "label": model, "marker": "o" if by_length else "."}
        draw_band(styled_axes(ax), Curve(places, *result.summary(100 * errors)), **style)
    ax.set(title=title, xlabel="Items" if by_length else "Updates")
    ax.set(ylabel="Test error, % (mean ± s.e.)", ylim=(0, None))


def _finals(result: jaxgt.Result) -> dict[str, Any]:
    """Each measure's last errors, in per cent."""
    errors = {"": result["error"][:, -1]}
    if "error_by_length" in result.names:
        longer = zip(TEST_LENGTHS, result["error_by_length"][:, -1].T, strict=True)
        errors |= {f", {length} items": own for length, own in longer if length > LONGEST}
    return {measure: 100 * own for measure, own in errors.items()}


def report(results: Results, output: Output, tasks: Tasks = COPYING, number: int = 1) -> None:
    figure, rows, contrasts = new_figure(11, 0.6 + 3.4 * (1 + len(tasks) // 2)), [], []
    panels = iter(figure.subplots(1 + len(tasks) // 2, 2, squeeze=False).flat)
    for task in tasks:
        runs = {model: results[_part(task, model)] for model in MODELS}
        _draw(next(panels), runs, TITLES[task].format(number))
        if task == "copying":
            _draw(next(panels), runs, "Copying longer sequences", by_length=True)
        finals = {model: _finals(result) for model, result in runs.items()}
        for measure in finals["DNC"]:
            for model, result in runs.items():
                mean, se, _ = map(float, result.summary(finals[model][measure]))
                rows.append(
                    {"task": task + measure, "model": model, "seeds": result.shape[-1]}
                    | {"diverged": int(result["diverged"].sum()), "error": mean, "error_se": se}
                    | {"updates": int(result["bin_ends"].max())}
                )
            contrast = intervals.of_difference(finals["graft"][measure], finals["DNC"][measure])
            contrasts.append({"task": task + measure} | contrast)
    plots.legend_beside(figure)
    output.figure("", figure, "Does a second memory help?", rows)
    output.table("graft", contrasts)
    print_table(rows)
    print("The graft's error less the DNC's, in points, with a 95% interval:")
    print_table(contrasts)
    costs = [
        {"task": task, **row}
        for task, lesson in tasks.items()
        for row in timing.costs({name: _job(lesson, name) for name in MODELS}, "DNC")
    ]
    output.table("speed", costs)
    print("The ratio is to the DNC's time, with a 95% interval:")
    print_table(costs)


SWEEP = Sweep(
    "memory",
    __doc__,
    Size(2, 3000, unit="updates"),
    Size(6, 10_000, unit="updates"),
    studies,
    report,
)


def main() -> None:
    parser = SWEEP.parser()
    parser.add_argument("--data", type=Path, metavar="DIR", help="bAbI's files, such as en-10k")
    parser.add_argument("--task", type=count, metavar="N", help="of bAbI (default: 1)")
    flags = SWEEP.parse(parser)
    if flags.task and not flags.data:
        parser.error("--task is one of bAbI's; pass --data too")
    with one_line_errors():
        tasks = COPYING | (questions(flags.data, flags.task or 1) if flags.data else {})
        if not flags.data:
            print("No --data was given, so this runs copying alone, without bAbI.")
        dataclasses.replace(
            SWEEP,
            studies=functools.partial(studies, tasks=tasks),
            report=functools.partial(report, tasks=tasks, number=flags.task or 1),
        ).run(flags)

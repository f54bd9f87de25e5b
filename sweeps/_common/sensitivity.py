"""The thesis's parameter studies: its agent's error against one setting, at ISI 10."""

from typing import Any

from jaxgt import plots
from jaxgt.study.grids import Axes
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, print_rows
from sweeps._common.tasks import CONDITIONING, FULL


def sensitivity_sweep(
    name: str, about: str | None, quick: Size, grid: Axes, title: str, xlabel: str, **options: Any
) -> Sweep:
    """Returns a command that draws the mean and the median MSRE against the grid's first axis."""
    task, x = CONDITIONING[10], next(iter(grid))
    title += ", on trace conditioning at ISI 10"

    def studies(size: Size) -> Studies:
        return {"": task.study(size, grid)}

    def report(results: Results, output: Output) -> None:
        with output.figure("", title, (11, 4.8)) as (figure, rows):
            for ax, median in zip(figure.subplots(1, 2), (False, True), strict=True):
                plots.sensitivity(results[""], x, ax=ax, median=median, **options)
                plots.ideal_line(task.ideal().msre, ax=ax).set_xlabel(xlabel)
            rows += results[""].table()
        print_rows(rows)

    return Sweep(name, about, quick, FULL, studies, report)

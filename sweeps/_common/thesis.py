"""The thesis's tasks, and how each method looks in every figure."""

from typing import Any, NamedTuple

from matplotlib.figure import Figure

import jaxgt
from jaxgt import plots
from jaxgt.study.grids import Grid
from sweeps._common.command import Size

FULL = Size(seeds=30, trials=20_000)


class Task(NamedTuple):
    problem: jaxgt.TraceConditioning | jaxgt.TracePatterning
    isi: int
    agent: jaxgt.ThesisAgent

    @property
    def is_patterning(self) -> bool:
        return isinstance(self.problem, jaxgt.TracePatterning)

    @property
    def title(self) -> str:
        return "Trace patterning" if self.is_patterning else f"Trace conditioning, ISI {self.isi}"

    @property
    def slug(self) -> str:
        return "patterning" if self.is_patterning else f"isi{self.isi}"

    def ideal(self, discount: float | None = None) -> jaxgt.IdealPredictor:
        return self.problem.ideal(self.problem.params(isi=self.isi), discount)

    def study(self, size: Size, grid: Grid | None = None, **options: Any) -> jaxgt.Study:
        """Of the thesis preset, unless the options or the grid name another agent."""
        options = {"agent": self.agent, "seeds": size.seeds, "trials": size.trials, **options}
        return jaxgt.prediction_study(
            problem=self.problem, grid=grid, settings={"isi": self.isi}, **options
        )


CONDITIONING = {
    isi: Task(jaxgt.TraceConditioning(), isi, jaxgt.Agent.thesis(12, 10 * isi))
    for isi in (10, 20, 30)
}
PATTERNING = Task(jaxgt.TracePatterning(), 10, jaxgt.Agent.thesis(17, 200, 60))

# Okabe and Ito's colours. Designed representations are dashed as well.
PRESET_COLOUR = "#0072B2"
STYLES: dict[Any, dict[str, Any]] = {
    "uniform": {"color": PRESET_COLOUR},
    "imprints and traces": {"color": PRESET_COLOUR},
    "weighted": {"color": "#E69F00"},
    "weighted + inherit": {"color": "#D55E00"},
    "fixed": {"color": "#009E73"},
    "traces alone": {"color": "#882255"},
    "presence": {"color": "#777777", "linestyle": (0, (1, 1))},
    "microstimulus": {"color": "#CC79A7", "linestyle": (0, (4, 1))},
    "tile-coded": {"color": "#56B4E9", "linestyle": (0, (4, 1, 1, 1))},
}


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def sensitivity_figure(result: jaxgt.Result, x: str, label: str, **options: Any) -> Figure:
    """MSRE at ISI 10 against one axis: the mean, and beside it the median."""
    figure = new_figure(11, 4.8)
    panels = figure.subplots(1, 2)
    for ax, statistic in zip(panels, ("mean", "median"), strict=True):
        plots.sensitivity(result, x, ax=ax, median=statistic == "median", **options)
        plots.ideal_line(CONDITIONING[10].ideal().msre, ax=ax)
        ax.set_xlabel(label)
    plots.legend_beside(figure)
    return figure

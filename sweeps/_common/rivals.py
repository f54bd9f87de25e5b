"""The rivals that learn by gradient, and the settings among which each is tuned."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jaxgt
from jaxgt.base import Predictor
from jaxgt.baselines.cells import Cell
from jaxgt.study.grids import expand
from sweeps._common.tasks import TASKS, Task

Candidate = dict[str, Any]


class Rival(NamedTuple):
    agent: Callable[[int], Predictor]
    shapes: tuple[Candidate, ...]
    axes: dict[str, list[float]]
    rungs: int = 3  # fewer where those use up its budget
    tasks: tuple[str, ...] = tuple(TASKS)

    def candidates(self) -> list[Candidate]:
        points = expand(self.axes)[1]
        return [shape | point for shape in self.shapes for point in points]

    def point(self, task: Task, candidate: Candidate, trials: int) -> dict[str, Any]:
        if "stages" in candidate:  # each has an equal share of the run
            share = max(1, task.steps(trials) // candidate["stages"])
            candidate = candidate | {"stage_steps": share}
        return task.point(self.agent(task.problem.num_inputs), **candidate)


def _shapes(names: str, *rows: tuple[Any, ...]) -> tuple[Candidate, ...]:
    return tuple(dict(zip(names.split(), row, strict=True)) for row in rows)


def _bptt(cell: str, small: int, large: int) -> Rival:
    rows = (cell, small, 20, 20), (cell, small, 80, 40), (cell, large, 40, 40)
    shapes = _shapes("cell units truncation update_every", *rows)
    return Rival(jaxgt.BpttAgent, shapes, {"step_size": [3e-4, 1e-3, 3e-3], "lambda_": [0, 0.9, 1]})


def _automl_cell(cell: Cell) -> Rival:
    """Returns BPTT on a cell of the AutoML paper. These are slow, so it has one size and task."""
    agent = functools.partial(jaxgt.BpttAgent, cell=cell)
    axes: dict[str, list[float]] = {"step_size": [3e-4, 1e-3, 3e-3], "lambda_": [0.9, 1]}
    return Rival(agent, _shapes("truncation update_every", (20, 40)), axes, 2, ("isi10",))


_STEP_SIZES = [3e-5, 1e-4, 3e-4, 1e-3]
RIVALS = {
    "BPTT, LSTM": _bptt("lstm", 16, 24),
    "BPTT, GRU": _bptt("gru", 16, 24),
    "BPTT, RNN": _bptt("rnn", 32, 48),
    "BPTT, DNC": _automl_cell(jaxgt.Dnc(units=16, slots=8, width=8, heads=1)),
    "BPTT, arithmetic LSTM": _automl_cell(jaxgt.ArithmeticLstm()),
    "RTU": Rival(
        jaxgt.RtuAgent,
        _shapes("units nonlinear", *((n, kind) for n in (16, 32, 64) for kind in (False, True))),
        {"step_size": _STEP_SIZES, "lambda_": [0, 0.9, 0.99]},
    ),
    "CCN": Rival(
        jaxgt.CcnAgent,
        _shapes("stages columns", (1, 8), (1, 16), (2, 8), (4, 4)),
        {"step_size": _STEP_SIZES, "lambda_": [0.9, 0.99], "variance_floor": [0.001, 0.1]},
        rungs=2,
    ),
    "RTRL": Rival(
        jaxgt.RtrlAgent,
        _shapes("cell units", ("gru", 4), ("lstm", 4), ("rnn", 8), ("gru", 8)),
        {"step_size": _STEP_SIZES, "lambda_": [0, 0.9, 0.99]},
        rungs=2,
    ),
}

"""When does a DNC that is trained on 1 to 5 items copy longer sequences?

This study varies the controller's size and the step-size. It tests each network with the memory
that it was trained with, with a larger one, and with one slot, to show whether it needs a memory.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jax import lax

import jaxgt
from jaxgt.automl.training import Params, Training
from jaxgt.baselines.cells import Cell, Lstm
from jaxgt.plots.style import colour, styled_axes
from jaxgt.study.job import Outputs
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, Row, print_rows
from sweeps.memory.tasks import LONGEST, MAX_GRADIENT_NORM, Copying, copying_error


class Model(NamedTuple):
    cell: Cell
    step_size: float = 0.01
    updates_factor: int = 1


MODELS = {
    "DNC of 16 units": Model(jaxgt.Dnc(16)),
    "DNC of 64 units": Model(jaxgt.Dnc(64)),
    "graft of 16 units": Model(jaxgt.Dnc(16).grafted()),
    "LSTM of 16 units": Model(Lstm(16)),
    "LSTM of 64 units": Model(Lstm(64)),
    "DNC of 16 units, small steps": Model(jaxgt.Dnc(16), 0.001, 5),
    "DNC of 64 units, small steps": Model(jaxgt.Dnc(64), 0.001, 5),
}
LENGTHS = 5, 10, 20, 40
# The largest memory has a slot for every step of the longest test, as a DNC may write at each.
TEST_SLOTS = {"96 slots": 96, "as trained": None, "1 slot": 1}
QUICK = Size(1, 1000, whole=False, unit="updates")
FULL = Size(10, 2000, unit="updates")
_TEST_BATCH, _SOLVED_BELOW = 32, 1  # the second is in per cent of bits


def with_slots(cell: Any, slots: int | None) -> Any:
    """Returns the cell with each of its memories resized. It takes the same weights."""
    if slots is None or not isinstance(cell, jaxgt.Dnc):
        return cell
    return dataclasses.replace(cell, slots=slots, controller=with_slots(cell.controller, slots))


@dataclasses.dataclass(frozen=True)
class LongCopying(Copying):
    """The same training as `Copying`, with a test at each size of memory and each length."""

    def test(self, task: None, weights: Any) -> Outputs:
        lengths = np.repeat(np.array(LENGTHS)[:, None], _TEST_BATCH, axis=1)

        def errors(cell: Cell) -> Any:
            return lax.map(lambda row: copying_error(cell, weights, row, max(LENGTHS)), lengths)

        return {name: errors(with_slots(self.cell, slots)) for name, slots in TEST_SLOTS.items()}


def studies(size: Size) -> Studies:
    def setting(model: str) -> jaxgt.Setting:
        cell, step_size, factor = MODELS[model]
        job, updates = Training(LongCopying(cell), MAX_GRADIENT_NORM), factor * size.trials
        return jaxgt.Setting(job, Params(step_size), updates, bin_size=updates)

    models = [name for name in MODELS if size.whole or name.endswith("16 units")]
    return {"": jaxgt.Study(setting, {"model": models}, seeds=size.seeds)}


def _rows(model: str, memory: str, runs: jaxgt.Result) -> list[Row]:
    """Returns a row for each length, with errors in per cent of bits."""
    rows = []
    for length, errors in zip(LENGTHS, 100 * runs[memory][:, -1].T, strict=True):
        row: Row = {"model": model, "memory": memory, "items": length, "seeds": len(errors)}
        row |= {"step_size": MODELS[model].step_size, "updates": runs["bin_ends"].max()}
        row["diverged"], row["solved"] = runs["diverged"].sum(), np.sum(errors < _SOLVED_BELOW)
        row["error"], row["error_se"], row["median_error"] = runs.summary(errors)
        rows.append(row)
    return rows


def report(results: Results, output: Output) -> None:
    title, result = f"Copying, after training on 1 to {LONGEST} items", results[""]
    noted = output.noting("; small steps get 5 times the updates. Lines are medians; dots, seeds.")
    with noted.figure("", title, (13, 4.2)) as (figure, rows):
        panels = figure.subplots(1, len(TEST_SLOTS), sharey=True)
        for ax, memory in zip(map(styled_axes, panels), TEST_SLOTS, strict=True):
            for index, model in enumerate(map(str, result.axes["model"])):
                runs = result.select(model=model)
                own, errors = _rows(model, memory, runs), 100 * runs[memory][:, -1]
                places = np.array(LENGTHS) * 1.03 ** (index - len(MODELS) // 2)  # side by side
                medians = [row["median_error"] for row in own]
                ax.plot(places, medians, color=colour(index), label=model)
                ax.scatter(np.tile(places, len(errors)), errors, 10, color=colour(index), alpha=0.6)
                rows += own
            ax.set(title=f"Memory at test: {memory}", xlabel="Items", xscale="log")
            ax.set_xticks(LENGTHS, map(str, LENGTHS))
            ax.minorticks_off()
        panels[0].set_ylabel("Wrong bits, % (chance is 50)")
    print_rows(rows, without="step_size seeds")


SWEEP = Sweep("memory.lengths", __doc__, QUICK, FULL, studies, report, "15 minutes on one core")

if __name__ == "__main__":
    SWEEP.main()

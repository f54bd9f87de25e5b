"""The default agent under any step-sizes, in other units, with noise, and on very long runs."""

import dataclasses
from typing import NamedTuple

import jax
from jax import Array

import jaxgt
from jaxgt import plots
from jaxgt._xla.random import Stream
from jaxgt.base import State
from jaxgt.io.names import stored
from jaxgt.plots.curves import error_curve
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import STYLES
from sweeps._common.output import Output, Row, rows_of
from sweeps._common.tasks import TASKS, WrappedTask, default_agent_on, tasks_in
from sweeps.stepsize_grid import GRID


@stored(
    "Alteration", "input_scale input_shift input_noise cumulant_scale cumulant_shift cumulant_noise"
)
class Alteration(NamedTuple):
    input_scale: float = 1.0
    input_shift: float = 0.0
    input_noise: float = 0.0  # a standard deviation
    cumulant_scale: float = 1.0
    cumulant_shift: float = 0.0
    cumulant_noise: float = 0.0


@stored("Altered", "task")
@dataclasses.dataclass(frozen=True)
class Altered(WrappedTask):
    """A task in other units, or with noise."""

    def params(self, **values: float) -> Alteration:
        return Alteration(**{name: float(value) for name, value in values.items()})

    def init(self, params: Alteration, key: Array) -> State:
        noise = Stream.from_key(jax.random.fold_in(key, 1))
        return self.inner.problem.init(self.inner.params(), key), noise

    def step(self, params: Alteration, state: State) -> tuple[State, tuple[Array, Array]]:
        inner, (observation, cumulant) = self.inner.problem.step(self.inner.params(), state[0])
        noise = state[1].normal(0, self.num_inputs + 1)
        observation = params.input_scale * observation + params.input_noise * noise[1:]
        cumulant = params.cumulant_scale * cumulant + params.cumulant_noise * noise[0]
        sample = observation + params.input_shift, cumulant + params.cumulant_shift
        return (inner, state[1].advance()), sample


STEP_SIZES = {
    "step_size": [1e-4, *GRID["step_size"], 1.0],
    "meta_step_size": [*GRID["meta_step_size"], 1.0],
}
ALTERATIONS: dict[str, dict[str, float]] = {
    "unaltered": {},
    "× 0.001": {"input_scale": 1e-3, "cumulant_scale": 1e-3},
    "× 1,000": {"input_scale": 1e3, "cumulant_scale": 1e3},
    "+ 1,000": {"input_shift": 1e3, "cumulant_shift": 1e3},
    "inputs × −1,000": {"input_scale": -1e3},
    "input noise 0.2": {"input_noise": 0.2},
    "all noise 1": {"input_noise": 1, "cumulant_noise": 1},
    "constant inputs": {"input_scale": 0, "input_shift": 5},
    "all constant": {"input_scale": 0, "input_shift": 5, "cumulant_scale": 0, "cumulant_shift": 5},
}
LONGER = 25  # times the other runs' length


def studies(size: Size) -> Studies:
    tasks = default_agent_on(("isi10", "patterning") if size.whole else ("isi10",))
    altered = {name: {"agent": tasks[name]["agent"], "problem": Altered(name)} for name in tasks}
    return {
        "": size.study(STEP_SIZES, settings=tasks["isi10"]),
        "units": size.study({"task": altered, "stream": ALTERATIONS}),
        "long": Size(-(-size.seeds // 2), LONGER * size.trials).study({"task": tasks}),
    }


def _step_sizes(result: jaxgt.Result, output: Output) -> None:
    title = "The default agent's step-sizes, on conditioning at ISI 10"
    with output.figure("", title, (8, 4.5)) as (figure, rows):
        ax = plots.sensitivity(result, "step_size", "final_rmsre", ax=figure.subplots(), log_x=True)
        plots.ideal_line(TASKS["isi10"].ideal().rmsre, ax=ax).tick_params("x", rotation=45)
        rows += result.table()
    inner = [r["final_rmsre"] for r in rows if all(r[name] in GRID[name] for name in GRID)]
    print(f"{result['diverged'].sum()} of {result['diverged'].size} runs diverged.")
    print(f"On the thesis's grid, the worst setting ÷ the best is {max(inner) / min(inner):.3f}.\n")


def _in_own_units(row: Row, result: jaxgt.Result) -> Row:
    scale = ALTERATIONS[row["stream"]].get("cumulant_scale", 1) or 1
    errors = {name: row[name] / scale for name in row if name.startswith("final_rmsre")}
    plain = result.select(task=row["task"], stream="unaltered").summary("final_rmsre").mean
    return row | errors | {"to_unaltered": errors["final_rmsre"] / float(plain)}


def _long(result: jaxgt.Result, output: Output) -> None:
    caption = f"{result.shape[-1]} seeds, {result['steps'].max():,} steps"
    with output.figure("long", "The default agent on long runs", (8, 4), caption) as (figure, rows):
        ax = figure.subplots()
        for task in tasks_in(result):
            steps, error, *_ = error_curve(result.select(task=task.name), 2 * LONGER)
            ratio = error / task.ideal().rmsre
            ax.plot(steps / 1e6, ratio, ".-", label=task.title)
            rows += rows_of({"task": task.name, "steps": steps, "rmsre": error, "ratio": ratio})
        ax.axhline(1, label="ideal predictor", **STYLES["ideal"])
        ax.set(xlabel="Millions of steps", ylabel="RMSRE ÷ the ideal's")
        ax.legend()


def report(results: Results, output: Output) -> None:
    units = results["units"]
    _step_sizes(results[""], output)
    output.table("units", [_in_own_units(row, units) for row in units.table("final_rmsre")])
    _long(results["long"], output)


SWEEP = Sweep("robustness", __doc__, Size(2, 2000, whole=False), Size(3, 20_000), studies, report)

if __name__ == "__main__":
    SWEEP.main()

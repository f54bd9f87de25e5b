"""Why a NALUB cell does not learn x + 3, and which remedies help it to.

Its training error has a local minimum at which the gate blends the two paths, and the exact
solution lies beyond a ridge. This study draws that landscape, and tries four ways across it.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import least_squares
from scipy.special import expit

import jaxgt
from jaxgt._xla.random import Stream
from jaxgt.automl.training import Params, Training
from jaxgt.plots.style import colour, styled_axes
from jaxgt.study.job import Outputs
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, Row
from sweeps.arithmetic import TASKS, allowed_error
from sweeps.arithmetic.tasks import TEST_STREAM, Function


class Remedy(NamedTuple):
    kind: str = "nalub"
    step_size: float = 0.1
    gate_scale: float = 1.0  # multiplies the gate's initial weights
    gate_penalty: float = 0.0  # the weight in the loss of g(1 − g), where g is the gate


REMEDIES = {
    "none": Remedy(),
    "larger steps": Remedy(step_size=1.0),
    "gate penalty": Remedy(gate_penalty=1.0),
    "wide initial gate": Remedy(gate_scale=5.0),
    "separate biases": Remedy("nalub_separate"),
}
FUNCTIONS = "x + 3", "2x", "x + y", "x × y", "x ÷ y"
QUICK, FULL = Size(8, 20_000, unit="updates"), Size(32, 20_000, unit="updates")
_BATCH, _RESTARTS, _GATE_WEIGHTS = 32, 16, np.arange(-60, 101) / 10


@dataclasses.dataclass(frozen=True)
class GatedFunction(Function):
    """One gated unit. The task is the function's index, and the weight of the gate's penalty."""

    gate_scale: float = 1.0

    def init(self, key: Array) -> list[Any]:
        (weights,) = super().init(key)
        return [weights | {"gate": self.gate_scale * weights["gate"]}]

    def loss(self, task: Any, weights: Any, stream: Stream) -> Array:
        index, penalty = task
        gates = jax.nn.sigmoid(weights[0]["gate"] @ self.training_inputs(stream))
        loss: Array = super().loss(index, weights, stream) + penalty * jnp.mean(gates * (1 - gates))
        return loss

    def test(self, task: Any, weights: Any) -> Outputs:
        """Adds the squared error on a fixed batch from the training range, and a gate weight."""
        fit = super().loss(task[0], weights, TEST_STREAM)
        return super().test(task[0], weights) | {"fit": fit, "gate": weights[0]["gate"][0, 0]}


def studies(size: Size) -> Studies:
    def setting(task: str, remedy: str) -> jaxgt.Setting:
        (num_inputs, index), (kind, step_size, scale, penalty) = TASKS[task], REMEDIES[remedy]
        objective = GatedFunction((jaxgt.ArithmeticUnit(kind, 1),), num_inputs, _BATCH, scale)
        return jaxgt.Setting(Training(objective), Params(step_size, (index, penalty)), size.trials)

    grid = {"task": list(FUNCTIONS), "remedy": list(REMEDIES)}
    return {"": jaxgt.Study(setting, grid, seeds=size.seeds)}


def best_fit(gate_weight: float) -> Row:
    """Returns the weight and bias with which a NALUB best fits x + 3, if its gate is held fixed."""
    training, testing = np.linspace(1, 2, 65), np.linspace(2, 6, 65)

    def errors(free: Any, x: Any) -> Any:
        (weight, bias), gate = free, expit(gate_weight * x)
        return gate * (weight * x + bias) + (1 - gate) * np.exp(bias) * x**weight - (x + 3)

    free = least_squares(errors, [0.5, 2], bounds=([-1, -9], [1, 9]), args=(training,)).x
    return {
        "gate_weight": gate_weight,
        "weight": free[0],
        "bias": free[1],
        "training_mse": np.mean(errors(free, training) ** 2),
        "test_error": np.sqrt(np.mean(errors(free, testing) ** 2) / np.mean((testing + 3) ** 2)),
    }


def _row(task: str, remedy: str, runs: jaxgt.Result) -> Row:
    met = runs["error"] < allowed_error(task)
    fits = np.nan_to_num(runs["fit"][:_RESTARTS, -1], nan=np.inf)  # these see no test input
    return {
        "task": task,
        "remedy": remedy,
        "seeds": len(met),
        "diverged": runs["diverged"].sum(),
        "solved_at_end": met[:, -1].sum(),
        "solved_at_any_check": met.any(axis=1).sum(),
        f"error_of_best_of_{_RESTARTS}": runs["error"][fits.argmin(), -1],
    }


def report(results: Results, output: Output) -> None:
    result, title = results[""], "A NALUB's error on x + 3, against its gate's weight"
    noted = output.noting(". Runs that end beyond the curve's range are drawn at its ends.")
    with noted.figure("landscape", title, (9, 4.5)) as (figure, rows):
        ax = styled_axes(figure.subplots())
        rows += map(best_fit, _GATE_WEIGHTS)
        lowest = [row["training_mse"] for row in rows]
        ax.plot(_GATE_WEIGHTS, lowest, color="black", label="the best weight and bias")
        for index, remedy in enumerate(("none", "wide initial gate")):
            runs = result.select(task="x + 3", remedy=remedy)
            gates = np.clip(runs["gate"][:, -1], _GATE_WEIGHTS[0], _GATE_WEIGHTS[-1])
            label = f"runs' ends; remedy: {remedy}"
            style: Row = {"color": colour(index), "marker": "ox"[index], "alpha": 0.7}
            ax.scatter(gates, runs["fit"][:, -1], label=label, **style)
        ax.set(yscale="log", ylabel="Mean squared error on the training range")
        ax.set_xlabel("The gate's weight G: multiplies on the left, adds on the right")
    rows = [_row(t, r, result.select(task=t, remedy=r)) for t in FUNCTIONS for r in REMEDIES]
    output.table("", rows)


SWEEP = Sweep("arithmetic.remedies", __doc__, QUICK, FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()

"""Agent.v2 on the two standard tasks of reservoir computing: NARMA-10 and memory capacity."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import stats

import jaxgt
from jaxgt._xla.random import Stream
from jaxgt.base import State
from sweeps._common import signals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.tasks import NoParams

DELAYS = 150
_NARMA_STEPS, _SCORED, _SPARE_SEEDS = 6200, 2000, 4


@dataclasses.dataclass(frozen=True)
class Delays:
    """White noise, whose k-th next cumulant is the input of k steps ago, for k from 1."""

    count: int
    num_inputs: int = 1

    def params(self) -> NoParams:
        return NoParams()

    def discount(self, params: NoParams) -> float:
        return 0.0

    def init(self, params: NoParams, key: Array) -> State:
        return Stream.from_key(key), jnp.zeros(self.count + 1, jnp.float32)

    def step(self, params: NoParams, state: State) -> tuple[State, tuple[Array, Array]]:
        stream, line = state
        noise = stream.normal(0, 1)
        return (stream.advance(), jnp.append(noise, line[:-1])), (noise, line[1:])


def studies(size: Size) -> Studies:
    narma = signals.point(jaxgt.Agent.v2(1), "narma10", raw=True)
    delays = {"agent": jaxgt.Agent.v2(1, num_predictions=DELAYS), "problem": Delays(DELAYS)}
    last = {"record": slice(-_SCORED - 1, None)}
    return {
        "": signals.study(None, size.seeds + _SPARE_SEEDS, _NARMA_STEPS, settings=narma, **last),
        "capacity": signals.study(None, size.seeds, size.trials, settings=delays, **last),
    }


def _pairs(result: jaxgt.Result) -> tuple[np.ndarray, np.ndarray]:
    """Returns each recorded prediction and its target, which no update had yet seen."""
    return result["recorded_prediction"][:, :-1], result["recorded_cumulant"][:, 1:]


def capacity(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns each run's sum of squared correlations. Arrays are [runs, steps, delays]."""
    first, second = (x - x.mean(axis=1, keepdims=True, dtype=float) for x in (predictions, targets))
    sizes = np.sum(first**2, axis=1) * np.sum(second**2, axis=1)
    squares = np.sum(first * second, axis=1) ** 2 / np.where(sizes > 0, sizes, np.inf)
    return np.asarray(squares.sum(axis=1))


def report(results: Results, output: Output) -> None:
    predictions, targets = _pairs(results[""])
    # NARMA-10 itself sometimes diverges, and the protocol draws such a run again.
    sound = np.flatnonzero(np.all(np.abs(targets) < 10, axis=1))[: results["capacity"].shape[-1]]
    misses = np.sqrt(np.mean((predictions - targets)[sound] ** 2, axis=1))
    scores = {
        "NARMA-10, NRMSE": misses / targets[sound].std(axis=1),
        "memory capacity": capacity(*_pairs(results["capacity"])),
    }
    rows = [
        {"task": task, "runs": len(own), "mean": float(own.mean()), "se": float(stats.sem(own))}
        for task, own in scores.items()
    ]
    output.table("", rows)


_SIZES = Size(2, 40_000, unit="steps"), Size(5, signals.STEPS, unit="steps")
SWEEP = Sweep("reservoir_tasks", __doc__, *_SIZES, studies, report)

if __name__ == "__main__":
    SWEEP.main()

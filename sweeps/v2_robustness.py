"""Agent.v2 after glitches, with useless inputs, with little to learn, and on a long run."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxgt
from jaxgt.base import State
from sweeps._common import signals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, Row, rows_of


class Fault(NamedTuple):
    """What goes wrong with the first input, or with the cumulant, over some steps."""

    start: float = 0.0
    length: float = 0.0
    value: float = 0.0
    of_cumulant: float = 0.0
    spare: float = 0.0  # one more input is this constant, plus `copied` times the first
    copied: float = 0.0
    unit: float = 1.0  # of all the inputs


@dataclasses.dataclass(frozen=True)
class Faulty:
    signal: jaxgt.Signal

    @property
    def num_inputs(self) -> int:
        return self.signal.num_inputs + 1

    def params(self, **values: float) -> Fault:
        return Fault(**{name: float(value) for name, value in values.items()})

    def discount(self, params: Fault) -> float:
        return signals.discount_of(self.signal.name)

    def init(self, params: Fault, key: Array) -> State:
        return self.signal.init(self.signal.params(), key), jnp.int32(0)

    def step(self, params: Fault, state: State) -> tuple[State, tuple[Array, Array]]:
        inner, (seen, cumulant) = self.signal.step(self.signal.params(), state[0])
        is_on = (state[1] >= params.start) & (state[1] < params.start + params.length)
        seen = params.unit * jnp.append(seen, params.spare + params.copied * seen[0])
        seen = jnp.where(
            is_on & (params.of_cumulant == 0) & (np.arange(len(seen)) == 0), params.value, seen
        )
        cumulant = jnp.where(is_on & (params.of_cumulant > 0), params.value, cumulant)
        return (inner, state[1] + 1), (seen, cumulant)


STREAMS, PLAIN = ("product", "pendulum"), ("random_walk", "ramp", "noise")
LONGER = 250  # times the other runs' length


def faults(steps: int) -> dict[str, dict[str, float]]:
    half = {"start": steps // 2}
    return {
        "none": {},
        "25 steps of −999": half | {"length": 25, "value": -999},
        "a cumulant of 10⁶": half | {"length": 1, "value": 1e6, "of_cumulant": 1},
        "1,000 steps of NaN": half | {"length": 1000, "value": np.nan},
        "a first value of 10⁹": {"length": 1, "value": 1e9},
        "a constant input": {"spare": 1000},
        "a duplicated input": {"copied": 1},
        "an input that is never there": {"spare": np.nan},
        "inputs × 10⁹": {"unit": 1e9},
    }


def studies(size: Size) -> Studies:
    faulty = {}
    for name in STREAMS if size.whole else STREAMS[:1]:
        problem = Faulty(jaxgt.Signal(name))
        faulty[name] = {"agent": jaxgt.Agent.v2(problem.num_inputs), "problem": problem}
    parts = {
        "": signals.study({"stream": faulty, "fault": faults(size.trials)}, size.seeds, size.trials)
    }
    if not size.whole:
        return parts
    plain = {
        n: signals.point(jaxgt.Agent.v2(jaxgt.Signal(n).num_inputs), n, raw=True) for n in PLAIN
    }
    plain["linear"] = signals.point(jaxgt.LinearAgent(3), "noise", raw=True)
    long = signals.point(jaxgt.Agent.v2(1), "narma", raw=True)
    return parts | {
        "plain": signals.study({"stream": plain}, size.seeds, size.trials),
        "long": signals.study(None, 1, LONGER * size.trials, settings=long),
    }


def _recoveries(result: jaxgt.Result, stream: str) -> list[Row]:
    """Compares errors with the clean run's: a tenth of the run after its middle, and at its end."""
    squares = result.select(stream=stream)["binned_msre"].astype(float)
    bins = squares.shape[-1]
    spans = {
        "soon_after": slice(bins * 55 // 100, bins * 60 // 100),
        "final": slice(bins * 3 // 4, None),
    }
    errors = {
        name: np.sqrt(squares[..., span].mean(axis=-1)).mean(axis=-1)
        for name, span in spans.items()
    }
    ratios = {name: error / error[0] for name, error in errors.items()}
    return rows_of({"stream": stream, "fault": list(result.axes["fault"])} | ratios)[1:]


def _plain(result: jaxgt.Result) -> list[Row]:
    errors = dict(
        zip(result.axes["stream"], signals.last_quarter(result).mean(axis=-1), strict=True)
    )
    # Each step of the walk has a deviation of 1, and the ramp rises by 1: the last value's errors.
    rivals = [("last value", 1), ("last value", 1), ("LinearAgent", errors["linear"])]
    return [
        {"stream": name, "rival": rival, "ratio": float(errors[name] / error)}
        for name, (rival, error) in zip(PLAIN, rivals, strict=True)
    ]


def report(results: Results, output: Output) -> None:
    streams = results[""].axes["stream"]
    output.table("", [row for stream in streams for row in _recoveries(results[""], str(stream))])
    if "plain" in results:
        output.table("plain", _plain(results["plain"]))
        squares = results["long"]["binned_msre"][0].reshape(10, -1).mean(axis=1)
        steps = int(results["long"]["steps"][0]) * np.arange(1, 11) // 10
        errors = np.sqrt(squares) / signals.unit("narma", raw=True)
        output.table("long", rows_of({"steps": steps, "error": errors}))


_SIZES = Size(2, 40_000, whole=False, unit="steps"), Size(5, signals.STEPS, unit="steps")
SWEEP = Sweep("v2_robustness", __doc__, *_SIZES, studies, report, "15 minutes on two cores")

if __name__ == "__main__":
    SWEEP.main()

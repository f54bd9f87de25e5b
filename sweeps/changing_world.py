"""Recovery after the ISI, the CS or the pattern changes halfway (thesis, chapter 7)."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxgt
from jaxgt import plots
from jaxgt._xla.control import select
from jaxgt.base import Predictor, State
from jaxgt.io.names import stored
from jaxgt.study.result import Floats
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import STYLES
from sweeps._common.output import Output, print_rows
from sweeps._common.tasks import WrappedTask


@stored("Switch", "switch_step")
class Switch(NamedTuple):
    switch_step: int = 0


@stored("Switching", "task later_isi rotated")
@dataclasses.dataclass(frozen=True)
class Switching(WrappedTask):
    """A task whose ISI changes at `switch_step`, when the inputs listed pass their roles along."""

    later_isi: int = 10
    rotated: tuple[int, ...] = ()

    def params(self, **values: int) -> Switch:
        return Switch(**values)

    def later_ideal(self) -> jaxgt.IdealPredictor:
        return self.inner.problem.ideal(self.inner.params(isi=self.later_isi), self.discount(None))

    def init(self, params: Switch, key: Array) -> State:
        return self.inner.problem.init(self.inner.params(), key), jnp.int32(params.switch_step)

    def step(self, params: Switch, state: State) -> tuple[State, tuple[Array, Array]]:
        state, steps_left = state
        switched = steps_left == 0
        own = select(switched, self.inner.params(isi=self.later_isi), self.inner.params())
        state, (observation, cumulant) = self.inner.problem.step(own, state)
        order = np.arange(self.num_inputs)
        order[list(self.rotated)] = np.roll(self.rotated, 1)
        observation = jnp.where(switched, observation[order], observation)
        return (state, jnp.maximum(steps_left - 1, 0)), (observation, cumulant)


QUICK, FULL = Size(4, 6000, whole=False), Size(10, 8000)
CHANGES = {
    "": ("The ISI goes from 10 to 15", Switching("isi10", later_isi=15)),
    "2": ("The CS and a distractor swap", Switching("isi10", rotated=(1, 11))),
    "3": ("The pattern changes", Switching("patterning", rotated=(1, 2, 3, 4, 5, 6))),
}
AGENTS: dict[str, Callable[..., Predictor]] = {
    "default": jaxgt.Agent,
    "thesis": jaxgt.Agent.thesis,
    "fixed": lambda inputs, *slots: jaxgt.Agent.thesis(inputs, sum(slots), fixed=True),
}
_WINDOW = 10  # bins, over which the error is judged
_CLOSE = 1.2


def studies(size: Size) -> Studies:
    def study(problem: Switching) -> jaxgt.Study:
        agents = {name: {"agent": problem.inner.sized(preset)} for name, preset in AGENTS.items()}
        halfway = problem.steps(None, size.trials) // 2
        return size.study({"method": agents}, settings={"problem": problem, "switch_step": halfway})

    return {part: study(CHANGES[part][1]) for part in (CHANGES if size.whole else [""])}


def recovery(msre: Floats, ends: Floats, allowed: float) -> dict[str, float]:
    """Returns the errors before and after the switch, and the steps that recovery took.

    `msre` is each bin's median, and `allowed` is the new ideal's RMSRE over the old one's.
    An agent has recovered once its error is within 1.2 times what it was, both relative to the
    ideal's. Time counts to the end of the first window in which that holds. One that had learned
    little has little to recover, so read this beside the errors.
    """
    switch = int(np.searchsorted(ends, ends[-1] // 2, side="right"))
    before = float(np.sqrt(msre[switch * 4 // 5 : max(switch, 1)].mean()))
    window = min(_WINDOW, len(msre) - switch)
    after = np.sqrt(np.convolve(msre[switch:], np.ones(window) / window, "valid"))
    recovered = np.flatnonzero(after <= _CLOSE * allowed * before)
    steps = ends[switch + recovered[0] + window - 1] - ends[-1] // 2 if len(recovered) else np.nan
    return {
        "rmsre_before": before,
        "rmsre_after": float(np.sqrt(msre[switch:].mean())),
        "steps_to_recover": float(steps),
    }


def report(results: Results, output: Output) -> None:
    with output.figure("", "A changing world", (3 + 3.2 * len(results), 4)) as (figure, rows):
        panels = figure.subplots(1, len(results), squeeze=False)[0]
        for ax, (part, result) in zip(panels, results.items(), strict=True):
            (title, problem), ends = CHANGES[part], result["bin_ends"][0, 0]
            old, new = problem.inner.ideal().rmsre, problem.later_ideal().rmsre
            plots.learning_curves(result, ax=ax, median=True, points=120, styles=STYLES)
            ideal = [0, ends[-1] // 2, ends[-1]], [old, new, new]
            ax.step(*ideal, where="post", label="ideal predictor", **STYLES["ideal"])
            ax.set_title(title)
            medians = result.summary("binned_msre").median
            for row, msre in zip(result.table("final_rmsre"), medians, strict=True):
                recovered = recovery(msre, ends, new / old)
                rows.append({"change": title} | row | recovered | {"ideal_rmsre_after": new})
    print_rows(rows)


SWEEP = Sweep("changing_world", __doc__, QUICK, FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()

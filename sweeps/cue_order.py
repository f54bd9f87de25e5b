"""Imprints on features, where the US follows A-then-B and no other pair (thesis, chapter 7)."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxgt
from jaxgt import plots
from jaxgt.base import State
from jaxgt.io.names import stored
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import STYLES
from sweeps._common.output import Output, print_rows
from sweeps._common.tasks import CONDITIONING, NoParams

_INNER = CONDITIONING[10]._replace(values={"isi": 19, "isi_spread": 3})


@stored("Order")
@dataclasses.dataclass(frozen=True)
class CueOrder:
    """Two cues, 6 to 12 steps apart, each A or B. The US comes 10 steps after the B of A-then-B.

    An observation is [US, A, B, 10 distractors]. With A-then-A and B-then-B among the trials,
    neither cue says anything by itself about the one that came before.
    """

    num_inputs = 13
    params = NoParams

    def discount(self, params: NoParams) -> float:
        return 0.9

    def steps(self, params: NoParams, trials: int) -> int:
        return _INNER.steps(trials)

    def init(self, params: NoParams, key: Array) -> State:
        return _INNER.problem.init(_INNER.params(), key), jnp.zeros(2, bool)

    def step(self, params: NoParams, state: State) -> tuple[State, tuple[Array, Array]]:
        inner, (observation, due) = _INNER.problem.step(_INNER.params(), state[0])
        is_b = jnp.where(inner.clock == 0, inner._stream.uniform(9, 2) < 0.5, state[1])
        since_second = inner.clock - (inner._trial.us_onset - 10)
        shown = jnp.stack([inner.clock < 4, (since_second >= 0) & (since_second < 4)])
        us = jnp.where(~is_b[0] & is_b[1], due, 0)
        cues = jnp.stack([us, jnp.any(shown & ~is_b), jnp.any(shown & is_b)])
        return (inner, is_b), (jnp.concatenate([cues, observation[2:]]), us)

    def ideal_rmsre(self, steps: int = 2_000_000) -> float:
        """Estimates it, as the spread of returns among steps equally long after the same cues."""

        def step(state: State, _: object) -> tuple[State, tuple[Array, Array]]:
            (inner, is_b), (_, us) = self.step(NoParams(), state)
            since_second = inner.clock - (inner._trial.us_onset - 10)
            first, second = 2 * inner.clock + is_b[0], 100 + 2 * since_second + (~is_b[0] & is_b[1])
            return (inner, is_b), (jnp.where(since_second < 0, first, second), us)

        start = self.init(NoParams(), jax.random.key(0))
        situations, cumulants = map(np.asarray, jax.lax.scan(step, start, length=steps)[1])
        returns = np.convolve(cumulants[:0:-1], 0.9 ** np.arange(200))[: steps - 1][::-1]
        situations = situations[:-1]
        means = np.bincount(situations, returns) / np.maximum(np.bincount(situations), 1)
        return float(np.sqrt(np.mean((returns - means[situations]) ** 2)))


def _ours(**shares: float) -> jaxgt.Agent:
    return jaxgt.Agent(CueOrder.num_inputs, 200, 60, generator=jaxgt.Generator(**shares))


# A timer that an input can stop also joins two events, so each of the two is taken out in turn.
METHODS = {
    "default": (_ours(), STYLES["default"]),
    "imprints on features, no stops": (_ours(stop_share=0), {"color": "#E69F00"}),
    "imprints on inputs, with stops": (_ours(gate_share=0), {"color": "#CC79A7"}),
    "imprints on inputs, no stops": (_ours(gate_share=0, stop_share=0), {"color": "#009E73"}),
    "thesis": (jaxgt.Agent.thesis(CueOrder.num_inputs, 200, 60), STYLES["thesis"]),
}


def studies(size: Size) -> Studies:
    names = list(METHODS)[:: 1 if size.whole else 3]
    points = {name: {"agent": METHODS[name][0], "problem": CueOrder()} for name in names}
    return {"": size.study({"method": points})}


def report(results: Results, output: Output) -> None:
    ideal, styles = CueOrder().ideal_rmsre(), {name: style for name, (_, style) in METHODS.items()}
    with output.figure("", "The US follows A-then-B alone", (9, 4.2)) as (figure, rows):
        ax = plots.learning_curves(results[""], ax=figure.subplots(), points=50, styles=styles)
        plots.ideal_line(ideal, ax=ax)
        rows += [row | {"ideal_rmsre": ideal} for row in results[""].table()]
    print_rows(rows)


SWEEP = Sweep("cue_order", __doc__, Size(4, 3000, whole=False), Size(10, 5000), studies, report)

if __name__ == "__main__":
    SWEEP.main()

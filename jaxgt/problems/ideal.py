"""The ideal predictor of a stream of trials, computed exactly.

It knows the time since the trial began, the kind of cue, and when the US came, if it has. A trial's
outcome is (US or not, ISI, ITI). The prediction is the mean return over the outcomes that what has
been seen still allows.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxgt.base import Params
from jaxgt.checks import JaxgtError
from jaxgt.io.names import stored
from jaxgt.problems.trials import TrialState


@stored("IdealPredictor", "msre _table _shortest_isi")
@dataclasses.dataclass(frozen=True, eq=False)
class IdealPredictor:
    """The best possible predictor of trace conditioning or patterning, computed exactly.

    Get one from `problem.ideal(params)`. It knows the problem's rules and all that the current
    trial has shown, but not what is still to be drawn at random. So its error is a floor for any
    agent's.

    Attributes:
        msre: its mean squared return error in the long run.

    >>> import jax, jaxgt
    >>> problem = jaxgt.TraceConditioning()
    >>> params = problem.params(isi=10)
    >>> ideal = problem.ideal(params)
    >>> state, _ = problem.step(params, problem.init(params, jax.random.key(0)))
    >>> print(f"{ideal.rmsre:.4f} {ideal.predict(state):.3f}")
    0.0821 0.736
    """

    msre: float
    _table: NDArray[Any] = dataclasses.field(repr=False)  # [cue, 0 or 1 + which ISI came, clock]
    _shortest_isi: int = dataclasses.field(repr=False)

    @property
    def rmsre(self) -> float:
        """The square root of `msre`."""
        return math.sqrt(self.msre)

    def predict(self, problem_state: TrialState[Any]) -> Array:
        """Returns the expected return, as a scalar.

        Args:
            problem_state: the state that the problem's `step` returned with the latest observation.
        """
        trial = problem_state._trial
        us_seen = problem_state._rewarded & (trial.clock >= trial.us_onset)
        seen = jnp.where(us_seen, 1 + trial.us_onset - self._shortest_isi, 0)
        return jnp.asarray(self._table, jnp.float32)[problem_state._cue_kind, seen, trial.clock]


def solve(params: Params, cues: Sequence[tuple[float, float]], discount: float) -> IdealPredictor:
    """Returns the ideal predictor. `cues` has each cue's probability and that of a US after it."""
    if not 0 <= discount < 1:
        raise JaxgtError(f"discount is {discount:g}; the ideal predictor needs one in [0, 1)")
    mean_isi, spread = int(params.isi), int(params.isi_spread)
    isis = np.arange(mean_isi - spread, mean_isi + spread + 1)
    itis = np.arange(int(params.iti_min), int(params.iti_max) + 1)
    clock = np.arange(isis[-1] + itis[-1])

    # The return is G = a + bG′: a from this trial's US, and G′ from the next trial's start, which
    # is independent of both. Sum the moments of a and b over the outcomes behind each table entry.
    moments = np.zeros((6, len(cues), 1 + len(isis), len(clock)))
    for index, isi in enumerate(isis):
        steps_left = (isi + itis)[:, None] - clock
        running = steps_left > 0
        fade = running * discount ** np.maximum(steps_left, 1.0)
        one, b, bb = running.mean(axis=0), fade.mean(axis=0), (fade**2).mean(axis=0)
        ahead = np.arange(isi, isi + int(params.us_duration))[:, None] - clock
        us_return = np.sum((ahead > 0) * discount ** np.maximum(ahead - 1.0, 0), axis=0)
        for kind, (cue_chance, us_chance) in enumerate(cues):
            for rewarded, chance in ((True, us_chance), (False, 1 - us_chance)):
                a = rewarded * us_return
                seen = np.where(rewarded & (clock >= isi), 1 + index, 0)
                terms = np.stack([one, a * one, b, a * a * one, a * b, bb])
                moments[:, kind, seen, clock] += cue_chance * chance / len(isis) * terms

    _, a, b, aa, ab, bb = moments[..., 0].sum(axis=(1, 2))
    start_mean = a / (1 - b)
    start_square = (aa + 2 * ab * start_mean) / (1 - bb)

    visits, a, b, aa, ab, bb = moments
    table = np.divide(a + b * start_mean, visits, out=np.zeros_like(visits), where=visits > 0)
    squared_error = aa + 2 * ab * start_mean + bb * start_square - visits * table**2
    return IdealPredictor(max(0.0, float(squared_error.sum() / visits.sum())), table, int(isis[0]))

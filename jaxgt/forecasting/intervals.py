"""90% intervals, calibrated online.

An interval is the prediction ± a multiple of the recent TD errors. Each miss raises that multiple
and each hit lowers it, nine times less, as in adaptive conformal inference (Gibbs and Candès 2021).
A prediction is judged two horizons later, when the latest prediction stands in for the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from jaxgt.forecasting.sums import discounted_cumsum, latest, windowed, with_earlier
from jaxgt.io.names import stored
from jaxgt.study.result import Floats

COVERAGE = 0.9
_WAIT_HORIZONS = 2
_STEP = 0.12  # at horizon 1. It is smaller further ahead, where misses come in runs
_RECENT_ROWS = 20  # the "recent" errors are those of so many rows plus a horizon
_FLOOR = 0.1  # of the mean TD error, so that a calm spell does not close the interval
_LOWEST, _HIGHEST = -10, 5  # of the multiple's logarithm, so that it soon recovers


@stored("Intervals")
class Intervals(NamedTuple):
    """The state of each target's interval."""

    prediction: Floats  # the last one, less the target's value in its row
    recent: Floats  # sums of |TD error|, one that fades and one that does not
    total: Floats
    gain: Floats  # the logarithm of the multiple
    td_errors: Floats  # of the rows that wait to be judged
    widths: Floats

    @classmethod
    def start(cls, targets: int) -> "Intervals":
        return cls(*np.zeros((4, targets)), *np.zeros((2, 0, targets)))

    def update(
        self, row: int, predictions: Floats, changes: Floats, discount: float
    ) -> tuple["Intervals", Floats]:
        """Returns the state and the half-widths, for predictions less the latest value."""
        horizon, count = 1 / (1 - discount), row + np.arange(1, len(changes) + 1)[:, None]
        wait = max(1, round(_WAIT_HORIZONS * (horizon - 1)))
        decay = 1 - 1 / (horizon + _RECENT_ROWS)
        td_errors = (
            changes + discount * predictions - np.vstack([self.prediction, predictions[:-1]])
        )
        recent = discounted_cumsum(np.abs(td_errors), decay, self.recent)[1:]
        total = discounted_cumsum(np.abs(td_errors), 1, self.total)[1:]
        usual = recent * (1 - decay) / (1 - decay**count) + _FLOOR * total / count
        scales = 2 * usual / math.sqrt(1 - discount**2)  # about right for normal errors
        errors = np.abs(windowed(with_earlier(self.td_errors, td_errors, wait), discount, wait)[1:])
        errors /= math.sqrt(1 - discount ** (2 * wait))
        judged = count[:, 0] - wait
        steps = (judged > 0) * np.maximum(_STEP / math.sqrt(horizon), 1 / (judged.clip(0) + 10))

        widths, gains = with_earlier(self.widths, scales, wait), self.gain.copy()
        for k, gain in enumerate(gains.tolist()):
            own = widths[:, k].tolist()
            for t, (error, step) in enumerate(
                zip(errors[:, k].tolist(), steps.tolist(), strict=True)
            ):
                gain += step * ((error > own[t]) - (1 - COVERAGE))
                gain = _LOWEST if gain < _LOWEST else _HIGHEST if gain > _HIGHEST else gain
                own[t + wait] *= math.exp(gain)
            widths[:, k], gains[k] = own, gain
        new = widths[wait:]
        waiting = latest(self.td_errors, td_errors, wait), latest(self.widths, new, wait)
        return Intervals(predictions[-1], recent[-1], total[-1], gains, *waiting), new

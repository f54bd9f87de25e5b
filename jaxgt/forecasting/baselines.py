"""Two forecasts that a practitioner would try first: a ridge regression, and the last season."""

import math
from typing import NamedTuple

import numpy as np
from scipy.signal import correlate, find_peaks

from jaxgt.forecasting.regression import Regression
from jaxgt.forecasting.regressors import DAY, WEEK, Layout
from jaxgt.forecasting.sums import latest, windowed, with_earlier
from jaxgt.io.names import stored
from jaxgt.study.result import Floats

_PENALTY = 100  # in rows, as `Regression.ridge` takes it
_WAIT_HORIZONS, _LONGEST_WAIT = 4, 20_000
_YEAR = 365.25 * DAY
_LONGEST_SEASON = 100_000


@stored("RidgeBaseline")
class Ridge(NamedTuple):
    """A ridge regression on averages of every column and lags of the target.

    It learns from a row only some horizons later, when that row's discounted average is known.
    """

    fit: Regression
    waiting: Floats  # the regressors of the rows that it has not learned from yet
    changes: Floats  # the targets' changes in those rows

    @classmethod
    def start(cls, regressors: int, targets: int) -> "Ridge":
        fit = Regression.start(regressors, targets, targets)
        return cls(fit, np.zeros((0, regressors)), np.zeros((0, targets)))

    def update(
        self, row: int, x: Floats, changes: Floats, layouts: list[Layout], discount: float
    ) -> tuple["Ridge", Floats]:
        """Returns the state after these rows, and their predictions less the latest value."""
        wait = min(round(_WAIT_HORIZONS / (1 - discount)), _LONGEST_WAIT)

        def solve(fit: Regression) -> Floats:
            fit = fit._replace(rows=np.maximum(fit.rows - wait, 1))  # the first were zeros
            columns = ([*at.averages, *at.lags, at.bias] for at in layouts)
            return np.column_stack([fit.ridge(own, k, _PENALTY) for k, own in enumerate(columns)])

        old = with_earlier(self.waiting, x, wait)[: len(x)]
        outcomes = windowed(with_earlier(self.changes, changes, wait), discount, wait)[1:]
        fit, predictions = self.fit.run(row, x, (old, old, outcomes), solve)
        waiting = latest(self.waiting, x, wait), latest(self.changes, changes, wait)
        return Ridge(fit, *waiting), predictions


def find_season(step: float, values: Floats) -> int:
    """Returns the rows in a day, a week or a year, or without dates, in the values' own cycle."""
    for cycle in DAY, WEEK, _YEAR:
        if 2 <= cycle / step <= _LONGEST_SEASON:
            return round(cycle / step)
    centred = values - values.mean()
    correlation = correlate(centred, centred)[len(values) - 1 :][: len(values) // 3]
    peaks, found = find_peaks(correlation, prominence=0)
    return int(peaks[found["prominences"].argmax()]) if len(peaks) else 1


def seasonal_naive(earlier: Floats, values: Floats, season: int, discount: float) -> Floats:
    """Returns the average that would follow each row if the last season were to repeat."""
    sums = windowed(with_earlier(earlier, values, season), discount, season)[1:]
    return np.asarray(sums * (1 - discount) / (1 - math.pow(discount, season)))

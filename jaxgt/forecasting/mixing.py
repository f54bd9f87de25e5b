"""How `v1`'s two predictions of one average are mixed, by least squares.

(1 − γ)(cₜ₊₁ + γcₜ₊₂ + …) is also cₜ + Δcₜ₊₁ + γΔcₜ₊₂ + …. Learning the levels suits a column that
returns to its mean, and learning the changes suits one that drifts. The share of the first is the
least-squares slope of the second's return error on the gap between them, as in `learners.blend`.
"""

from typing import NamedTuple

import numpy as np

from jaxgt.forecasting.sums import discounted_cumsum
from jaxgt.io.names import stored
from jaxgt.study.result import Floats

_MIN_ROWS, _HORIZONS = 3000, 100  # over which the fit forgets


@stored("Mix", "by_changes trace covariance variance")
class Mix(NamedTuple):
    by_changes: Floats  # the last prediction that was made from the changes
    trace: Floats  # of the gap
    covariance: Floats
    variance: Floats

    @property
    def share(self) -> Floats:
        """The weight of the prediction from the levels, in [0, 1]."""
        return np.clip(self.covariance / np.where(self.variance > 0, self.variance, np.inf), 0, 1)

    def update(
        self, values: Floats, by_levels: Floats, by_changes: Floats, discount: float
    ) -> tuple["Mix", Floats]:
        """Returns the fit after these rows, and each row's mixed prediction."""
        gap, decay = by_levels - by_changes, 1 - min(1 / _MIN_ROWS, (1 - discount) / _HORIZONS)
        before = np.concatenate([self.by_changes[None], by_changes[:-1]])
        td_error = (1 - discount) * values + discount * by_changes - before
        trace = discounted_cumsum(gap, discount, self.trace)
        covariance = discounted_cumsum(td_error * trace[:-1], decay, self.covariance)
        variance = discounted_cumsum(gap**2, decay, self.variance)
        mixes = Mix(by_changes, trace[1:], covariance[1:], variance[1:])
        return Mix(*(rows[-1] for rows in mixes)), by_changes + mixes.share * gap

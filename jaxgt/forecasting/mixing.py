"""Two routes to one average, and how far to trust each.

(1 − γ)(cₜ₊₁ + γcₜ₊₂ + …) is also cₜ + Δcₜ₊₁ + γΔcₜ₊₂ + …. Learning the levels suits a column that
returns to its mean, and learning the changes suits one that drifts. The share of the first is the
least-squares slope of the second's return error on the gap between them, as in `learners.blend`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from jaxgt.io.names import stored

Floats = NDArray[np.float64]
_FEWEST_ROWS, _HORIZONS = 3000, 100  # over which the fit forgets


def _fading(values: Floats, decay: float, before: Floats) -> Floats:
    """Row 0 is `before`, and each later row adds a value."""
    return np.asarray(lfilter([1.0], [1.0, -decay], np.concatenate([before[None], values]), axis=0))


@stored("Mix", "by_changes trace covariance variance")
class Mix(NamedTuple):
    by_changes: Floats  # the last prediction by that route
    trace: Floats  # of the gap
    covariance: Floats
    variance: Floats

    @property
    def share(self) -> Floats:
        return np.clip(self.covariance / np.where(self.variance > 0, self.variance, np.inf), 0, 1)

    def follow(
        self, values: Floats, by_levels: Floats, by_changes: Floats, discount: float
    ) -> tuple["Mix", Floats]:
        """The arguments have a leading axis over rows, as do the mixed predictions."""
        gap, decay = by_levels - by_changes, 1 - min(1 / _FEWEST_ROWS, (1 - discount) / _HORIZONS)
        before = np.concatenate([self.by_changes[None], by_changes[:-1]])
        td_error = (1 - discount) * values + discount * by_changes - before
        trace = _fading(gap, discount, self.trace)
        covariance = _fading(td_error * trace[:-1], decay, self.covariance)
        mixes = Mix(
            by_changes, trace[1:], covariance[1:], _fading(gap**2, decay, self.variance)[1:]
        )
        return Mix(*(rows[-1] for rows in mixes)), by_changes + mixes.share * gap

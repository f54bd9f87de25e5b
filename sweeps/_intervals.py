"""95% confidence intervals."""

import math
import warnings

from numpy.typing import ArrayLike
from scipy import stats


def of_share(count: int, total: int) -> tuple[float, float]:
    """Wilson's."""
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    return float(low), float(high)


def of_difference(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Welch's, of the first mean less the second, without NaNs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # too few seeds, or equal values, give NaN
        test = stats.ttest_ind(first, second, equal_var=False, nan_policy="omit")
        low, high = map(float, test.confidence_interval())
    middle = (low + high) / 2
    return {"difference": middle if math.isfinite(middle) else math.nan, "low": low, "high": high}

"""95% confidence intervals."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def of_share(count: int, total: int) -> tuple[float, float]:
    """Wilson's."""
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    return float(low), float(high)


def of_ratio(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Student's, of the geometric mean of the pairs' ratios."""
    logs = np.log(np.divide(first, second))
    reach = stats.t.ppf(0.975, len(logs) - 1) * stats.sem(logs)
    ratio, low, high = map(float, np.exp(logs.mean() + np.array([0, -reach, reach])))
    return {"ratio": ratio, "low": low, "high": high}


def of_difference(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Welch's, of the first mean less the second, without NaNs. With no spread, there is none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of too few seeds, or equal values
        test = stats.ttest_ind(first, second, equal_var=False, nan_policy="omit")
        low, high = map(float, test.confidence_interval())
        difference = float(np.nanmean(np.asarray(first)) - np.nanmean(np.asarray(second)))
    low, high = (low, high) if high > low else (math.nan, math.nan)
    return {"difference": difference, "low": low, "high": high}

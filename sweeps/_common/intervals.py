"""95% confidence intervals."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def of_share(count: int, total: int) -> tuple[float, float]:
    """Returns Wilson's interval for a share of successes."""
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    return float(low), float(high)


def of_ratio(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Returns the geometric mean of the pairs' ratios, with Student's interval."""
    logs = np.log(np.divide(first, second))
    reach = stats.t.ppf(0.975, len(logs) - 1) * stats.sem(logs)
    ratio, low, high = map(float, np.exp(logs.mean() + np.array([0, -reach, reach])))
    return {"ratio": ratio, "low": low, "high": high}


def of_difference(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Returns the first mean less the second, ignoring NaNs, with Welch's interval if any."""
    with warnings.catch_warnings(action="ignore"):  # of too few seeds, or equal values
        test = stats.ttest_ind(first, second, equal_var=False, nan_policy="omit")
        low, high = map(float, test.confidence_interval())
        difference = float(np.nanmean(np.asarray(first)) - np.nanmean(np.asarray(second)))
    low, high = (low, high) if high > low else (np.nan, np.nan)  # there is no spread
    return {"difference": difference, "low": low, "high": high}

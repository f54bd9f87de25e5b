"""95% confidence intervals."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def of_share(count: int, total: int) -> tuple[float, float]:
    """Returns Wilson's interval for a share of successes."""
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    return float(low), float(high)


def of_ratio(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Returns the geometric mean of the pairs' ratios, with Student's interval."""
    logs = np.log(np.asarray(first) / np.asarray(second))
    reach = stats.t.ppf(0.975, len(logs) - 1) * stats.sem(logs)
    ratio, low, high = map(float, np.exp(logs.mean() + np.array([0, -reach, reach])))
    return {"ratio": ratio, "low": low, "high": high}


def bootstrap(values: ArrayLike, less: ArrayLike = (0,)) -> dict[str, Any]:
    """Returns the mean over the last axis, less that of other runs, with a percentile interval."""
    random, (own, other) = np.random.default_rng(0), map(np.atleast_1d, (values, less))
    draws = [
        each[..., random.integers(each.shape[-1], size=(4000, each.shape[-1]))].mean(axis=-1)
        for each in (own, other)
    ]
    low, high = np.percentile(draws[0] - draws[1], [2.5, 97.5], axis=-1)
    return {"mean": own.mean(axis=-1) - other.mean(axis=-1), "low": low, "high": high}


def of_difference(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Returns the first mean less the second, ignoring NaNs, with Welch's interval if any."""
    with warnings.catch_warnings(action="ignore"):  # of too few seeds, or equal values
        test = stats.ttest_ind(first, second, equal_var=False, nan_policy="omit")
        low, high = map(float, test.confidence_interval())
        difference = float(np.nanmean(np.asarray(first)) - np.nanmean(np.asarray(second)))
    low, high = (low, high) if high > low else (np.nan, np.nan)  # there is no spread
    return {"difference": difference, "low": low, "high": high}

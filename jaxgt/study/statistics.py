"""Statistics over seeds, from SciPy."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxgt.checks import JaxgtError, check_names

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
_RESAMPLES = 5000
_MOST_AT_ONCE = 2**23  # resampled numbers in memory


class Summary(NamedTuple):
    """Statistics over the seeds that did not diverge; NaN where too few are left.

    Attributes:
        mean: the mean.
        se: its standard error.
        median: the median.
    """

    mean: Floats
    se: Floats
    median: Floats


class Interval(NamedTuple):
    """A statistic over the seeds that did not diverge, and its confidence interval.

    Attributes:
        estimate: the statistic; NaN where no seed is left.
        low: the interval's lower end; NaN where fewer than two are left.
        high: its upper end.
    """

    estimate: Floats
    low: Floats
    high: Floats


def by_seed(
    values: ArrayLike, diverged: Mask, has_seeds: bool = True, skip_nan: bool = False
) -> tuple[Floats, Mask]:
    """Returns the values with their seed axis last, and which of them count.

    Their leading axes are those of `diverged`, the last of which is the seed if it `has_seeds`.
    """
    array, axis = np.asarray(values, np.float64), diverged.ndim - has_seeds
    if array.shape[: diverged.ndim] != diverged.shape:
        raise JaxgtError(
            f"got shape {array.shape}; pass an array that starts with {diverged.shape}"
        )
    kept = np.broadcast_to(~diverged.T, array.T.shape).T & ~(skip_nan & np.isnan(array))
    if not has_seeds:
        return array[..., None], np.asarray(kept)[..., None]
    return np.moveaxis(array, axis, -1), np.moveaxis(kept, axis, -1)


def _samples(values: Floats, kept: Mask) -> Iterator[tuple[Mask, Floats]]:
    """Yields the places that keep the same number of seeds, and their values [places, seeds]."""
    counts = kept.sum(axis=-1)
    for count in np.unique(counts[counts > 0]):
        places = counts == count
        yield places, values[places][kept[places]].reshape(-1, count)


def summary(values: Floats, kept: Mask) -> Summary:
    """Summarises the `kept` values over their last axis."""
    found = np.full((3, *values.shape[:-1]), np.nan)
    with np.errstate(all="ignore"):
        for places, sample in _samples(values, kept):
            se = sample.std(axis=1) / np.sqrt(sample.shape[1] - 1)
            found[:, places] = sample.mean(axis=1), se, np.median(sample, axis=1)
    return Summary(*found)


def interval(values: Floats, kept: Mask, statistic: str, confidence: float) -> Interval:
    """Returns a percentile bootstrap of the `kept` values over their last axis."""
    from scipy import stats  # it takes half a second to load

    statistics: dict[str, Callable[..., Any]] = {
        "mean": np.mean,
        "median": np.median,
        "iqm": functools.partial(stats.trim_mean, proportiontocut=0.25),
    }
    check_names([statistic], statistics, "statistic")
    if not 0 < confidence < 1:
        raise JaxgtError(f"confidence is {confidence}; pass a share, such as 0.95")
    found = np.full((3, *values.shape[:-1]), np.nan)
    # Trimming would hide a NaN, which the mean shows.
    kept = kept & ~np.any(kept & np.isnan(values), axis=-1, keepdims=True)
    for places, sample in _samples(values, kept):
        own = np.full((3, len(sample)), np.nan)
        own[0], seeds = statistics[statistic](sample, axis=-1), sample.shape[1]
        rows = max(1, _MOST_AT_ONCE // (_RESAMPLES * seeds))
        for start in range(0, len(sample) if seeds > 1 else 0, rows):
            own[1:, start : start + rows] = stats.bootstrap(
                (sample[start : start + rows],),
                statistics[statistic],
                n_resamples=_RESAMPLES,
                batch=max(1, _MOST_AT_ONCE // seeds),
                vectorized=True,
                axis=-1,
                confidence_level=confidence,
                method="percentile",
                rng=0,  # so an interval does not depend on the settings around it
            ).confidence_interval
        found[:, places] = own
    return Interval(*found)

"""Discounted sums along the rows, in float64."""

import numpy as np
from scipy.signal import lfilter

from jaxgt.study.result import Floats


def discounted_cumsum(values: Floats, decay: float, first: Floats) -> Floats:
    """Returns s, one row longer than the values, where s₀ = first and sₜ₊₁ = decay × sₜ + vₜ."""
    return np.asarray(lfilter([1.0], [1.0, -decay], np.concatenate([first[None], values]), axis=0))


def returns(values: Floats, discount: float) -> Floats:
    """Returns vₜ + γvₜ₊₁ + … for each row, and then a row of zeros."""
    return discounted_cumsum(values[::-1], discount, np.zeros(values.shape[1:]))[::-1]


def windowed(values: Floats, discount: float, length: int) -> Floats:
    """Returns vₜ + γvₜ₊₁ + … over `length` rows, for each row that has so many."""
    sums = returns(values, discount)
    return np.asarray(sums[:-length] - discount**length * sums[length:])


def with_earlier(earlier: Floats, values: Floats, count: int) -> Floats:
    """Returns the values after `count` earlier rows, with zeros for any that there are not."""
    return np.concatenate([np.zeros((count - len(earlier), *values.shape[1:])), earlier, values])


def latest(earlier: Floats, values: Floats, count: int) -> Floats:
    """Returns the last `count` rows of both, to be the next call's `earlier`."""
    return np.concatenate([earlier, values])[-count:].copy()

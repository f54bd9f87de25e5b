"""Errors against the realised discounted average, in bounded memory.

A row's average runs over all later rows, with weights γᵏ scaled to sum to 1. Within a bin, the
squared error is a quadratic in what comes after the bin, so one backward pass over bins ends it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxgt.forecasting.mixing import discounted_cumsum
from jaxgt.study.result import Floats

_BINS = 100
_SHOWN_HORIZONS, _MIN_SHOWN, _MAX_SHOWN = 40, 200, 20_000


class Errors(NamedTuple):
    second_half: Floats  # RMSE[methods, targets]
    ends: NDArray[np.int64]  # of the bins, in rows
    binned: Floats  # RMSE[bins, methods, targets]
    last_predictions: Floats  # [rows, targets], of the first method
    last_realised: Floats


def _returns(values: Floats, discount: float) -> Floats:
    """Returns vₜ + γvₜ₊₁ + … for each row, and then a row of zeros."""
    return discounted_cumsum(values[::-1], discount, np.zeros_like(values[0]))[::-1]


class _Bin(NamedTuple):
    """Sums over rows, whose error is (that if all later values were `level`) − reach × beyond."""

    length: int
    level: Floats  # the bin's last values, about which its sums are taken
    total: Floats  # the discounted sum of its values, less the level
    squares: Floats
    cross: Floats
    reach: Floats
    scored: Floats


class Scorer:
    def __init__(self, rows: int, discount: float) -> None:
        self._rows, self._discount, self._done = rows, discount, 0
        self._ends = np.union1d(np.linspace(0, rows, _BINS + 1, dtype=np.int64), rows // 2)[1:]
        self._pieces: list[tuple[int, _Bin]] = []
        shown = np.clip(_SHOWN_HORIZONS / (1 - discount), _MIN_SHOWN, _MAX_SHOWN)
        self._num_shown, self._shown = int(shown), list[Floats]()

    def _weight(self, count: NDArray[np.int64] | int) -> Floats:
        """Returns 1 + γ + γ² + …, with `count` terms."""
        return np.asarray((1 - self._discount**count) / (1 - self._discount))

    def add(self, predictions: Floats, values: Floats) -> None:
        """Scores predictions [methods, rows, targets] of values [rows, targets], unless NaN."""
        cuts = self._ends[(self._ends > self._done) & (self._ends < self._done + len(values))]
        cuts = cuts - self._done
        for own, actual in zip(np.split(predictions, cuts, 1), np.split(values, cuts), strict=True):
            index = int(np.searchsorted(self._ends, self._done, "right"))
            self._pieces.append((index, self._summarise(own, actual)))
            self._done += len(actual)
        latest = np.stack([predictions[0], values])
        self._shown = [np.concatenate([*self._shown, latest], axis=1)[:, -self._num_shown :]]

    def _summarise(self, predictions: Floats, values: Floats) -> _Bin:
        level, positions = np.nan_to_num(values[-1]), np.arange(len(values))
        sums = _returns(np.nan_to_num(values - level), self._discount)
        later = self._rows - 1 - self._done - positions
        scored = ~np.isnan(values) & (later > 0)[:, None]
        weight = self._weight(np.maximum(later, 1))[:, None]
        error = np.where(scored, predictions - level - sums[1:] / weight, 0)
        reach = np.where(scored, self._discount ** positions[::-1, None] / weight, 0)
        moments = (error**2).sum(1), (error * reach).sum(1), (reach**2).sum(0), scored.sum(0)
        return _Bin(len(values), level, sums[0], *moments)

    def errors(self) -> Errors:
        shape = len(self._ends), *self._pieces[0][1].squares.shape
        squares, counts = np.zeros(shape), np.zeros(shape)
        beyond, level, later = np.zeros(shape[-1]), self._pieces[-1][1].level, 0
        for index, piece in reversed(self._pieces):
            beyond, level = beyond + (level - piece.level) * self._weight(later), piece.level
            squares[index] += piece.squares - 2 * beyond * piece.cross + beyond**2 * piece.reach
            counts[index] += piece.scored
            beyond = piece.total + self._discount**piece.length * beyond
            later += piece.length
        late, squares = self._ends > self._rows // 2, np.maximum(squares, 0)
        predictions, values = self._shown[0]
        weights = self._weight(np.arange(len(values))[::-1, None])
        with np.errstate(invalid="ignore"):
            second_half = np.sqrt(squares[late].sum(0) / counts[late].sum(0))
            realised = _returns(values, self._discount)[1:] / weights
            return Errors(second_half, self._ends, np.sqrt(squares / counts), predictions, realised)

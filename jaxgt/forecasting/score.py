"""Errors and coverage against the realised discounted average, in memory bounded by the horizon.

A row's average runs over all later rows, with weights γᵏ scaled to sum to 1. A row is scored if
the next has a reading, since a value that is only held is trivial to predict.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxgt.forecasting.series import METHODS, Predicted
from jaxgt.forecasting.sums import returns
from jaxgt.study.result import Floats

_BINS = 20  # an even number, so that one starts the second half
_WAIT_HORIZONS, _SHORTEST_WAIT = 16, 1000  # later rows weigh 10⁻⁷ in all
_SHOWN_HORIZONS, _MIN_SHOWN, _MAX_SHOWN = 40, 200, 20_000


class Totals(NamedTuple):
    """Sums over scored rows, with a last axis over targets."""

    squares: Floats  # for each of the METHODS
    covered: Floats
    scored: Floats

    @property
    def rmse(self) -> Floats:
        return np.sqrt(self.squares / np.where(self.scored > 0, self.scored, np.nan)[..., None, :])

    @property
    def coverage(self) -> Floats:
        return np.asarray(self.covered / np.where(self.scored > 0, self.scored, np.nan))


class Shown(NamedTuple):
    """The last rows, which the figure shows. Each field is [rows, targets]."""

    predictions: Floats
    lower: Floats
    upper: Floats
    realised: Floats


class Scorer:
    """Scores one series, of a known length."""

    def __init__(self, rows: int, targets: int, discount: float) -> None:
        self.rows, self._discount, self._done = rows, discount, 0
        self.ends = np.arange(1, _BINS + 1) * rows // _BINS
        sums = np.zeros((_BINS, len(METHODS), targets)), *np.zeros((2, _BINS, targets))
        self.binned, self.shown = Totals(*sums), Shown(*np.zeros((4, 0, targets)))
        self._wait = max(round(_WAIT_HORIZONS / (1 - discount)), _SHORTEST_WAIT)
        self._num_shown = int(np.clip(_SHOWN_HORIZONS / (1 - discount), _MIN_SHOWN, _MAX_SHOWN))
        self._waiting: list[Floats] = []

    @property
    def second_half(self) -> Totals:
        return Totals(*(sums[_BINS // 2 :].sum(axis=0) for sums in self.binned))

    def add(self, predicted: Predicted, is_read: NDArray[np.bool_]) -> None:
        """Takes the next rows, and scores those whose future is known. `is_read` marks readings."""
        self._waiting.append(np.stack([*predicted.methods, *predicted[1:], is_read]))
        count = sum(part.shape[1] for part in self._waiting)
        if self._done + count == self.rows:
            self._score(count)
        elif count > 2 * self._wait:
            self._score(count - self._wait)

    def _score(self, count: int) -> None:
        """Scores the first `count` of the rows that wait."""
        waiting = np.concatenate(self._waiting, axis=1)
        self._waiting = [waiting[:, count:].copy()]
        values, (lower, upper) = waiting[1], waiting[-3:-1, :count]
        # By changes, so that a large level costs no digits and a constant is exact.
        changes = np.nan_to_num(np.diff(values, axis=0, append=values[-1:]))
        beyond = self._discount ** np.arange(len(values))[::-1, None]
        with np.errstate(invalid="ignore"):
            ahead = returns(changes, self._discount)[:-1] - beyond * (values[-1] - values)
            realised = (values + ahead / np.where(beyond < 1, 1 - beyond, np.nan))[:count]
        scored = ~np.isnan(realised) & (np.roll(waiting[-1], -1, axis=0)[:count] > 0)
        squares = np.where(scored, (waiting[: len(METHODS), :count] - realised) ** 2, 0)
        own = squares.swapaxes(0, 1), scored & (lower <= realised) & (realised <= upper), scored
        for index, part in enumerate(np.split(np.arange(count), (self.ends - self._done).clip(0))):
            for sums, each in zip(self.binned, own, strict=True) if len(part) else ():
                sums[index] += each[part[0] : part[-1] + 1].sum(axis=0)
        last = waiting[0, :count], lower, upper, np.where(scored, realised, np.nan)
        self.shown = Shown(*np.concatenate([self.shown, last], axis=1)[:, -self._num_shown :])
        self._done += count

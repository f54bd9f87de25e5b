"""What the linear models read: averages of every column, lags of the targets, and the calendar."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxgt.forecasting.sums import discounted_cumsum
from jaxgt.io.names import stored
from jaxgt.study.result import Floats

DAY, WEEK = 86_400, 7 * 86_400
CALENDAR = ["hour of day (sin)", "hour of day (cos)", "weekday (sin)", "weekday (cos)", "weekend"]
_CYCLES = np.array([DAY, DAY, WEEK, WEEK, WEEK, DAY, DAY, DAY, DAY])  # of `calendar`'s columns
_FEWEST_CYCLES = 3
_DECAYS, _SLOW_DECAY, _LAGS = (0.5, 0.8, 0.95, 0.99), 0.999, 48


def calendar(seconds: Floats) -> Floats:
    """Returns CALENDAR and two more harmonics of the day, or 0 where the time is not known."""
    day, week = (2 * np.pi * (seconds % cycle) / cycle for cycle in (DAY, WEEK))
    waves = [wave(angle) for angle in (day, week, 2 * day, 3 * day) for wave in (np.sin, np.cos)]
    weekend = (seconds // DAY + 3) % 7 >= 5  # 1970 began on a Thursday
    return np.asarray(np.nan_to_num(np.column_stack([*waves[:4], weekend, *waves[4:]])))


def cycles_seen(elapsed: Floats) -> Floats:
    """Returns 1 for each of `calendar`'s columns once three of its cycles have passed, or else 0.

    Before that, a regression would use them to fit a trend.
    """
    return np.asarray(elapsed[:, None] >= _FEWEST_CYCLES * _CYCLES, np.float64)


class Layout(NamedTuple):
    """The columns of one target's regressors.

    All but the calendar and the bias have their column's latest value subtracted.
    """

    averages: list[int]  # of every column
    own_averages: list[int]
    lags: list[int]
    mean: int
    slow_average: int
    calendar: list[int]
    bias: int


def layouts(num_inputs: int, targets: list[int]) -> list[Layout]:
    """Returns a `Layout` for each target, given the targets' places among the inputs."""
    averages = list(range(len(_DECAYS) * num_inputs))
    end = len(averages) + len(targets) * (_LAGS + 2)
    *dates, bias = range(end, end + len(_CYCLES) + 1)
    own = np.arange(len(averages), end).reshape(len(targets), -1).tolist()
    return [
        Layout(averages, averages[column::num_inputs], lags, mean, slow, dates, bias)
        for column, (*lags, mean, slow) in zip(targets, own, strict=True)
    ]


@stored("Regressors")
class Regressors(NamedTuple):
    """What the next row's regressors need of the past."""

    averages: Floats  # [decays, inputs]
    slow: Floats  # [targets]
    recent: Floats  # [lags, targets]

    @classmethod
    def start(cls, values: Floats, targets: list[int]) -> "Regressors":
        """Returns them as if the values had always been these."""
        own = values[targets]
        return cls(np.tile(values, (len(_DECAYS), 1)), own, np.tile(own, (_LAGS, 1)))

    def advance(
        self, values: Floats, targets: list[int], means: Floats, dates: Floats
    ) -> tuple["Regressors", Floats]:
        """Returns the state after these rows, and their regressors as `layouts` has them."""

        def average(values: Floats, decay: float, first: Floats) -> Floats:
            return discounted_cumsum((1 - decay) * values, decay, first)[1:]

        own = values[:, targets]
        averages = [average(values, *pair) for pair in zip(_DECAYS, self.averages, strict=True)]
        slow, recent = average(own, _SLOW_DECAY, self.slow), np.vstack([self.recent, own])
        lags = sliding_window_view(recent[:-1], _LAGS, axis=0)
        past = np.concatenate([lags, means[..., None], slow[..., None]], axis=-1) - own[..., None]
        parts = *(a - values for a in averages), past.reshape(len(own), -1), dates
        state = Regressors(np.stack([a[-1] for a in averages]), slow[-1], recent[-_LAGS:])
        return state, np.column_stack([*parts, np.ones(len(own))])

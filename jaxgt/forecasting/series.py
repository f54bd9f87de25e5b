"""All that is learned from one series beside its agent, in float64."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxgt.forecasting.baselines import Ridge, find_season, seasonal_naive
from jaxgt.forecasting.blend import Blend
from jaxgt.forecasting.config import Config
from jaxgt.forecasting.intervals import Intervals
from jaxgt.forecasting.mixing import Mix
from jaxgt.forecasting.regressors import CALENDAR, Regressors, calendar, cycles_seen
from jaxgt.forecasting.sums import latest
from jaxgt.io.names import stored
from jaxgt.study.result import Floats

METHODS = {  # each one's key in a summary, and its title
    "rmse": "agent",
    "rmse_last_value": "last value",
    "rmse_running_mean": "running mean",
    "rmse_no_features": "no generated features",
    "rmse_ridge": "ridge regression",
    "rmse_seasonal": "seasonal naive",
}
_FIRST_ROWS = 64  # in which a prediction stays within the values so far


@stored("_Carry", "origin last total counted rows pace")
class History(NamedTuple):
    """What is kept of the rows so far. Agents see values less `origin`, in float32."""

    origin: Floats  # each column's first value
    last: Floats
    total: Floats  # of each target, less its origin
    counted: Floats
    rows: NDArray[np.int64]
    spacing: Floats  # the last time, and the usual step


@stored("ForecastContext")
class Context(NamedTuple):
    """What the linear models, the baselines and the intervals keep. Older files have none."""

    rows: NDArray[np.int64]
    clock: Floats  # the last local time, in seconds
    extremes: Floats  # each target's lowest and highest value
    seasons: NDArray[np.int64]  # each target's, in rows
    last_season: Floats
    regressors: Regressors
    ridge: Ridge
    intervals: Intervals

    @classmethod
    def start(cls, config: Config, history: History) -> "Context":
        targets, regressors = len(config.targets), config.layouts[0].bias + 1
        # A file without a context has rows whose extremes are unknown, so nothing is clipped.
        extremes = np.outer([-1, 1], np.full(targets, np.inf)) * (1 if history.rows else -1)
        return cls(
            *(np.zeros((), np.int64), np.array(np.nan), extremes),
            *(np.zeros(targets, np.int64), np.zeros((0, targets))),
            Regressors.start(np.nan_to_num(history.last - history.origin), config.columns),
            *(Ridge.start(regressors, targets), Intervals.start(targets)),
        )


class PreparedRows(NamedTuple):
    """Some rows of a series, ready for its agent. Missing values hold the last good one."""

    origin: Floats
    held: Floats
    changes: Floats  # of the targets
    clock: Floats
    dates: Floats  # its `calendar`
    observations: Floats
    cumulants: Floats


class Predicted(NamedTuple):
    methods: Floats  # [METHODS, rows, targets], NaN before a target's first value
    lower: Floats
    upper: Floats


@stored("ForecastSeries")
class Series(NamedTuple):
    """What is kept for one series, apart from its agents' states."""

    history: History
    context: Context
    mix: Mix | Blend

    @classmethod
    def start(cls, config: Config) -> "Series":
        nans, zeros = np.full(len(config.inputs), np.nan), np.zeros(len(config.targets))
        history = History(nans, nans, zeros, zeros, np.zeros((), np.int64), np.full(2, np.nan))
        mix: Mix | Blend = Mix(*np.zeros((len(Mix._fields), 2, len(zeros))))
        if config.agent == "v2":
            mix = Blend.start(config.layouts[0].bias + 1, len(zeros))
        return cls(history, Context.start(config, history), mix)

    def prepare(self, config: Config, values: Floats, clock: Floats) -> PreparedRows:
        """Makes the agent's inputs and cumulants. A missing time is filled in at the usual step."""
        past, columns = self.history, config.columns
        held = pd.DataFrame(np.vstack([past.last, values])).ffill().to_numpy()[1:]
        origin = pd.DataFrame(np.vstack([past.origin, held])).bfill().to_numpy()[0]
        levels = (centred := held - origin)[:, columns]
        changes = np.diff(levels, axis=0, prepend=[(past.last - origin)[columns]])

        clock = np.append(self.context.clock, clock if config.dated else clock * np.nan)
        rows = np.arange(len(clock))
        read = np.maximum.accumulate(np.where(np.isnan(clock), 0, rows))
        clock = (clock[read] + (rows - read) * np.nan_to_num(past.spacing[1]))[1:]
        dates = calendar(clock)
        seen = np.hstack([centred, changes, dates[:, : len(CALENDAR)]])
        observations, cumulants = seen[:, : len(config.observed)], np.hstack([levels, changes])
        return PreparedRows(
            origin, held, np.nan_to_num(changes), clock, dates, observations, cumulants
        )

    def update(
        self, config: Config, rows: PreparedRows, wait: Callable[[], Floats]
    ) -> tuple["Series", Predicted]:
        """Returns the series after these rows, and their predictions.

        The linear models learn while JAX is still running the agents. `wait` then returns the
        agents' predictions, as [rows, agents, cumulants].
        """
        past, context, columns = self.history, self.context, config.columns
        discount = float(np.float32(config.discount))  # as the agents have it
        centred, origin = np.nan_to_num(rows.held - rows.origin), rows.origin[columns]
        levels, known = centred[:, columns], ~np.isnan(rows.held[:, columns])
        totals = np.vstack([past.total, levels]).cumsum(axis=0)[1:]
        counts = past.counted + known.cumsum(axis=0)
        means, age = totals / np.maximum(counts, 1), int(context.rows)
        step = past.spacing[1] if config.dated else np.nan

        dates = rows.dates * cycles_seen((age + np.arange(len(levels))) * step)
        regressors, x = context.regressors.advance(centred, columns, means, dates)
        given = age, x, rows.changes, config.layouts, discount
        ridge, by_ridge = context.ridge.update(*given)
        mix = self.mix
        if isinstance(mix, Blend):
            mix, linear = mix.learn(*given)
        by_levels, by_changes = np.split(wait(), 2, axis=-1)
        by_levels, now = (1 - discount) * by_levels, levels[:, None]
        if isinstance(mix, Blend):
            agent = np.stack([by_levels[:, 0] - levels, by_changes[:, 0]], axis=-1)
            mix, mixed = mix.mix(age, linear, agent, rows.changes, discount)
            mixed += levels
        else:
            mix, mixed = mix.update(now, by_levels, now + by_changes, discount)
            mixed = mixed.swapaxes(0, 1)

        # Keep the predictions near the range of the values so far.
        low = np.fmin.accumulate(np.vstack([context.extremes[0], rows.held[:, columns]]))[1:]
        high = np.fmax.accumulate(np.vstack([context.extremes[1], rows.held[:, columns]]))[1:]
        margin, floor = np.where(counts > _FIRST_ROWS, high - low, 0), np.where(low < 0, -np.inf, 0)
        with np.errstate(invalid="ignore"):  # before a first value
            mixed = (origin + mixed).clip(np.maximum(low - margin, floor), high + margin)
        ahead = np.nan_to_num(np.where(known, mixed[0] - rows.held[:, columns], 0))
        intervals, widths = context.intervals.update(age, ahead, rows.changes, discount)

        # The baselines, which `methods` has in the order of METHODS.
        seasons = context.seasons if age else np.array([find_season(step, v) for v in levels.T])
        seasonal = [
            seasonal_naive(context.last_season[-season:, k], levels[:, k], season, discount)
            for k, season in enumerate(seasons)
        ]
        others = origin + np.stack([means, levels + by_ridge, np.column_stack(seasonal)])
        methods = np.stack([mixed[0], rows.held[:, columns], others[0], mixed[1], *others[1:]])
        methods[:, ~known] = np.nan

        seen = rows.origin, rows.held[-1], totals[-1], counts[-1], past.rows + len(levels)
        extremes = np.stack([low[-1], high[-1]])
        season = latest(context.last_season, levels, int(seasons.max()))
        kept = context.rows + len(levels), rows.clock[-1], extremes, seasons, season
        context = Context(*kept, regressors, ridge, intervals)
        predicted = Predicted(methods, np.maximum(methods[0] - widths, floor), methods[0] + widths)
        return Series(History(*seen, past.spacing), context, mix), predicted

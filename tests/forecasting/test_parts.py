"""The linear models, baselines, intervals and scores, against plain NumPy."""

import numpy as np
import pytest
from scipy.signal import lfilter

from jaxgt.forecasting.baselines import Ridge, find_season, seasonal_naive
from jaxgt.forecasting.blend import Blend
from jaxgt.forecasting.intervals import Intervals
from jaxgt.forecasting.mixing import Mix
from jaxgt.forecasting.regressors import Regressors, calendar, layouts
from jaxgt.forecasting.score import Scorer
from jaxgt.forecasting.series import METHODS, Predicted


def realised(values, discount):
    sums, weights = np.zeros(len(values)), np.zeros(len(values))
    for t in reversed(range(len(values) - 1)):
        sums[t], weights[t] = values[t + 1] + discount * sums[t + 1], 1 + discount * weights[t + 1]
    return sums[:-1] / weights[:-1]


def test_the_ridge_baseline_is_a_ridge_regression_on_known_futures():
    log = np.random.default_rng(0).normal(size=(400, 2)).cumsum(axis=0)
    log, wait, now = log - log[0], 20, 384
    own, changes = log[:, 1], np.diff(log[:, 1], prepend=0)
    averages = [lfilter([1 - d], [1, -d], log, axis=0) - log for d in (0.5, 0.8, 0.95, 0.99)]
    lags = [np.append(np.zeros(lag), own[:-lag]) - own for lag in range(1, 49)]
    x = np.column_stack([*averages, *lags, np.ones(400)])
    y = [changes[t + 1 : t + 1 + wait] @ 0.8 ** np.arange(wait) for t in range(now - wait)]
    gram = x[: len(y)].T @ x[: len(y)]
    weights = np.linalg.solve(gram + np.diag(100 * np.diag(gram) / len(y)), x[: len(y)].T @ y)

    ours = Regressors.start(log[0], [1]).advance(log, [1], log[:, 1:], np.zeros((400, 9)))[1]
    ridge = Ridge.start(ours.shape[1], 1)
    for rows in np.split(np.arange(400), [7, 390]):
        ridge, last = ridge.update(rows[0], ours[rows], changes[rows, None], layouts(2, [1]), 0.8)
    np.testing.assert_allclose(last[:, 0], x[390:] @ weights, rtol=1e-8)


def test_the_seasonal_forecast_is_exact_for_a_cycle():
    values = np.tile([1.0, 5, 2, 0, 9], 60)
    assert find_season(np.nan, values) == 5
    assert [find_season(step, values) for step in (60, 3600, 86_400, 2.63e6)] == [1440, 24, 7, 12]
    forecast = seasonal_naive(values[:5], values[5:50], 5, 0.8)
    np.testing.assert_allclose(forecast, realised(values, 0.8)[5:50])


def test_the_calendar_of_a_saturday_morning():
    saturday = np.datetime64("2024-03-02T06", "s").astype(float)
    rows = calendar(np.array([saturday, saturday + 2 * 86_400, np.nan]))
    np.testing.assert_allclose(rows[:, [0, 1, 4]], [[1, 0, 1], [1, 0, 0], [0, 0, 0]], atol=1e-12)


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_the_mix_finds_the_share_that_predicts_exactly(share):
    by_levels, by_changes = np.random.default_rng(2).normal(size=(2, 20_001, 1))
    exact = share * by_levels + (1 - share) * by_changes
    values = (exact[:-1] - 0.5 * exact[1:]) / 0.5  # whose discounted average is `exact`
    mix, mixed = Mix(*np.zeros((4, 1))).update(values, by_levels[1:], by_changes[1:], 0.5)
    assert mix.share == pytest.approx(share, abs=0.03)
    np.testing.assert_allclose(mixed[-100:], exact[-100:], atol=0.1)


def test_the_blend_finds_the_agent_that_knows_and_ignores_one_that_is_wild():
    rng = np.random.default_rng(0)
    known, noise = rng.normal(size=(2, 4001, 1))
    changes = 0.5 * np.roll(known, 1, axis=0) + noise
    agent = np.stack([np.full_like(known, 1e9), 0.5 * known], axis=-1)
    blend, (mixed, plain) = Blend.start(1, 1).mix(0, np.zeros((4001, 1, 5)), agent, changes, 0.0)
    np.testing.assert_allclose(blend.agent_shares(0), [0, 1], atol=0.1)
    assert np.std(mixed[2000:] - 0.5 * known[2000:]) < 0.07
    assert not plain.any()


@pytest.mark.parametrize("discount", [0.0, 0.9])
def test_intervals_cover_nine_in_ten_of_heavy_and_changing_errors(discount):
    rng = np.random.default_rng(1)
    changes = rng.standard_t(3, (20_000, 1)) * np.repeat([1, 30, 0.1, 5], 5000)[:, None]
    values = changes.cumsum()
    widths = Intervals.start(1).update(0, 0 * changes, changes, discount)[1][:-1, 0]
    covered = np.abs(realised(values, discount) - values[:-1]) <= widths
    np.testing.assert_allclose(covered[:18_000].reshape(3, -1).mean(axis=1), 0.9, atol=0.03)


@pytest.mark.parametrize("discount", [0.0, 0.9, 0.9999])
def test_a_score_does_not_depend_on_its_blocks(discount):
    rng = np.random.default_rng(1)
    values, is_read = 1e9 + rng.normal(size=(5003, 1)).cumsum(axis=0), rng.random((5003, 1)) < 0.9
    methods, score = np.stack([values] * len(METHODS)), Scorer(5003, 1, discount)
    methods[0] += rng.normal(size=(5003, 1))
    for rows in np.split(np.arange(5003), [1, 333, 2600, 4000]):
        score.add(Predicted(methods[:, rows], values[rows] - 1, values[rows] + 2), is_read[rows])
    scored, averages = is_read[2502:, 0], realised(values[:, 0] - 1e9, discount)[2501:]
    errors, ahead = (averages - (methods[:2, 2501:-1, 0] - 1e9))[:, scored]
    assert score.second_half.rmse[0] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-6)
    assert score.second_half.coverage == pytest.approx(np.mean((ahead >= -1) & (ahead <= 2)))

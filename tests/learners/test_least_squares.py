"""The least-squares learner and tester, against NumPy in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.learners.least_squares import Fit, Steps, trace_decay
from jaxgt.learners.moments import Moments
from jaxgt.search.selection import Constraints, review, worths

pytestmark = pytest.mark.usefixtures("_quick_compiles")
ROWS, STEPS = 5, 400
FLOOR, RNG = np.zeros(ROWS, np.float32), np.random.default_rng


@pytest.fixture(autouse=True)
def _as_in_the_agent():
    with jax.numpy_rank_promotion("allow"):
        yield


def steps_of(features, targets, discount=0.0):
    cumulant = np.float32(np.roll(targets, 1))[:, None]
    wide = np.float32([-1e3]), np.float32([1e3])
    return Steps(
        np.float32(features), cumulant, 0 * cumulant + discount, cumulant == cumulant, wide
    )


@jax.jit
def learn(fit, steps):
    return fit.absorbed(steps, jnp.float32(0)).solved(FLOOR)


def squares_left(features, targets):
    columns = np.column_stack([features, np.ones(len(targets))])
    return np.linalg.lstsq(columns, targets, rcond=None)[1][0]


def test_merged_moments_are_those_of_all_the_steps():
    x, errors = 1000 + RNG(0).normal(size=(50, 3)), RNG(1).normal(size=(50, 1))
    parts = (
        Moments.of(np.float32(x), np.float32(errors), (np.arange(50) < 20) == side)
        for side in (0, 1)
    )
    whole = Moments.merged(*parts)
    expected = 49 * np.cov(np.column_stack([x, errors]).T)
    np.testing.assert_allclose(whole.scatter, expected[:3, :3], atol=0.02)
    np.testing.assert_allclose(whole.gradient[0], expected[3, :3], atol=0.02)


def test_blocks_give_the_ridge_regression_of_all_their_steps():
    scales = np.array([1e-6, 1, 1e6, 1, 1])
    x = (RNG(0).normal(size=(3, STEPS, ROWS)) + np.arange(3)[:, None, None]) * scales
    y = x @ (np.array([1, -2, 3, 0, 1]) / scales) + RNG(1).normal(size=(3, STEPS)) + 50
    fit = Fit.start(np.arange(ROWS) < 4, 1)
    for block in range(3):
        fit = learn(fit, steps_of(x[block], y[block]))
    x, y = x[:, :-1, :4].reshape(-1, 4) / scales[:4], y[:, :-1].ravel()
    centred = x - x.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + np.diag(x.var(axis=0)), centred.T @ y)
    np.testing.assert_allclose(fit.readout.weight[0] * scales, [*expected, 0], atol=1e-3)
    np.testing.assert_allclose(fit.readout.level, y.mean(), rtol=1e-5)


def test_targets_are_lambda_returns_that_stop_where_nothing_teaches():
    steps = steps_of(np.zeros((4, ROWS)), [1, 2, 4, 0], discount=0.8)
    readout, values = Fit.start(FLOOR == 0, 1).readout, np.float32([[10], [20], [30], [40]])
    assert trace_decay(0.8, 0.6) == pytest.approx(0.5)
    # The TD errors are 1 + 16 − 10, 2 + 24 − 20 and 4 + 32 − 30.
    np.testing.assert_allclose(steps.errors(readout, values, 0.6)[:, 0], [11.5, 9, 6], rtol=1e-6)
    cut = steps._replace(teaches=np.array([[True], [True], [False], [True]]))
    np.testing.assert_allclose(cut.errors(readout, values, 0.6)[:, 0], [7, 0, 6], rtol=1e-6)


def test_the_tester_admits_what_is_new_and_knows_what_each_is_worth():
    x = RNG(0).normal(size=(STEPS, ROWS))
    x[:, 2] = 3 * x[:, 0]  # a candidate that is a copy
    x[:, 3] += x[:, 0]
    y = x[:, 0] + x[:, 3] + 0.3 * RNG(1).normal(size=STEPS)
    admitted = np.arange(ROWS) < 2  # the second is useless, as is the last candidate
    fit, params = learn(Fit.start(admitted, 1), steps_of(x, y)), jaxgt.Agent.v2(1).params()

    @jax.jit
    def reviewed(reads):
        constraints = Constraints(~admitted, np.ones(ROWS, bool), reads, ROWS)
        return review(fit, params._replace(significance=40.0), np.zeros(1), FLOOR, constraints)

    reads = np.zeros((ROWS, ROWS), np.float32)
    after = reviewed(reads)
    assert np.flatnonzero(after.admitted).tolist() == [0, 3]
    costs = [squares_left(x[:, [kept]], y) - squares_left(x[:, [0, 3]], y) for kept in (3, 0)]
    np.testing.assert_allclose(after.worth[0, [0, 3]], np.array(costs) / STEPS, rtol=0.02)
    reads[3, 1] = 1
    assert np.flatnonzero(reviewed(reads).admitted).tolist() == [0, 1, 3]


@pytest.mark.parametrize("case", ["near copies", "a difference"])
def test_worth_is_the_greatest_cost_along_a_backward_elimination(case):
    x = RNG(0).normal(size=(STEPS, ROWS))
    x[:, 1] = x[:, 0] + 0.3 * x[:, 1]
    y = x[:, 0] if case == "near copies" else 3 * (x[:, 1] - x[:, 0])
    y = y + 0.5 * x[:, 2] + 0.1 * RNG(1).normal(size=STEPS)
    fit = learn(Fit.start(np.arange(ROWS) < 4, 1), steps_of(x, y))

    def left(kept):
        return squares_left(x[:-1, sorted(kept)], y[:-1]) / (STEPS - 1)

    kept, expected = set(range(4)), np.zeros(ROWS)
    while kept:
        costs = {row: left(kept - {row}) - left(kept) for row in kept}
        expected[list(costs)] = np.maximum(expected[list(costs)], list(costs.values()))
        kept.remove(min(costs, key=costs.get))
    found = jax.jit(worths)(fit, FLOOR)[0]
    np.testing.assert_allclose(found, expected, rtol=0.08, atol=0.01)
    assert found[0] > 0.6
    assert (found[1] > 0.6) == (case == "a difference")

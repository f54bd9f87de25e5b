"""How `v2`'s predictions are blended with those of linear models.

`v2` needs some thousands of rows to find its features, and a log may be shorter. So five ridge
regressions run beside it, from few regressors to many. They, the last value and the agent's two
predictions are the *experts*, and the forecast is their weighted mean, with weights fitted by
non-negative least squares. Each predicts the average less the latest value, Δcₜ₊₁ + γΔcₜ₊₂ + ….
They learn through eligibility traces, so each row is learned from at once, and none need be kept.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from jaxgt.forecasting.regression import Regression
from jaxgt.forecasting.regressors import Layout
from jaxgt.forecasting.sums import discounted_cumsum
from jaxgt.io.names import stored
from jaxgt.study.result import Floats

_LINEAR = 5
_PLAIN = _LINEAR + 1  # the experts but the agent: the linear models and the last value
_EXPERTS = _PLAIN + 2  # with the agent's predictions from the levels and from the changes
_LINEAR_MEMORY = 100_000, 200  # the greater of so many rows and so many horizons
_SHARE_MEMORY = 1500, 50
_MAX_GAP = 1.5  # an expert is clipped to so many usual errors from the linear models' mean
_ERROR_DECAY = 0.99
_SUM_TO_ONE = 100  # the weight of that constraint


def _models(at: Layout) -> list[tuple[list[int], float]]:
    """Returns each ridge regression's regressors, and its penalty in rows."""
    drift, shared = [*at.own_averages, at.mean], [*at.lags, *at.calendar, at.bias]
    everything = [*at.averages, at.mean, at.slow_average, *shared]
    return [(drift, 3), (drift + shared, 30), *((everything, rows) for rows in (30, 300, 3000))]


def _solve_linear(layouts: list[Layout], fit: Regression) -> Floats:
    models = ((k, model) for k, at in enumerate(layouts) for model in _models(at))
    return np.column_stack([fit.ridge(columns, k, penalty) for k, (columns, penalty) in models])


def _solve_shares(horizon: float, fit: Regression) -> Floats:
    """Returns each target's shares of the experts, and then those without the agent."""
    weights = np.zeros_like(fit.weights)
    pull = (horizon + 10) / fit.rows + 1e-6  # towards equal shares, until there is evidence
    for column in range(weights.shape[1]):
        target, count = column // 2, (_EXPERTS, _PLAIN)[column % 2]
        own = slice(target * _EXPERTS, target * _EXPERTS + count)
        scale = np.trace(fit.gram[own, own]) / count or 1
        root = np.linalg.cholesky(fit.gram[own, own] / scale + pull * np.eye(count) + _SUM_TO_ONE)
        wanted = fit.moment[own, target] / scale + pull / count + _SUM_TO_ONE
        shares = nnls(root.T, np.linalg.solve(root, wanted), maxiter=1000)[0]
        weights[own, column] = shares / (shares.sum() or 1)
    return weights


@stored("ForecastBlend")
class Blend(NamedTuple):
    """The state of the linear models, and of the fit that gives each expert its share."""

    linear: Regression
    trace: Floats  # of the regressors
    centre: Floats  # the linear models' last mean prediction
    variance: Floats  # a discounted sum of that prediction's squared TD errors
    shares: Regression
    gap_trace: Floats  # of the experts' gaps from the centre

    @classmethod
    def start(cls, regressors: int, targets: int) -> "Blend":
        linear = Regression.start(regressors, targets, _LINEAR * targets)
        shares = Regression.start(_EXPERTS * targets, targets, 2 * targets)
        zeros = np.zeros(targets)
        return cls(linear, np.zeros(regressors), zeros, zeros, shares, np.zeros(_EXPERTS * targets))

    def agent_shares(self, target: int) -> Floats:
        """Returns the shares of the agent's predictions, from the levels and from the changes."""
        return self.shares.weights[target * _EXPERTS :][_PLAIN:_EXPERTS, 2 * target]

    def learn(
        self, row: int, x: Floats, changes: Floats, layouts: list[Layout], discount: float
    ) -> tuple["Blend", Floats]:
        """Returns the linear models after these rows, and their predictions [rows, targets, 5]."""
        trace = discounted_cumsum(x, discount, self.trace)
        memory = max(_LINEAR_MEMORY[0], _LINEAR_MEMORY[1] / (1 - discount))
        terms, solve = (x, trace[:-1], changes), functools.partial(_solve_linear, layouts)
        linear, own = self.linear.run(row, x, terms, solve, memory)
        return self._replace(linear=linear, trace=trace[-1]), own.reshape(len(x), -1, _LINEAR)

    def mix(
        self, row: int, linear: Floats, agent: Floats, changes: Floats, discount: float
    ) -> tuple["Blend", Floats]:
        """Returns the shares after these rows, and the blends with and without the agent."""
        plain = np.pad(linear, ((0, 0), (0, 0), (0, 1)))
        centre, horizon = plain.mean(axis=-1), 1 / (1 - discount)
        td_errors = changes + discount * centre - np.vstack([self.centre, centre[:-1]])
        variance = discounted_cumsum(td_errors**2, _ERROR_DECAY, self.variance)[1:]
        max_gap = _MAX_GAP * np.sqrt((1 - _ERROR_DECAY) * variance / (1 - discount**2))[..., None]
        gaps = np.nan_to_num(np.concatenate([plain, agent], axis=-1) - centre[..., None])
        gaps = gaps.clip(-max_gap, max_gap).reshape(len(centre), -1)

        trace = discounted_cumsum(gaps, discount, self.gap_trace)
        memory = max(_SHARE_MEMORY[0], _SHARE_MEMORY[1] * horizon)
        solve = functools.partial(_solve_shares, horizon)
        shares, mixed = self.shares.run(row, gaps, (gaps, trace[:-1], td_errors), solve, memory)
        blend = Blend(self.linear, self.trace, centre[-1], variance[-1], shares, trace[-1])
        return blend, centre + np.moveaxis(mixed.reshape(len(centre), -1, 2), -1, 0)

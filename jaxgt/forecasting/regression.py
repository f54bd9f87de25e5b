"""Least squares over a stream of rows, solved again every so often."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxgt.io.names import stored
from jaxgt.study.result import Floats

_SHORTEST, _LONGEST = 16, 1024  # rows between two solves
_SHARE = 64  # within those limits, the rows so far are divided by this


@stored("Regression")
class Regression(NamedTuple):
    """The sums of a least-squares fit, and the weights from its last solve."""

    gram: Floats  # Σ x xᵀ
    moment: Floats  # Σ x y, [regressors, targets]
    rows: Floats
    weights: Floats  # [regressors, predictions]

    @classmethod
    def start(cls, regressors: int, targets: int, predictions: int) -> "Regression":
        shapes = (regressors, regressors), (regressors, targets), (), (regressors, predictions)
        return cls(*map(np.zeros, shapes))

    def ridge(self, columns: list[int], target: int, penalty: float) -> Floats:
        """Returns one target's weights on the regressors in `columns`, and 0 on the others.

        The penalty is in rows: each regressor's is `penalty` times its own mean square.
        """
        gram = self.gram[np.ix_(columns, columns)]
        scale = np.sqrt(np.diag(gram))
        scale[scale == 0] = np.inf
        scaled = gram / scale / scale[:, None] + penalty / self.rows * np.eye(len(columns))
        weights = np.zeros(len(self.gram))
        weights[columns] = np.linalg.solve(scaled, self.moment[columns, target] / scale) / scale
        return weights

    def run(
        self,
        row: int,
        x: Floats,
        terms: tuple[Floats, Floats, Floats],
        solve: Callable[["Regression"], Floats],
        memory: float = math.inf,
    ) -> tuple["Regression", Floats]:
        """Returns the fit after these rows, and their predictions, which use only earlier ones.

        Args:
            row: how many rows came before. It times the solves, so they do not depend on the calls.
            x: the regressors, [rows, regressors].
            terms: (a, z, y) for each row, which add aᵀa to the Gram matrix and zᵀy to the moment.
            solve: returns new weights from the sums.
            memory: the rows over which the sums fade.
        """
        fit, predictions, start = self, [], 0
        while start < len(x):
            now = row + start
            wanted = max(_SHORTEST, min(now // _SHARE, _LONGEST), len(fit.gram) // 8)
            period = 1 << (wanted.bit_length() - 1)
            if fit.rows and now % period == 0:
                kept = math.exp(-period / memory)
                fit = Regression(kept * fit.gram, kept * fit.moment, kept * fit.rows, solve(fit))
            rows = slice(start, start := start + period - now % period)
            a, z, y = (part[rows] for part in terms)
            predictions.append(x[rows] @ fit.weights)
            sums = fit.gram + a.T @ a, fit.moment + z.T @ y, fit.rows + len(a)
            fit = Regression(*sums, fit.weights)
        return fit, np.concatenate(predictions)

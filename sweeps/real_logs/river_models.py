"""River's online regressors, given the ridge baseline's regressors and its delayed targets."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxgt
from jaxgt.forecasting.logs.log import Log
from jaxgt.forecasting.logs.sources import ReadOptions
from jaxgt.forecasting.regressors import Regressors, layouts
from jaxgt.forecasting.sums import returns, windowed
from sweeps._common.output import Row

try:
    from river import linear_model, optim, preprocessing, tree
except ImportError:
    raise jaxgt.JaxgtError("--river needs River; run pip install river") from None

_STEP_SIZES = 3e-5, 3e-4, 3e-3
_GRACE_PERIODS = 200, 1000


def _models() -> dict[str, list[Any]]:
    linear = (linear_model.LinearRegression(optim.SGD(s), intercept_lr=s) for s in _STEP_SIZES)
    trees = (tree.HoeffdingTreeRegressor(grace, leaf_prediction="mean") for grace in _GRACE_PERIODS)
    return {"linear": [preprocessing.StandardScaler() | each for each in linear], "tree": [*trees]}


def river_errors(path: Path, target: str, horizon: int) -> Row:
    """Returns each kind's RMSE over the second half, at the setting that is best in hindsight."""
    log = Log(path, target, ReadOptions())
    held = pd.DataFrame(np.concatenate([values for values, _ in log.blocks()])).ffill().bfill()
    values, columns = (held - held.iloc[0]).to_numpy(), [log.inputs.index(target)]
    (at,), own = layouts(len(log.inputs), columns), values[:, columns]
    x = Regressors.start(values[0], columns).advance(values, columns, own, own[:, :0])[1]
    rows = [dict(enumerate(row)) for row in x[:, [*at.averages, *at.lags]].tolist()]
    discount, wait, changes = 1 - 1 / horizon, 4 * horizon, np.diff(own[:, 0])
    outcomes = windowed(changes, discount, wait).tolist()
    realised = returns(changes, discount)

    def error(model: Any) -> float:
        predictions = np.zeros(len(rows))
        for now, row in enumerate(rows):
            if now >= wait:
                model.learn_one(rows[now - wait], outcomes[now - wait])
            predictions[now] = model.predict_one(row)
        return float(np.sqrt(np.mean((predictions - realised)[len(rows) // 2 : -1] ** 2)))

    return {f"river_{kind}": np.nanmin([*map(error, own)]) for kind, own in _models().items()}

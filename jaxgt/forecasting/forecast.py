"""Predicting a recorded log's columns, from Python."""

import dataclasses
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxgt.io.archive import PathLike

if TYPE_CHECKING:
    import pandas as pd

    from jaxgt.forecasting.forecaster import Forecaster


@dataclasses.dataclass(frozen=True, eq=False)
class Forecast:
    """The predictions and the summary that `predict` returns.

    Attributes:
        predictions: a DataFrame with a column for each target and a row for each of the log's.
            Its index is that of a DataFrame that was given, or else the log's time as text.
        lower, upper: the ends of their 90% intervals, in the same form.
        summary: the errors, the most useful features, and how the log was read, as in the
            command's summary.json.

    >>> import jaxgt
    >>> small = {"max_traces": 0, "max_imprints": 0}
    >>> today = jaxgt.predict({"level": [5.0] * 90}, "level", horizon=2, **small)
    >>> tomorrow = jaxgt.predict({"level": [5.0] * 80}, resume=today)
    >>> tomorrow.summary["earlier_rows"], float(tomorrow.predictions["level"].iloc[0])
    (90, 5.0)
    """

    predictions: "pd.DataFrame" = dataclasses.field(repr=False)
    summary: dict[str, Any]
    _forecaster: "Forecaster" = dataclasses.field(repr=False)
    lower: "pd.DataFrame" = dataclasses.field(default=None, repr=False, kw_only=True)
    upper: "pd.DataFrame" = dataclasses.field(default=None, repr=False, kw_only=True)

    def save(self, path: PathLike) -> None:
        """Saves the agent, for `resume` or the command's `--resume`."""
        self._forecaster.save(path)


def predict(
    log: Any,
    target: str | int | Iterable[str | int] | None = None,
    *,
    horizon: float | None = None,
    discount: float | None = None,
    resume: Forecast | PathLike | None = None,
    series: str | int | None = None,
    agent: str | None = None,
    max_traces: int | None = None,
    max_imprints: int | None = None,
    seed: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> Forecast:
    """Learns, in one pass and with no look-ahead, to predict a discounted average of some columns.

    The prediction at row t is of (1 − γ)(cₜ₊₁ + γcₜ₊₂ + …), in the column's own units. Every column
    of numbers or of a few categories is an input. docs/your-data.md has the details.

    Args:
        log: a pandas or polars frame, a dict of columns, an array of rows, or a file's path.
        target: the name of a column, or several. An array's columns are 0, 1, …
        horizon, discount: give one; γ = 1 − 1/horizon.
        resume: an earlier forecast, or its saved file, to carry on from. It brings its settings.
        series: a column that tells devices apart, each of which is then learned by itself.
        agent: "v2", the default, which is blended with linear models, or "v1".
        max_traces, max_imprints: the slots of "v1" (100 and 20). Either chooses that agent.
        seed: of the agent's search (0).
        progress: whether long work shows a bar on standard error.
        time, ignore: columns that hold the time, if it is not found, and columns to leave out.
        missing: values that stand for a missing one, such as −999.
        delimiter, decimal, encoding: of a text file, if they are not found.
        header: the line that names its columns, or 0 if none does.

    >>> import numpy as np, jaxgt
    >>> level = np.tile([5.0, 7.0], 2000)
    >>> forecast = jaxgt.predict({"level": level}, "level", horizon=2, max_traces=0, max_imprints=0)
    >>> print(forecast.predictions["level"].to_numpy()[-2:].round(1))  # (2 × 7 + 5)/3, and back
    [6.3 5.7]
    """
    import pandas as pd

    from jaxgt.forecasting.forecaster import Forecaster
    from jaxgt.forecasting.run import ForecastRun
    from jaxgt.forecasting.summary import summarise

    saved = resume._forecaster if isinstance(resume, Forecast) else None
    if resume is not None and not isinstance(resume, Forecast):
        saved = Forecaster.load(resume)
    sizes = {"max_traces": max_traces, "max_imprints": max_imprints, "seed": seed}
    given = {"horizon": horizon, "discount": discount, "progress": progress} | sizes | reading
    run = ForecastRun(log, target, saved, series=series, agent=agent, **given)
    for warning in run.log.warnings:
        warnings.warn(warning, stacklevel=2)
    blocks, values = zip(*run.predictions(), strict=True)
    rows, summary = pd.concat(blocks), summarise(run)
    for warning in summary["warnings"][len(run.log.warnings) :]:
        warnings.warn(warning, stacklevel=2)
    if isinstance(index := getattr(log, "index", None), pd.Index):
        index = index if len(index) == len(rows) else index[rows.index]
    else:
        index = pd.Index(rows["text"].tolist(), name=run.log.time_name or "row")
        index = index if run.log.time_name else index.astype(np.int64)
        if run.log.series:
            index = pd.MultiIndex.from_arrays([index, rows["series"].rename(run.log.series)])
    targets = run.forecaster.config.targets
    middle, lower, upper = (pd.DataFrame(x, index, targets) for x in np.concatenate(values, axis=1))
    return Forecast(middle, summary, run.forecaster, lower=lower, upper=upper)

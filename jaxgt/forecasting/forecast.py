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
    """What `predict` returns: the predictions, their intervals, a summary and the trained agent.

    Pass it as `resume` to carry on with a later log.

    Attributes:
        predictions: a pandas DataFrame with a column for each target, and a row for each row of the
            log. Its index is that of the DataFrame that was given, or else the log's time as text.
        lower: the lower ends of the 90% intervals, in the same form.
        upper: their upper ends.
        summary: what the command writes to `summary.json`. `summary["targets"][name]` has a
            target's `rmse`, the baselines' errors, the intervals' `coverage` and the most useful
            `features`. The other keys say how the log was read.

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
        """Saves the agent to `path`, for `predict`'s `resume` or the command's `--resume`."""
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
    """Learns to forecast some columns of a log, in one pass and with no look-ahead.

    At row t it predicts a discounted average of the target's later values,
    (1 − γ)(cₜ₊₁ + γcₜ₊₂ + …), in the target's own units. Every column of numbers or of a few
    categories is an input. This is the command `jaxgt predict`, which docs/your-data.md describes.

    Args:
        log: a pandas or polars frame, a dict of columns, an array of rows, or a file's path.
        target: the name of a column, or several. An array's columns are called 0, 1, and so on.
        horizon: about how many rows the average covers; 1 is the next row alone. γ = 1 − 1/horizon.
        discount: γ itself, in place of `horizon`.
        resume: an earlier `Forecast`, or its saved file, to carry on from. It brings its targets
            and settings.
        series: a column that tells devices apart, each of which then gets an agent of its own.
        agent: "v2", the default, which is blended with linear models, or "v1".
        max_traces: the slots that "v1" has for traces (100). Giving it chooses that agent.
        max_imprints: the same for imprints (20).
        seed: the seed of the agent's search (0).
        progress: whether long work shows a bar on standard error.
        time: the column or columns that hold the time, if they are not found.
        ignore: a column to leave out, or several.
        missing: a value that stands for a missing one, such as −999, or several.
        delimiter: the character between a text file's cells, if it is not found.
        decimal: "." or ",", if the numbers leave their decimal mark open.
        encoding: a text file's, if it is not UTF-8, UTF-16 or Windows-1252.
        header: the number of the line that names the columns, from 1, or 0 if none does.

    Returns:
        A `Forecast`.

    Raises:
        JaxgtError: if the log cannot be read as a table. The message says where, and what to do.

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

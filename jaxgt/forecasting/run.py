"""One pass of a forecaster over a log: what `jaxgt predict` and `jaxgt.predict` both do."""

import copy
import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from jaxgt.checks import MOST_SLOTS, JaxgtError, check_count, check_names
from jaxgt.forecasting.config import AGENTS, Config
from jaxgt.forecasting.forecaster import MAX_ROWS, Forecaster
from jaxgt.forecasting.logs.log import Earlier, Log
from jaxgt.forecasting.logs.sources import Names, ReadOptions, as_list
from jaxgt.forecasting.logs.table import casefold, quoted
from jaxgt.forecasting.score import Scorer
from jaxgt.study.progress import row_bar
from jaxgt.study.result import Floats

_V1_SLOTS = {"max_traces": 100, "max_imprints": 20}
_MAX_HORIZON = 10**6
_MIN_HORIZONS = 40


class ForecastRun:
    """Takes and checks the arguments of `jaxgt.predict`, and scores what `predictions` yields."""

    def __init__(self, log: Any, target: Names | None, saved: Forecaster | None, /, **given: Any):
        self._progress = progress = given.pop("progress")
        discount = _discount(given.pop("horizon"), given.pop("discount"))
        names = *_V1_SLOTS, "seed", "agent", "series"
        settings = {name: value for name in names if (value := given.pop(name)) is not None}
        reading = ReadOptions.of(given)
        missing = list(
            dict.fromkeys([*(saved.missing if saved else ()), *as_list(reading.missing)])
        )
        encoding = reading.encoding or (saved.encoding if saved else None)
        reading = reading._replace(missing=missing, encoding=encoding)
        if saved is None:
            if target is None or discount is None:
                raise JaxgtError("a new agent needs a target, and a horizon or a discount")
            series, agent = settings.pop("series", None), _agent(settings)
            read = Log(log, target, reading, progress, None if series is None else str(series))
            own: dict[str, Any] = {"dated": read.dated, "series": read.series} | agent
            forecaster = Forecaster(Config(read.inputs, read.targets, discount, **own), {})
        else:
            forecaster, config = copy.copy(saved), saved.config
            _check_same(config, target, {"discount": discount} | settings)
            pasts = {name: lane.series.history for name, lane in saved.lanes.items()}
            earlier = Earlier(
                inputs=config.inputs,
                categories=saved.categories,
                spacings={name: past.spacing.tolist() for name, past in pasts.items()},
                lasts={name: past.last for name, past in pasts.items()},
                decimal=saved.decimal,
                dated=config.dated,
            )
            read = Log(log, config.targets, reading, progress, config.series, earlier)
        forecaster.missing, forecaster.encoding = missing, encoding
        forecaster.decimal = read.decimal or forecaster.decimal
        forecaster.categories = read.categories
        self.log, self.forecaster, config = read, forecaster, forecaster.config
        self.earlier_rows = sum(int(lane.series.history.rows) for lane in forecaster.lanes.values())
        self.scorers: dict[str, Scorer] = {}
        for name, rows in read.lengths.items():
            forecaster.open_series(name, read.spacings[name])
            self.scorers[name] = Scorer(rows, len(config.targets), config.discount)
        if max(read.lengths.values()) * (1 - config.discount) < _MIN_HORIZONS:
            read.warnings += [
                f"the log is under {_MIN_HORIZONS} horizons long, so errors are rough"
            ]

    def predictions(self) -> Iterator[tuple[pd.DataFrame, Floats]]:
        """Learns from the log, and yields `(rows, values)` for each block of it.

        `rows` has the columns `series` and `text`, the time. `values` is [3, rows, targets]: the
        predictions, and their intervals' lower and upper ends.
        """
        with row_bar("Learning", self.log.rows, self._progress) as bar:
            for values, rows in self.log.blocks(self.earlier_rows):
                columns, clock = self.forecaster.config.columns, rows["local"].to_numpy()
                results = np.empty((3, len(rows), len(columns)))
                left = rows.groupby("series", sort=False).indices
                while turn := {name: own[:MAX_ROWS] for name, own in left.items() if len(own)}:
                    left = {name: own[MAX_ROWS:] for name, own in left.items()}
                    given = {name: (values[own], clock[own]) for name, own in turn.items()}
                    for name, predicted in self.forecaster.update(given):
                        self.scorers[name].add(predicted, ~np.isnan(given[name][0][:, columns]))
                        results[:, turn[name]] = predicted.methods[0], *predicted[1:]
                        bar.update(len(turn[name]))
                yield rows, results


def _agent(given: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings of a new agent. Sizes that only `v1` has choose that one."""
    sizes = given.keys() & _V1_SLOTS
    check_names([agent := given.get("agent", "v1" if sizes else "v2")], AGENTS, "agent")
    if agent != "v1" and sizes:
        raise JaxgtError(f"only the agent v1 has {min(sizes)}; leave that out, or choose v1")
    counts = {"seed": 0} | (_V1_SLOTS if agent == "v1" else {})
    counts = {name: given.get(name, usual) for name, usual in counts.items()}
    for name, count in counts.items():
        check_count(name, count, 0, 2**32 - 1 if name == "seed" else MOST_SLOTS)
    return (
        dict.fromkeys(_V1_SLOTS) | {name: int(n) for name, n in counts.items()} | {"agent": agent}
    )


def _discount(horizon: float | None, discount: float | None) -> float | None:
    """Returns the discount that either argument gives, checked, or None if neither does."""
    if horizon is not None and discount is not None:
        raise JaxgtError("horizon and discount say the same thing; pass one")
    if horizon is not None:
        if not (isinstance(horizon, Real) and 1 <= horizon <= _MAX_HORIZON):
            raise JaxgtError(f"horizon is {horizon!r}; pass from 1 to {_MAX_HORIZON:,} rows")
        return 1 - 1 / float(horizon)
    highest = 1 - 1 / _MAX_HORIZON
    if discount is not None and not (isinstance(discount, Real) and 0 <= discount <= highest):
        raise JaxgtError(f"discount is {discount!r}; pass a number in [0, {highest}]")
    return None if discount is None else float(discount)


def _check_same(config: Config, target: Names | None, given: dict[str, Any]) -> None:
    """Refuses targets or settings that are not those of the saved agent."""
    wanted = config.targets if target is None else as_list(target)
    if set(map(casefold, wanted)) != set(map(casefold, config.targets)):
        names = ", ".join(map(quoted, config.targets))
        raise JaxgtError(f"the saved agent predicts {names}; name those targets, or none")
    for name, value in given.items():
        saved = getattr(config, name)
        if isinstance(saved, Real) and isinstance(value, Real):
            same = math.isclose(value, saved, rel_tol=1e-12)
        else:
            same = value is None or casefold(str(value)) == casefold(str(saved))
        if not same:
            horizon = f" (horizon {1 / (1 - saved):g})" if name == "discount" else ""
            raise JaxgtError(f"the saved agent has {name} {saved}{horizon}; pass that, or none")

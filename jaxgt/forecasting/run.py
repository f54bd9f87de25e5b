"""One pass of a forecaster over a log: what `jaxgt predict` and `jaxgt.predict` both do."""

import copy
import math
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from jaxgt._version import __version__
from jaxgt.checks import MOST_SLOTS, JaxgtError, check_count
from jaxgt.forecasting.forecaster import METHODS, Config, Forecaster
from jaxgt.forecasting.logs.log import Log, Names, ReadOptions, as_list
from jaxgt.forecasting.logs.table import casefold, quoted
from jaxgt.forecasting.score import Scorer
from jaxgt.study.progress import row_bar
from jaxgt.study.result import Floats

_DEFAULTS = {"max_traces": 100, "max_imprints": 20, "seed": 0}
_MAX_HORIZON = 10**6
_MIN_HORIZONS = 40


class ForecastRun:
    """Takes and checks the arguments of `jaxgt.predict`. Use up `predictions` before `summary`."""

    def __init__(self, log: Any, target: Names | None, saved: Forecaster | None, /, **given: Any):
        self._progress = progress = given.pop("progress")
        discount = _discount(given.pop("horizon"), given.pop("discount"))
        settings = {name: size for name in _DEFAULTS if (size := given.pop(name)) is not None}
        reading = ReadOptions.of(given)
        missing = [*(saved.missing if saved else ()), *as_list(reading.missing)]
        reading = reading._replace(missing=missing)
        if saved is None:
            if target is None or discount is None:
                raise JaxgtError("a new agent needs a target, and a horizon or a discount")
            sizes = _DEFAULTS | settings
            for name, size in sizes.items():
                check_count(name, size, 0, 2**32 - 1 if name == "seed" else MOST_SLOTS)
            self.log = Log(log, target, reading, progress)
            config = Config(self.log.inputs, self.log.targets, discount, *map(int, sizes.values()))
            forecaster = Forecaster.start(config)
        else:
            forecaster, config = copy.copy(saved), saved.config
            _check_same(config, target, {"discount": discount} | settings)
            earlier = config.inputs, saved.history.spacing.tolist(), saved.decimal
            self.log = Log(log, config.targets, reading, progress, *earlier)
        forecaster.missing = list(dict.fromkeys(missing))
        forecaster.decimal = self.log.decimal or forecaster.decimal
        forecaster.history = forecaster.history._replace(spacing=np.array(self.log.spacing))
        self.forecaster, self._earlier_rows = forecaster, int(forecaster.history.rows)
        self.scorer = Scorer(self.log.rows, config.discount)
        if self.log.rows * (1 - config.discount) < _MIN_HORIZONS:
            warning = f"the log is under {_MIN_HORIZONS} horizons long, so errors are rough"
            self.log.warnings.append(warning)

    def predictions(self) -> Iterator[tuple[Sequence[str], Floats]]:
        """Yields each block's times, and its predictions [rows, targets]."""
        with row_bar("Learning", self.log.rows, self._progress) as bar:
            for values, times in self.log.blocks(self._earlier_rows):
                agent, last_value, *_ = predictions = self.forecaster.update(values)
                self.scorer.add(predictions, last_value)
                bar.update(len(values))
                yield times, agent

    def summary(self) -> dict[str, Any]:
        log, config, errors = self.log, self.forecaster.config, self.scorer.errors().second_half
        targets = {
            target: {key: None if math.isnan(e) else e for key, e in zip(METHODS, own, strict=True)}
            | {"features": self.forecaster.top_features(k)}
            for k, (target, own) in enumerate(zip(config.targets, errors.T.tolist(), strict=True))
        }
        return {
            "rows": log.rows,
            "earlier_rows": self._earlier_rows,
            "horizon": round(1 / (1 - config.discount), 6),
            "discount": config.discount,
            "targets": targets,
            "time": log.time_name,
            "inputs": list(log.inputs),
            "left_out": log.left_out,
            "missing": log.missing,
            "notes": log.notes,
            "warnings": log.warnings,
            "agent": {"name": "v1"} | {name: getattr(config, name) for name in _DEFAULTS},
            "version": __version__,
        }


def _discount(horizon: float | None, discount: float | None) -> float | None:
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
    wanted = config.targets if target is None else as_list(target)
    if set(map(casefold, wanted)) != set(map(casefold, config.targets)):
        names = ", ".join(map(quoted, config.targets))
        raise JaxgtError(f"the saved agent predicts {names}; name those targets, or none")
    for name, value in given.items():
        saved = getattr(config, name)
        if value is not None and not math.isclose(value, saved, rel_tol=1e-12):
            horizon = f" (horizon {1 / (1 - saved):g})" if name == "discount" else ""
            raise JaxgtError(f"the saved agent has {name} {saved}{horizon}; pass that, or none")

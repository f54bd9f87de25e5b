"""One pass of a forecaster over a log: what `jaxgt predict` and `jaxgt.predict` both do."""

import copy
import dataclasses
import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxgt._version import __version__
from jaxgt.checks import MOST_SLOTS, JaxgtError, check_count
from jaxgt.features.description import FeatureDescription
from jaxgt.forecasting.forecaster import METHODS, Forecaster, Setup
from jaxgt.forecasting.logs.log import Log, Names, Reading, listed
from jaxgt.forecasting.logs.table import folded, shown
from jaxgt.forecasting.logs.timeline import Pace
from jaxgt.forecasting.mixing import Floats
from jaxgt.forecasting.score import Errors, Score
from jaxgt.study.progress import row_bar

DEFAULTS = {"max_traces": 100, "max_imprints": 20, "seed": 0}
_LONGEST_HORIZON = 10**6
_FEW_HORIZONS = 40
_FEATURES_TOLD = 5


def discount_of(horizon: float | None, discount: float | None) -> float | None:
    if horizon is not None and discount is not None:
        raise JaxgtError("horizon and discount say the same thing; pass one")
    if horizon is not None:
        if not (isinstance(horizon, numbers.Real) and 1 <= horizon <= _LONGEST_HORIZON):
            raise JaxgtError(f"horizon is {horizon!r}; pass from 1 to {_LONGEST_HORIZON:,} rows")
        return 1 - 1 / float(horizon)
    highest = 1 - 1 / _LONGEST_HORIZON
    if discount is not None and not (
        isinstance(discount, numbers.Real) and 0 <= discount <= highest
    ):
        raise JaxgtError(f"discount is {discount!r}; pass a number in [0, {highest}]")
    return None if discount is None else float(discount)


class Forecasting:
    """Making one checks the request and the log. Use up `predictions`, then ask for the rest."""

    def __init__(
        self,
        data: Any,
        target: Names | None,
        settings: dict[str, Any],
        earlier: Forecaster | None,
        reading: Reading,
        progress: bool,
    ) -> None:
        given = {name: value for name, value in settings.items() if value is not None}
        missing = dict.fromkeys([*(earlier.missing if earlier else ()), *listed(reading.missing)])
        reading = dataclasses.replace(reading, missing=missing)
        if earlier:
            _check_same(earlier.setup, target, given)
            setup, pace = earlier.setup, Pace(*earlier.carry.pace.tolist())
            self.log = Log(data, setup.targets, reading, progress, setup.inputs, pace, earlier.mark)
            self.forecaster = copy.copy(earlier)
        else:
            if target is None or "discount" not in given:
                raise JaxgtError("a new agent needs a target, and a horizon or a discount")
            given = DEFAULTS | given
            for name in DEFAULTS:
                check_count(name, given[name], 0, 2**32 - 1 if name == "seed" else MOST_SLOTS)
            self.log = Log(data, target, reading, progress)
            sizes = {name: int(given[name]) for name in DEFAULTS}
            setup = Setup(
                tuple(self.log.inputs), tuple(self.log.targets), given["discount"], **sizes
            )
            self.forecaster = Forecaster.start(setup)
        self.forecaster.missing = tuple(missing)
        self.forecaster.mark = self.log.mark or self.forecaster.mark
        self.setup, self._progress = setup, progress
        self._score, self._earlier_rows = Score(self.log.rows, setup.discount), self._rows_seen
        self.warnings = list(self.log.warnings)
        if self.log.rows * (1 - setup.discount) < _FEW_HORIZONS:
            self.warnings.append(
                f"the log is under {_FEW_HORIZONS} horizons long, so errors are rough"
            )

    @property
    def _rows_seen(self) -> int:
        return int(self.forecaster.carry.rows)

    def predictions(self) -> Iterator[tuple[Sequence[str], Floats]]:
        """Times and [rows, targets], a stretch at a time."""
        with row_bar("Learning", self.log.rows, self._progress) as bar:
            for values, times in self.log.stretches(self._earlier_rows):
                predictions = self.forecaster.follow(values)
                self._score.add(predictions, predictions[METHODS.index("last_value")])
                bar.update(len(values))
                yield times, predictions[0]
        pace = np.array([self.log.pace.last, self.log.pace.usual])
        self.forecaster.carry = self.forecaster.carry._replace(pace=pace)

    def errors(self) -> Errors:
        return self._score.finish()

    def summary(self) -> dict[str, Any]:
        log, setup, errors = self.log, self.setup, self.errors().second_half.T.tolist()
        names = [f"rmse_{method}".removesuffix("_agent") for method in METHODS]
        targets = {
            target: {n: None if math.isnan(e) else e for n, e in zip(names, own, strict=True)}
            | {"features": in_words(*self.forecaster.features(k))}
            for k, (target, own) in enumerate(zip(setup.targets, errors, strict=True))
        }
        return {
            "rows": log.rows,
            "earlier_rows": self._earlier_rows,
            "horizon": round(1 / (1 - setup.discount), 6),
            "discount": setup.discount,
            "targets": targets,
            "time": log.time_name if log.has_time else None,
            "inputs": log.inputs,
            "left_out": log.left_out,
            "missing": {name: count for name, count in log.missing.items() if count},
            "notes": log.notes,
            "warnings": self.warnings,
            "agent": {"name": "v1"} | {name: getattr(setup, name) for name in DEFAULTS},
            "version": __version__,
        }


def _check_same(setup: Setup, target: Names | None, given: dict[str, Any]) -> None:
    if target is not None and set(map(folded, listed(target))) != set(map(folded, setup.targets)):
        saved = ", ".join(map(shown, setup.targets))
        raise JaxgtError(f"the saved agent predicts {saved}; name those targets, or none")
    for name, value in given.items():
        saved_value = getattr(setup, name)
        if not math.isclose(value, saved_value, rel_tol=1e-12):
            horizon = f" (horizon {1 / (1 - saved_value):g})" if name == "discount" else ""
            raise JaxgtError(
                f"the saved agent has {name} {saved_value}{horizon}; pass that, or none"
            )


def in_words(route: str, features: list[FeatureDescription]) -> list[str]:
    return [
        f"{_what(f)} ({'raises' if f.weight > 0 else 'lowers'} the {route}; {f.utility:.0%})"
        for f in features[:_FEATURES_TOLD]
        if f.utility >= 0.01
    ]


def _what(feature: FeatureDescription) -> str:
    what = feature.name if feature.kind == "input" else f"the pattern {feature.name}"
    if feature.kind in ("trace", "timer"):
        *between, root = feature.sources
        what = f"a timer on {root}, {feature.timing}"
        if feature.kind == "trace":
            of = "".join(f"a {source.split()[0]} of " for source in between)
            what = f"an average over {1 / max(1 - feature.decay, 1e-9):.3g} steps of {of}{root}"
    return what

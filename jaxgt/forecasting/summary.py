"""What a finished run reports: how the log was read, the errors, and what was found."""

import math
from typing import Any

import numpy as np

from jaxgt._version import __version__
from jaxgt.forecasting.blend import Blend
from jaxgt.forecasting.run import ForecastRun
from jaxgt.forecasting.score import Totals
from jaxgt.forecasting.series import METHODS

_RIVALS = [key for key in METHODS if key not in ("rmse", "rmse_no_features")]


def summarise(run: ForecastRun) -> dict[str, Any]:
    """Returns what summary.json holds.

    With several series, `targets` pools their rows, and `series` has each one's own results.
    """
    log, config = run.log, run.forecaster.config
    each = {
        name: {"rows": own.rows, "targets": _series_results(run, name)}
        for name, own in run.scorers.items()
    }
    halves = zip(*(own.second_half for own in run.scorers.values()), strict=True)
    pooled = Totals(*(np.sum(sums, axis=0) for sums in halves))
    targets: Any = _scores(run, pooled) if config.series else each[""]["targets"]
    unscored = [
        f"nothing could be scored for {name!r}, which has no reading in the log's second half"
        for name, own in targets.items()
        if own["rmse"] is None
    ]
    sizes = {name: getattr(config, name) for name in ("max_traces", "max_imprints", "seed")}
    return {
        "rows": log.rows,
        "earlier_rows": run.earlier_rows,
        "horizon": round(1 / (1 - config.discount), 6),
        "discount": config.discount,
        "targets": targets,
        "series": each if config.series else {},
        "time": log.time_name,
        "inputs": list(log.inputs),
        "left_out": log.left_out,
        "missing": log.missing,
        "notes": log.notes,
        "warnings": log.warnings + unscored,
        "agent": {"name": config.agent} | sizes,
        "version": __version__,
    }


def _series_results(run: ForecastRun, name: str) -> dict[str, Any]:
    scores, series = _scores(run, run.scorers[name].second_half), run.forecaster.lanes[name].series
    for k, own in enumerate(scores.values()):
        own["season"] = int(series.context.seasons[k])
        if isinstance(series.mix, Blend):
            own["v2_share"] = float(series.mix.agent_shares(k).sum())
    for own, features in zip(scores.values(), run.forecaster.top_features(name), strict=True):
        own["features"] = features
    return scores


def _scores(run: ForecastRun, totals: Totals) -> dict[str, Any]:
    scores, numbers = {}, np.vstack([totals.rmse, totals.coverage]).T.tolist()
    for target, values in zip(run.forecaster.config.targets, numbers, strict=True):
        pairs = zip([*METHODS, "coverage"], values, strict=True)
        own: dict[str, Any] = {key: None if math.isnan(x) else x for key, x in pairs}
        scores[target] = own | {"verdict": _verdict(own), "features": []}
    return scores


def _verdict(errors: dict[str, Any]) -> str:
    if errors["rmse"] is None:
        return "Nothing could be scored."
    ours, best = errors["rmse"], min(_RIVALS, key=errors.__getitem__)
    if errors[best] < ours:
        wins = f"The {METHODS[best]} wins, with {errors[best] / ours:.3f} times the agent's error."
        also = [
            f"The {METHODS[key]} beats it too."
            for key in _RIVALS
            if errors[key] < ours and key != best
        ]
        return " ".join([wins, *also])
    if errors[best] == ours:
        return f"The {METHODS[best]} does as well as the agent."
    return f"The agent wins, with {ours / errors[best]:.3f} times the error of the {METHODS[best]}."

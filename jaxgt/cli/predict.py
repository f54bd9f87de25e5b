"""What `jaxgt predict` writes and prints."""

import json
import re
import sys
import warnings
from pathlib import Path
from typing import IO, Any

import pandas as pd

from jaxgt.checks import JaxgtError
from jaxgt.cli.terminal import print_table
from jaxgt.forecasting.forecaster import METHODS, Forecaster
from jaxgt.forecasting.logs.log import Log
from jaxgt.forecasting.logs.table import printable
from jaxgt.forecasting.run import ForecastRun
from jaxgt.io.archive import prepare_folder, replacing
from jaxgt.plots.forecasts import forecast_figure

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_NEGATIVE = re.compile(r"-[\d.]+(e[-+]\d+)?")
_DIGITS = "%.12g"  # enough for a small change to a large value


def run(log: Path, out: Path, save: Path | None, resume: Path | None, **flags: Any) -> None:
    table, report, picture = out / "predictions.csv", out / "summary.json", out / "predictions.png"
    paths = [table, report, picture, *([save] if save else [])]
    for index, path in enumerate(paths):
        if path.resolve() in map(Path.resolve, [log, *paths[:index]]):
            raise JaxgtError(f"{path} would be written over; choose another --out or --save")
        if path.is_dir():
            raise JaxgtError(f"{path} is a folder; choose another --out or --save")
    saved = Forecaster.load(resume) if resume else None
    forecast = ForecastRun(log, flags.pop("target"), saved, progress=True, **flags)
    for path in paths:
        prepare_folder(path.parent)
    _print_reading(forecast.log)

    with replacing(table) as file:
        _write_predictions(file, forecast)
    summary = forecast.summary()
    with replacing(report) as file:
        file.write(json.dumps(summary, indent=2, allow_nan=False).encode() + b"\n")
    with replacing(picture) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        errors, targets = forecast.scorer.errors(), forecast.forecaster.config.targets
        forecast_figure(errors, targets, summary["horizon"]).savefig(file, format="png", dpi=110)
    if save:  # last, so that after any failure the same command can be run again
        forecast.forecaster.save(save)
    _print_results(summary)
    print("Wrote", *paths, sep="\n  ")


def _write_predictions(file: IO[bytes], forecast: ForecastRun) -> None:
    targets, time = forecast.forecaster.config.targets, forecast.log.time_name or "row"
    header = [_escape(name) for name in (time + "_" * (time in targets), *targets)]
    pd.DataFrame(columns=header).to_csv(file, index=False, lineterminator="\n")
    for times, predictions in forecast.predictions():
        index = [time if _NEGATIVE.fullmatch(time) else _escape(time) for time in times]
        block = pd.DataFrame(predictions, index)
        block.to_csv(file, header=False, float_format=_DIGITS, lineterminator="\n")


def _escape(cell: str) -> str:
    """Puts an apostrophe before a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _print_reading(log: Log) -> None:
    lists = {
        "Time": [log.time_name or "none found, so rows are counted"],
        "Inputs": log.inputs,
        "Left out": [f"{name} ({why})" for name, why in log.left_out.items()],
        "Missing, and held": [f"{count:,} in {name}" for name, count in log.missing.items()],
    }
    print(f"Read {log.rows:,} rows.", *log.notes)
    for title, entries in lists.items():
        print(f"{title}: {', '.join(map(printable, entries)) or 'none'}", flush=True)
    for warning in log.warnings:
        print(f"warning: {warning}", file=sys.stderr, flush=True)


def _print_results(summary: dict[str, Any]) -> None:
    print(f"\nRMSE at horizon {summary['horizon']:g}, over the second half of the log:")
    rows = [
        {"target": printable(target)}
        | {title: "-" if own[key] is None else own[key] for key, title in METHODS.items()}
        for target, own in summary["targets"].items()
    ]
    print_table(rows)
    for target, own in summary["targets"].items():
        print(f"Most useful for {printable(target)}, with their shares of the utility:")
        for feature in own["features"] or ["none yet"]:
            print(f"  {printable(feature, 200)}")

"""What `jaxgt predict` writes and prints."""

import argparse
import csv
import dataclasses
import io
import json
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from jaxgt.checks import JaxgtError
from jaxgt.cli.terminal import print_table
from jaxgt.forecasting.forecaster import Forecaster
from jaxgt.forecasting.logs.log import Reading
from jaxgt.forecasting.logs.table import printable
from jaxgt.forecasting.mixing import Floats
from jaxgt.forecasting.run import DEFAULTS, Forecasting, discount_of
from jaxgt.io.archive import prepare_folder, replacing
from jaxgt.plots.forecasts import forecast_figure

_FILES = "predictions.csv", "summary.json", "predictions.png"
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_NEGATIVE = re.compile(r"-[\d.]+(e[-+]\d+)?")


def run(flags: argparse.Namespace) -> None:
    table, summary_path, picture = paths = [flags.out / name for name in _FILES]
    _check_outputs([*paths, *filter(None, [flags.save])], flags.log)
    reading = Reading.of({f.name: getattr(flags, f.name) for f in dataclasses.fields(Reading)})
    settings = {name: getattr(flags, name) for name in DEFAULTS}
    settings["discount"] = discount_of(flags.horizon, flags.discount)
    earlier = Forecaster.load(flags.resume) if flags.resume else None
    forecasting = Forecasting(flags.log, flags.target, settings, earlier, reading, progress=True)
    for folder in (flags.out, *([flags.save.parent] if flags.save else [])):
        prepare_folder(folder)
    _tell_reading(forecasting)

    targets, time_name = forecasting.setup.targets, forecasting.log.time_name
    with replacing(table) as file:
        _write_rows(file, [map(_as_text, [time_name + "_" * (time_name in targets), *targets])])
        for times, predictions in forecasting.predictions():
            _write_rows(file, zip(_time_cells(times), *map(_cells, predictions.T), strict=True))
    summary = forecasting.summary()
    with replacing(summary_path) as file:
        file.write(json.dumps(summary, indent=2, allow_nan=False).encode() + b"\n")
    with replacing(picture) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = forecast_figure(forecasting.errors(), targets, summary["horizon"])
        figure.savefig(file, format="png", dpi=110)
    if flags.save:  # last, so that after any failure the same command can be run again
        forecasting.forecaster.save(flags.save)
    _tell_results(summary)
    print("Wrote", *paths, *filter(None, [flags.save]), sep="\n  ")


def _check_outputs(paths: list[Path], log: Path) -> None:
    for index, path in enumerate(paths):
        if path.resolve() in (log.resolve(), *(other.resolve() for other in paths[:index])):
            raise JaxgtError(f"{path} would be written over; choose another --out or --save")
        if path.is_dir():
            raise JaxgtError(f"{path} is a folder; choose another --out or --save")


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _time_cells(times: Sequence[str]) -> list[str]:
    return [t if t[:1].isdigit() or _NEGATIVE.fullmatch(t) else _as_text(t) for t in times]


def _cells(values: Floats) -> list[str]:
    """With digits enough for a small change to a large value."""
    return [f"{value:.12g}" if value == value else "" for value in values.tolist()]


def _write_rows(file: IO[bytes], rows: Iterable[Iterable[str]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    file.write(text.getvalue().encode())


def _tell_reading(forecasting: Forecasting) -> None:
    log = forecasting.log
    lists = {
        "Time": [log.time_name if log.has_time else "none found, so rows are counted"],
        "Inputs": log.inputs,
        "Left out": [f"{name} ({why})" for name, why in log.left_out.items()],
        "Missing, and held": [f"{n:,} in {name}" for name, n in log.missing.items() if n],
    }
    print(f"Read {log.rows:,} rows.", *log.notes)
    for title, entries in lists.items():
        print(f"{title}: {', '.join(map(printable, entries)) or 'none'}", flush=True)
    for warning in forecasting.warnings:
        print(f"warning: {warning}", file=sys.stderr, flush=True)


def _tell_results(summary: dict[str, Any]) -> None:
    print(f"\nRMSE at horizon {summary['horizon']:g}, over the second half of the log:")
    titles = {
        "rmse": "agent",
        "rmse_last_value": "last value",
        "rmse_running_mean": "running mean",
        "rmse_no_features": "no generated features",
    }
    print_table(
        [
            {"target": printable(target)}
            | {title: "-" if own[key] is None else own[key] for key, title in titles.items()}
            for target, own in summary["targets"].items()
        ]
    )
    for target, own in summary["targets"].items():
        features = [printable(feature, 200) for feature in own["features"]] or ["none yet"]
        print(
            f"Most useful for {printable(target)}, with their shares of the utility:",
            *features,
            sep="\n  ",
        )

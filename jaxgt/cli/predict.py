"""What `jaxgt predict` writes and prints."""

import json
import sys
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxgt.checks import JaxgtError
from jaxgt.cli.terminal import print_table
from jaxgt.forecasting.forecaster import Forecaster
from jaxgt.forecasting.logs.log import Log
from jaxgt.forecasting.logs.table import TEXT, Cells, printable
from jaxgt.forecasting.run import ForecastRun
from jaxgt.forecasting.series import METHODS
from jaxgt.forecasting.summary import summarise
from jaxgt.io import archive
from jaxgt.io.archive import prepare_folder, replacing
from jaxgt.plots.forecasts import forecast_figure

_FORMULA = r"\s*[=+@-]|[\t\r]"
_NEGATIVE = r"-[\d.]+(e[-+]\d+)?"
_FILES = "predictions.csv", "intervals.csv", "summary.json", "predictions.png"
_PRINTED_SERIES = 8


def run(log: Path, out: Path, save: Path | None, resume: Path | None, **flags: Any) -> None:
    """Runs the command. It checks every path and the whole log before it starts to learn."""
    table, intervals, report, picture = paths = [out / name for name in _FILES]
    paths += [save] if save else []
    for index, path in enumerate(paths):
        if path.resolve() in map(Path.resolve, [log, *paths[:index]]):
            raise JaxgtError(f"{path} would be written over; choose another --out or --save")
        if path.is_dir():
            raise JaxgtError(f"{path} is a folder; choose another --out or --save")
    if save and save.exists():
        try:
            archive.read(save, "forecaster", wanted=lambda _: False)
        except JaxgtError:
            problem = "is not a saved forecaster, and would be written over"
            raise JaxgtError(f"{save} {problem}; choose another --save") from None
    saved = Forecaster.load(resume) if resume else None
    forecast = ForecastRun(log, flags.pop("target"), saved, progress=True, **flags)
    for path in paths:
        prepare_folder(path.parent)
    _print_reading(forecast.log)

    with replacing(table) as file, replacing(intervals) as second:
        _write_predictions(file, second, forecast)
    summary = summarise(forecast)
    _warn(summary["warnings"][len(forecast.log.warnings) :])
    with replacing(report) as file:
        file.write(json.dumps(summary, indent=2, allow_nan=False).encode() + b"\n")
    with replacing(picture) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = forecast_figure(forecast.scorers, list(summary["targets"]), summary["horizon"])
        figure.savefig(file, format="png", dpi=110)
    if save:  # last, so that after any failure the same command can be run again
        forecast.forecaster.save(save)
    _print_results(summary)
    print("Wrote", *paths, sep="\n  ")


def _write_predictions(table: IO[bytes], intervals: IO[bytes], forecast: ForecastRun) -> None:
    targets, series = forecast.forecaster.config.targets, forecast.log.series
    time = forecast.log.time_name or "row"
    keys = [time + "_" * (time in targets), *([series] if series else [])]
    ends = [f"{target}_{end}" for target in targets for end in ("lower", "upper")]
    for file, names in (table, targets), (intervals, ends):
        _write_rows(file, [_escaped(pd.Series([name], dtype=TEXT)) for name in (*keys, *names)])
    for rows, (middle, *bounds) in forecast.predictions():
        text = [_escaped(rows[name].astype(TEXT)) for name in ("text", "series")[: len(keys)]]
        _write_rows(table, [*text, *middle.T])
        _write_rows(intervals, [*text, *np.stack(bounds, axis=-1).reshape(len(rows), -1).T])


def _write_rows(file: IO[bytes], columns: list[Any]) -> None:
    """Writes columns as CSV lines. Arrow's own writer quotes all text, and pandas's is slow."""
    cells = [pa.array(column, from_pandas=True).cast(pa.string()) for column in columns]
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    file.write(("\n".join(lines.to_pylist()) + "\n").encode())


def _escaped(cells: Cells) -> Cells:
    """Quotes for CSV, with an apostrophe before what a spreadsheet would run as a formula."""
    if not cells.str.contains(f'^(?:{_FORMULA})|[",\\r\\n]').any():
        return cells
    is_formula = cells.str.contains(f"^(?:{_FORMULA})") & ~cells.str.fullmatch(_NEGATIVE)
    cells = cells.mask(is_formula, "'" + cells)
    return cells.mask(cells.str.contains('[",\r\n]'), '"' + cells.str.replace('"', '""') + '"')


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr, flush=True)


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
    if log.series:
        print(f"Series: {len(log.lengths)}, by {printable(log.series)}", flush=True)
    _warn(log.warnings)
    print(
        "Learning. The first run for a log of this shape compiles for up to a minute.", flush=True
    )


def _print_results(summary: dict[str, Any]) -> None:
    print(f"\nRMSE at horizon {summary['horizon']:g}, over the second half of the log:")
    results = dict(summary["targets"])
    for name, series in list(summary["series"].items())[:_PRINTED_SERIES]:
        results |= {f"{target}, {name}": own for target, own in series["targets"].items()}
    scored = {name: own for name, own in results.items() if own["rmse"] is not None}
    rows = [
        {"target": printable(name)} | {t: own[key] for key, t in METHODS.items()}
        for name, own in scored.items()
    ]
    print_table(rows)
    for name, own in results.items():
        print(f"{printable(name)}: {own['verdict']}")
        if name in scored:
            print(f"  The 90% intervals held {own['coverage']:.1%} of the realised averages.")
        if "v2_share" in own:
            print(f"  v2 ends with {own['v2_share']:.0%} of the blend; the rest is linear models'.")
        if own["features"]:
            print("  The most useful features, in which a value is less its column's first:")
        for feature in own["features"]:
            print(f"    {printable(feature, 200)}")

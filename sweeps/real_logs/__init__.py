"""`jaxgt predict` on five public sensor logs, beside its baselines and River's online models."""

import itertools
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

import jaxgt
from jaxgt.cli.terminal import BriefParser, one_line_errors
from sweeps._common.command import OUT_FLAG, start
from sweeps._common.output import Row, print_rows

LOGS = {  # each file's targets; the forecaster was designed with the first three in view
    "ETTh1.csv": ["OT", "HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL"],
    "occupancy.txt": ["CO2", "Temperature", "Humidity", "Light", "HumidityRatio", "Occupancy"],
    "ur3_cobotops.csv": [
        *("Current_J1", "Current_J0", "Current_J3", "Temperature_T0", "Temperature_J4"),
        *("Speed_J0", "Speed_J2", "Tool_current"),
    ],
    "gt_2015.csv": ["NOX", "AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP", "CO"],
    "sensor_readings_24.data": [f"S{number}" for number in range(1, 25, 3)],
}
HORIZONS = 1, 10, 100
SHORT = 2000  # rows
_RATIOS = "rmse", "rmse_no_features", "rmse_last_value", "rmse_seasonal"


def score(path: Path, target: str, horizon: int) -> Row:
    with warnings.catch_warnings(action="ignore"):
        summary = jaxgt.predict(path, target, horizon=horizon, progress=False).summary
    own = summary["targets"][target]
    numbers = {key: value for key, value in own.items() if not isinstance(value, str | list)}
    return {"rows": summary["rows"], "target": target, "horizon": horizon} | numbers


def ratios(rows: list[Row]) -> list[Row]:
    """Returns geometric means of the errors over the ridge's, for each log and length."""
    table = []
    for (log, length), group in itertools.groupby(rows, lambda row: (row["log"], row["rows"])):
        own = [row for row in group if min(row[key] for key in (*_RATIOS, "rmse_ridge")) > 0]
        logs = {key: np.log([row[key] / row["rmse_ridge"] for row in own]) for key in _RATIOS}
        row: dict[str, Any] = {"log": log, "rows": length, "cases": len(own)}
        row |= {key: float(np.exp(values.mean())) for key, values in logs.items()}
        row |= {"wins": int(np.sum(logs["rmse"] < 0)), "worst": float(np.exp(logs["rmse"].max()))}
        for horizon in HORIZONS:
            covered = [each["coverage"] for each in own if each["horizon"] == horizon]
            row[f"coverage_{horizon}"] = float(np.mean(covered))
        table.append(row)
    return table


@one_line_errors()
def main() -> None:
    parser = BriefParser(prog="python -m sweeps.real_logs", description=__doc__)
    add, names = parser.add_argument, list(LOGS)
    add("--data", type=Path, required=True, metavar="DIR", help="the folder that has the logs")
    add("--logs", nargs="+", choices=names, default=names, metavar="FILE", help=" | ".join(names))
    add("--river", action="store_true", help="run River on each log's first target")
    add("--out", **OUT_FLAG)
    flags = parser.parse_args()
    output, rows = start("real_logs", flags), []
    if absent := [name for name in flags.logs if not (flags.data / name).is_file()]:
        raise jaxgt.JaxgtError(f"{flags.data} has no {absent[0]}; see docs/log-results.md")
    if flags.river:
        from sweeps.real_logs.river_models import river_errors

    for name in flags.logs:
        with tempfile.TemporaryDirectory() as folder, (flags.data / name).open("rb") as file:
            (short := Path(folder, name)).write_bytes(b"".join(itertools.islice(file, SHORT + 1)))
            cases = itertools.product((flags.data / name, short), LOGS[name], HORIZONS)
            rows += [
                {"log": name} | score(*case) for case in tqdm(list(cases), name, mininterval=10)
            ]
    output.csv("", rows)
    output.csv("ratios", table := ratios(rows))
    print_rows(table)
    if flags.river:
        firsts = [
            row for row in rows if row["target"] == LOGS[row["log"]][0] and row["rows"] > SHORT
        ]
        rivals = [
            {key: row[key] for key in ("log", "target", "horizon", "rmse", "rmse_ridge")}
            | river_errors(flags.data / row["log"], row["target"], row["horizon"])
            for row in tqdm(firsts, "River", mininterval=10)
        ]
        output.table("river", rivals)
    output.list_files()

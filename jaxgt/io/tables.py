"""Writes rows of numbers as a CSV file."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxgt.io import archive


def write_csv(path: archive.PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    def cell(value: Any) -> Any:
        if isinstance(value, float | np.floating):
            return "" if math.isnan(value) else f"{value:.6g}"
        return value

    text = io.StringIO()
    columns = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: cell(value) for name, value in row.items()} for row in rows)
    with archive.replacing(path) as file:
        file.write(text.getvalue().encode())

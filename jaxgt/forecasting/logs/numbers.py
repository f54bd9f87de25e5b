"""Parsing cells as numbers, with decimal marks, thousands, units, truth and missing values."""

import contextlib
import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from jaxgt.forecasting.logs.table import TEXT, Cells

Floats = NDArray[np.float64]
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "--", "?", "."}
MISSING |= {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "nan")}
_TRUTH = dict.fromkeys(("true", "yes", "on"), "1") | dict.fromkeys(("false", "no", "off"), "0")
_GROUPING = {".": "[,' \u00a0\u202f]", ",": "[.' \u00a0\u202f]"}  # for each decimal mark
_NUMBER = {
    mark: rf"[-+−]?(?:(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][-+]?\d+)?"
    for mark, group in _GROUPING.items()
}
_UNIT = r"(?:[^\W\d_]|[%‰°℃℉$€£¥₹])(?:[^\d.,;|]|[23]){0,8}"
_WITH_UNIT = re.compile(rf"[-+−]?([$€£¥₹])? ?(?:{'|'.join(_NUMBER.values())})\s?({_UNIT})?")


def is_number(cell: str) -> bool:
    return cell.lower() in _TRUTH or bool(_WITH_UNIT.fullmatch(cell))


def find_unit(cells: Cells) -> str:
    """Returns the unit or currency sign that most of the first cells with a digit have, or ""."""
    found = map(_WITH_UNIT.fullmatch, cells[cells.str.contains(r"\d")][:100])
    units = pd.Series([match[1] or match[2] or "" if match else "" for match in found] or [""])
    return str(units.mode()[0])


def marks(cells: Cells) -> pd.DataFrame:
    """Returns, for each number with a point or a comma, which decimal marks it allows."""
    marked = cells[cells.str.contains("[.,]")]
    fits = pd.DataFrame({mark: marked.str.fullmatch(f"(?:{n})") for mark, n in _NUMBER.items()})
    return fits[fits.any(axis=1)].astype(bool)


def plain_mark(cells: Cells) -> str | None:
    """Returns the decimal mark of the first cell that, unlike 1,234, allows only one."""
    fits = marks(cells)
    return next(iter(fits[~fits.all(axis=1)].idxmax(axis=1)), None)


def parse(cells: Cells, decimal: str = ".") -> Floats:
    """Returns the cells' values, and NaN for any that is no number."""
    if cells.dtype != TEXT:
        return np.asarray(cells.to_numpy(np.float64, na_value=np.nan))
    with contextlib.suppress(pa.ArrowInvalid):
        if decimal == ".":  # much the quickest, where it serves
            return np.asarray(pa.array(cells).cast(pa.float64()))
    cells = cells.str.lower().replace(_TRUTH)
    plain = cells.where(cells.str.fullmatch(f"(?:{_NUMBER[decimal]})"), "nan")
    plain = plain.str.replace(_GROUPING[decimal], "", regex=True).str.replace(decimal, ".")
    return np.asarray(pa.array(plain.str.replace("−", "-")).cast(pa.float64()))


def mask(values: Floats, sentinels: Collection[str]) -> Floats:
    """Replaces infinities and sentinels with NaN, by value, so that −999 also matches −999.0."""
    words = pd.Series([word for word in sentinels if word not in _TRUTH], dtype=TEXT)
    exact = np.concatenate([parse(words, mark) for mark in _NUMBER]) if len(words) else np.zeros(0)
    with np.errstate(over="ignore"):  # a log in single precision has them rounded
        matches = np.isin(values, [*exact, *exact.astype(np.float32)])
    return np.where(matches | np.isinf(values), np.nan, values)

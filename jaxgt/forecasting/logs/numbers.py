"""Parsing cells as numbers, with their decimal marks, thousands, truth and missing values."""

import math
import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "--", "?", "."}
_TRUTH = dict.fromkeys(("true", "yes", "on"), 1.0) | dict.fromkeys(("false", "no", "off"), 0.0)
_THOUSANDS = {".": ",", ",": "."}  # for each decimal mark
_SPACES = "' \u00a0\u202f"


def _pattern(decimal: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{_THOUSANDS[decimal]}{_SPACES}]\d{{3}})+|\d+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {decimal: _pattern(decimal) for decimal in _THOUSANDS}
_TO_PYTHON = {
    decimal: str.maketrans(decimal + "−", ".-", other + _SPACES)
    for decimal, other in _THOUSANDS.items()
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    return cell.lower() in _TRUTH or any(number.fullmatch(cell) for number in _NUMBER.values())


def parse(cell: str, decimal: str) -> float | None:
    """Returns the cell's value: NaN if it is missing, and None if it is not a number."""
    cell = cell.strip()
    if _NUMBER[decimal].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[decimal]))
    word = cell.lower()
    return math.nan if word in _MISSING or word.lstrip("+-") in ("inf", "nan") else _TRUTH.get(word)


def find_decimal(cells: Iterable[str]) -> str | None:
    """Returns the decimal mark of the first cell that, unlike 1,234, allows only one."""
    for cell in cells:
        if "." in cell or "," in cell:
            fitting = [mark for mark, number in _NUMBER.items() if number.fullmatch(cell.strip())]
            if len(fitting) == 1:
                return fitting[0]
    return None


def first_with_mark(cells: Sequence[str]) -> int | None:
    marked = (i for i, cell in enumerate(cells) if "." in cell or "," in cell)
    return next((index for index in marked if is_number(cells[index].strip())), None)


def parse_all(
    cells: Sequence[str], decimal: str | None = None, sentinels: Collection[str] = ()
) -> tuple[Floats, NDArray[np.intp]]:
    """Returns the cells' values, and the indices of those that are not numbers."""
    joined, decimal = "\0".join(cells), decimal or find_decimal(cells) or "."
    if _THOUSANDS[decimal] not in joined and "_" not in joined:
        try:
            plain = cells if decimal == "." else joined.replace(",", ".").split("\0")
            return np.array(plain, np.float64), np.zeros(0, np.intp)
        except ValueError:
            pass
    read = {c: np.nan if c.strip().lower() in sentinels else parse(c, decimal) for c in set(cells)}
    values = [read[cell] for cell in cells]
    return np.array(values, np.float64), np.flatnonzero([value is None for value in values])


def mask(values: Floats, sentinels: set[str]) -> Floats:
    """Replaces infinities and sentinels with NaN, by value, so that −999 also matches −999.0."""
    read = (parse(word, decimal) for word in sentinels - _TRUTH.keys() for decimal in _THOUSANDS)
    exact = [value for value in read if value is not None]
    with np.errstate(over="ignore"):  # a log in single precision has them rounded
        matches = np.isin(values, [*exact, *np.array(exact, np.float32)])
    return np.where(matches | np.isinf(values), np.nan, values)

"""Cells as numbers: decimal marks, thousands, truth values and missing values."""

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "--", "?", "."}
_TRUTH = dict.fromkeys(("true", "yes", "on"), 1.0) | dict.fromkeys(("false", "no", "off"), 0.0)
_OTHER = {".": ",", ",": "."}
_SPACES = "' \u00a0\u202f"


def _number(mark: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_SPACES}]\d{{3}})+|\d+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {mark: _number(mark) for mark in _OTHER}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + _SPACES, ""))
    for mark, other in _OTHER.items()
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def looks_like_one(cell: str) -> bool:
    return cell.lower() in _TRUTH or any(number.fullmatch(cell) for number in _NUMBER.values())


def parse(cell: str, mark: str) -> float | None:
    """NaN if it is missing, and None if it is no number."""
    cell = cell.strip()
    if _NUMBER[mark].fullmatch(cell):
        return float(cell.translate(_PLAIN[mark]))
    word = cell.lower()
    return math.nan if word in _MISSING or word.lstrip("+-") in ("inf", "nan") else _TRUTH.get(word)


def shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in one way only: not 1,234."""
    for cell in cells:
        if "." in cell or "," in cell:
            fitting = [mark for mark, number in _NUMBER.items() if number.fullmatch(cell.strip())]
            if len(fitting) == 1:
                return fitting[0]
    return None


def first_with_mark(cells: Sequence[str]) -> int | None:
    marked = (i for i, cell in enumerate(cells) if "." in cell or "," in cell)
    return next((index for index in marked if looks_like_one(cells[index].strip())), None)


@dataclasses.dataclass(frozen=True)
class Sentinels:
    """What else stands for a missing value. −999 also matches −999.0."""

    words: frozenset[str]
    values: tuple[float, ...]

    @classmethod
    def of(cls, given: Iterable[str | float]) -> "Sentinels":
        words = frozenset(str(each).strip().lower() for each in given)
        read = (parse(word, mark) for word in words - _TRUTH.keys() for mark in _OTHER)
        return cls(words, tuple(value for value in read if value is not None))

    def blank_out(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):  # a log in single precision has them rounded
            matches = np.isin(values, [*self.values, *np.array(self.values, np.float32)])
        return np.where(matches | np.isinf(values), np.nan, values)


def parse_all(
    cells: Sequence[str], mark: str, words: frozenset[str]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The values, and the positions of the cells that are no numbers. `words` are missing."""
    joined = "\0".join(cells)
    if _OTHER[mark] not in joined and "_" not in joined:
        try:
            plain = cells if mark == "." else joined.replace(",", ".").split("\0")
            return np.array(plain, np.float64), np.zeros(0, np.intp)
        except ValueError:
            pass
    read = {c: math.nan if c.strip().lower() in words else parse(c, mark) for c in set(cells)}
    values = [read[cell] for cell in cells]
    return np.array(values, np.float64), np.flatnonzero([value is None for value in values])

"""Parsing cells as dates and clock times, in the usual spellings."""

import contextlib
import datetime
import functools
import re
from collections.abc import Sequence

import dateutil.parser
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxgt.forecasting.logs.table import casefold

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
DAY = 86_400
_CLOCK = re.compile(
    r"(?<![\d:.+-])(\d{1,3})(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?= ?[ap]\.?m\b))"
    r"(?: ?([ap])\.?m\.?)?"
    r"(?: ?(?:Z|(?-i:[A-Z]{1,2}[CSDEM]T|UTC))?(?:([-+]\d\d):?(\d\d)?)?)(?![\w:])",
    re.IGNORECASE,
)
_DOTTED_CLOCK = re.compile(r"(\d{1,2})\.(\d\d)\.(\d\d)")
# A date in one word, and then a clock time that is joined to it, or has no colons.
_ODD_CLOCK = re.compile(
    r"(\d+[-/.]\w+[-/.]\d+)[ _T:](\d\d)(?:[-.:](\d\d)(?:[-.:](\d\d))?)?( [-+]\d{4})?"
)
_MONTH = re.compile(r"(\d\d?)[/-]((?:19|20)\d\d)")
_TIME_NAME = re.compile(
    r"(ts?|date|datetime|step|index|row|epoch|(unix.?|elapsed.?)?time(.?stamp|.?step)?|elapsed|seconds)"
    r"([ _](s|ms|us|ns|sec|min|h|utc)| ?[(\[].*[)\]])?"
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ ]?(\d\d):?(\d\d):?(\d\d)?Z?)?")
_NUMERIC_DATE = re.compile(r"(?:[^\W\d]+\.?,? )?(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_MONTH_NAME = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?)?")
_EPOCH = datetime.datetime(1970, 1, 1)


@functools.lru_cache(maxsize=4096)
def _date(text: str, order: str) -> datetime.date | None:
    with contextlib.suppress(ValueError, OverflowError):
        if match := _NUMERIC_DATE.fullmatch(text):
            parts = match.group(1, 3, 4)
            if match[2] == "." and order == "mdy" and int(parts[1]) <= 12 and len(parts[0]) < 4:
                order = "dmy"  # dots are seldom month first
            named = dict(zip("ymd" if len(parts[0]) == 4 else order, map(int, parts), strict=True))
            year = named["y"] + (0 if named["y"] > 99 else 2000 if named["y"] < 69 else 1900)
            return datetime.date(year, named["m"], named["d"])
        if (_MONTH_NAME.search(text) and re.search(r"\d\d", text)) or _ISO.fullmatch(text):
            read: datetime.datetime = dateutil.parser.parse(text, default=_EPOCH, ignoretz=True)
            return read.date()
    return None


def _clock(match: re.Match[str]) -> tuple[float, str] | None:
    """Returns the seconds from midnight in UTC, and the local time in ISO 8601."""
    hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3))
    if match[5] and hour <= 12:
        hour = hour % 12 + 12 * (match[5].lower() == "p")
    if (hour > 24 and match[0] != match.string) or minute > 59 or second > 60:
        return None
    text = f"{hour:02}:{minute:02}:{second:02}" + (f".{match[4]}" if match[4] else "")
    seconds = 3600 * hour + 60 * minute + second + float(f"0.{match[4] or 0}")
    if match[6]:
        text += f"{match[6]}:{match[7] or '00'}"
        seconds -= 3600 * int(match[6]) + 60 * int(match[6][0] + (match[7] or "0"))
    return seconds, text


def parse(cell: str, order: str) -> tuple[float, str] | None:
    """Returns the seconds since 1970 (or since midnight, with no date), and the ISO 8601 text."""
    given = cell
    if match := _ODD_CLOCK.fullmatch(cell):
        cell = "{} {}:{}:{}".format(*match.groups("00")) + (match[5] or "")
    elif match := _MONTH.fullmatch(cell):
        cell = f"{match[2]}-{match[1]}-01"
    elif match := _COMPACT.fullmatch(cell):
        cell = "{}-{}-{}".format(*match.groups())
        cell += f" {match[4]}:{match[5]}:{match[6] or '00'}" if match[4] else ""
    seconds, clock = 0.0, ""
    if match := _CLOCK.search(cell):
        if (read := _clock(match)) is None:
            return None
        seconds, clock = read
        before, after = cell[: match.start()], cell[match.end() :]
        cell = (before.rstrip(" T,_").removesuffix(" at") + after).strip()
        if not cell:
            return read
    if (date := _date(cell, order)) is None:
        return None
    has_year = date.year != _EPOCH.year or "70" in cell
    seconds += DAY * (date - _EPOCH.date()).days
    return seconds, f"{date} {clock}".strip() if has_year else given


def is_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(casefold(name)))


def is_time(cell: str) -> bool:
    return 3 < len(cell) < 60 and not cell.isdecimal() and any(parse(cell, o) for o in ORDERS)


def is_compact(cell: str) -> bool:
    return bool(_COMPACT.fullmatch(cell) and parse(cell, "ymd"))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def is_split(date: str, clock: str) -> bool:
    """Returns whether two cells are a date alone and a clock time alone."""
    is_date = (is_time(date) or is_compact(date)) and not _CLOCK.search(date)
    return is_date and is_clock(with_colons(clock))


def with_colons(clock: str) -> str:
    """Rewrites 18.00.00, which beside a date is a clock time, as 18:00:00."""
    return clock.replace(".", ":") if _DOTTED_CLOCK.fullmatch(clock) else clock


def possible_orders(cell: str) -> list[str]:
    """Returns every order for a numeric date that does not start with a full year, or else one."""
    match = _NUMERIC_DATE.search(cell)
    return list(ORDERS) if match and len(match[1]) < 4 else ["ymd"]


def parse_all(cells: Sequence[str], order: str) -> tuple[NDArray[np.float64], Sequence[str]]:
    """Returns each cell's seconds and text as `parse` does, or NaN and "" if it is not a time."""
    if _ISO.fullmatch(cells[0]):
        read = pd.to_datetime(list(cells), format="ISO8601", utc=True, errors="coerce")
        if not read.hasnans:
            return seconds_of(read.tz_localize(None).to_numpy()), cells
    parsed = [parse(cell, order) or (np.nan, "") for cell in cells]
    return np.array([seconds for seconds, _ in parsed]), [text for _, text in parsed]


def seconds_of(times: NDArray[np.datetime64]) -> NDArray[np.float64]:
    return np.asarray((times - np.datetime64("1970-01-01")) / np.timedelta64(1, "s"), np.float64)

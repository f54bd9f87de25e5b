"""Parsing cells as dates and clock times. pandas reads ISO 8601, and dateutil the other dates."""

import contextlib
import datetime
import functools
import math
import re

import dateutil.parser
import pandas as pd

from jaxgt.forecasting.logs.table import Cells, casefold

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
MIDNIGHT = " 00:00:00"  # which a spreadsheet adds to a date
_CLOCK = re.compile(
    r"(?<![\d:.+-])(\d{1,3})(?::([0-5]\d)(?::([0-6]\d)(?:[.,](\d+))?)?|(?= ?[ap]\.?m\b))"
    r"(?: ?([ap])\.?m\.?)?"
    r"(?: ?(?:Z|(?-i:[A-Z]{1,2}[CSDEM]T|UTC))?(?:([-+]\d\d):?(\d\d)?)?)(?![\w:])",
    re.IGNORECASE,
)
# A date in one word, and then a clock time that is joined to it, or has no colons.
_ODD_CLOCK = re.compile(
    r"(?:(\d+[-/.]\w+[-/.]\d+)[ _T:]|((?:19|20)\d{6})[ _T]?)"
    r"(\d\d)(?:[-.:]?(\d\d)(?:[-.:]?(\d\d))?)?(Z| ?[-+]\d{4})?"
)
_NUMERIC_DATE = re.compile(r"(?:[^\W\d]+\.?,? )?(\d{1,4})([-/.]) ?\d{1,2}\2 ?\d{1,4}\.?")
_OTHER_DATE = re.compile(
    r"(19|20)\d{6}|\d{4}-\d\d|\d\d?[/-](19|20)\d\d"
    r"|(?=.*\d\d).*(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*",
    re.IGNORECASE,
)
_ISO = r"(?:\d{4}-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?)?)"
_NAME = re.compile(
    r"%?(ts?|date|datetime|step|index|row|epoch|(unix.?|elapsed.?)?time(.?stamp|.?step)?|elapsed"
    r"|seconds)([ _](s|ms|us|ns|sec|min|h|utc)| ?[(\[].*[)\]])?"
)
_EPOCH = datetime.datetime(1970, 1, 1)


@functools.lru_cache(maxsize=4096)
def _date(text: str, order: str) -> tuple[float, str] | None:
    """Reads the date in that order if it can be, or else in one that can."""
    match = _NUMERIC_DATE.fullmatch(text)
    has_open_order = match is not None and len(match[1]) < 4
    is_dotted = has_open_order and "." in text and order == "mdy"  # dots are seldom month first
    first = {
        "dayfirst": (has_open_order and order == "dmy") or is_dotted,
        "yearfirst": has_open_order and order == "ymd",
    }
    with contextlib.suppress(ValueError, OverflowError):
        if match or _OTHER_DATE.fullmatch(text):
            day = dateutil.parser.parse(text, default=_EPOCH, ignoretz=True, **first)
            return (day - _EPOCH).total_seconds(), str(day.date())
    return None


def parse(cell: str, order: str = "dmy") -> tuple[float, float, str]:
    """Returns the local and the UTC seconds since 1970 or since midnight, and the ISO 8601 text."""
    date, seconds, offset, clock = cell, 0.0, 0, ""
    if match := _ODD_CLOCK.fullmatch(cell):
        date = f"{match[1] or match[2]} {':'.join(match.groups('00')[2:5])}{match[6] or ''}"
    if match := _CLOCK.search(date):
        hour, minute, second, part, half, zone, rest = match.groups("0")
        hours = int(hour) % 12 + 12 * (half in "pP") if match[5] and int(hour) < 13 else int(hour)
        clock = f"{hours:02}:{minute:0>2}:{second:0>2}" + f".{part}" * bool(match[4])
        clock += f"{zone}:{rest:0>2}" * bool(match[6])
        seconds = 3600 * hours + 60 * int(minute) + float(f"{second}.{part}")
        offset = 3600 * int(zone) + 60 * int(zone[0] + rest)
        date = (
            date[: match.start()].rstrip(" T,_").removesuffix(" at") + date[match.end() :]
        ).strip()
    if not (day := _date(date, order) if date or not clock else (0, "")):
        return math.nan, math.nan, cell
    has_year = not day[1].startswith("1970") or "70" in date
    return (
        day[0] + seconds,
        day[0] + seconds - offset,
        f"{day[1]} {clock}".strip() if has_year else cell,
    )


def _iso_seconds(cells: Cells) -> Cells:
    read = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce", cache=False)
    return (read.dt.tz_localize(None) - _EPOCH).dt.total_seconds()


def parse_all(cells: Cells, order: str) -> pd.DataFrame:
    """Returns what `parse` does, as `local`, `utc` and `text`."""
    if cells.str.fullmatch(_ISO).all() and not (utc := _iso_seconds(cells)).hasnans:  # far sooner
        zone, has_zone = r"[-+]\d\d:?\d\d$", cells.str.contains(":.*[-+]").any()
        local = _iso_seconds(cells.str.replace(zone, "", regex=True)) if has_zone else utc
        return pd.DataFrame({"local": local, "utc": utc, "text": cells})
    parsed = [parse(cell, order) for cell in cells.tolist()]
    return pd.DataFrame(parsed, cells.index, ["local", "utc", "text"])


def is_name(name: str) -> bool:
    """Returns whether a column's name is one for a time, such as "timestamp" or "step"."""
    return bool(_NAME.fullmatch(casefold(name)))


def is_time(cell: str, compact: bool = False) -> bool:
    """Returns whether a cell is a date or a time. With `compact`, so are digits like 20240311."""
    may_be = 3 < len(cell) < 60 and (compact or not cell.isdecimal())
    return may_be and not math.isnan(parse(cell)[0])


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def is_split(date: str, clock: str) -> bool:
    """Returns whether two cells are a date alone and a clock time alone, such as 18.00.00."""
    date = date.removesuffix(MIDNIGHT)
    has_clock = is_clock(clock) or re.fullmatch(r"\d\d?\.\d\d\.\d\d", clock)
    return bool(has_clock) and is_time(date, compact=True) and not _CLOCK.search(date)

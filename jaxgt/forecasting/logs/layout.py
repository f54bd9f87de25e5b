"""Finding the delimiter and the header of delimited text, from its first lines."""

import csv
import re
import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

from jaxgt.forecasting.logs import numbers, times
from jaxgt.forecasting.logs.table import casefold

_SAMPLE_CELLS = 1000
ONE_COLUMN = "\x1f"  # a delimiter that no text has
RARE_IN_TEXT = ("\t", ";", "|")
_EXCEL_ERRORS = ("#N/A", "#NUM!", "#NAME?", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "######")
_NO_HEADER = "No header, so the columns are 0, 1, …; --header LINE changes that."
Row = list[str]


class Layout(NamedTuple):
    """One reading of a file's first lines. That with the highest `score` is taken."""

    delimiter: str
    header: Row | None
    first_line: int
    typical_row: Row
    score: tuple[Any, ...]


def reader(lines: Iterable[str], delimiter: str) -> Any:
    """Returns a strict CSV reader, which raises `csv.Error` at a quote that is out of place."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:  # strict reading finds a lost quote, but allows no space after a closing one
        padded = re.compile(f'" +(?=[{re.escape(delimiter)}\n]|$)')
        lines = (padded.sub('"', line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def used_cells(row: Row) -> int:
    """Returns how many cells the row has, without the empty ones at its end."""
    return next((index + 1 for index in reversed(range(len(row))) if row[index].strip()), 0)


def is_comment(row: Row) -> bool:
    return row[0].startswith("#") and not row[0].startswith(_EXCEL_ERRORS)


def is_value(cell: str) -> bool:
    """Returns whether a cell is a number or a time, as the cells of data are."""
    return numbers.is_number(cell) or times.is_time(cell)


def split(line: str, delimiter: str) -> Row:
    try:
        row: Row = next(reader([line], delimiter), [])
    except csv.Error:  # an open quote, which the full reading deals with
        row = line.split(delimiter)
    return [cell.strip() for cell in row]


def sniff(
    sample: list[str], delimiter: str, targets: set[str], sentinels: set[str], given: int | None
) -> Layout | None:
    """Finds the header and the first row of data, or returns None if this delimiter shows none.

    Args:
        sample: the file's first lines.
        targets: their names, which mark a header.
        sentinels: the words that stand for a missing value.
        given: the header's line, if the user has said; 0 for none.
    """
    cut = ((number, split(line, delimiter)) for number, line in enumerate(sample, 1))
    rows = {number: row for number, row in cut if any(row)}
    values = {n: sum(map(is_value, row[:_SAMPLE_CELLS])) for n, row in rows.items()}
    data = [n for n, row in rows.items() if values[n] and not is_comment(row)]
    if not data:
        return None
    late = data[len(data) // 2 :]  # the later half, which is clear of titles
    width = statistics.mode(len(rows[n]) for n in late)
    regular = [rows[n] for n in late if len(rows[n]) == width]
    if width == 1 and delimiter != ONE_COLUMN:
        return None
    usual = statistics.median_high(values[n] for n in late)
    filled = statistics.median_high(sum(map(bool, rows[n])) for n in late)

    def names_in(number: int) -> Row:
        first, *rest = rows[number]
        apart = re.split(r"\s{2,}", sample[number - 1].strip("# \t\n"))
        if delimiter == " " and len(apart) > 1 and width - 1 <= len(apart) < len(rows[number]):
            return [name.strip('"') for name in apart]  # aligned, with spaces in the names
        if not first.startswith("# of"):
            first = re.sub("^(#+|%( |$))", "", first).strip()  # as NumPy and MATLAB write a header
        return rest if delimiter == " " and not first else [first, *rest]

    def may_be_header(number: int) -> bool:
        row = names_in(number)
        cells, blank = [cell for cell in row if cell], numbers.MISSING | sentinels
        start = int(cells[:1] == ["1"] and not any("".join(r).isdecimal() for r in regular))
        counts = cells == [str(start + n) for n in range(len(cells))]
        words = sum(not is_value(cell) and cell.lower() not in blank for cell in cells)
        words *= not any(map(times.is_time, row[:1])) or len(row) < width
        is_text = not values[number] or (values[number] < usual and words > filled - usual)
        named = targets & set(map(casefold, row)) - set(map(str, range(width)))
        return bool((is_text and words) or named or (counts and len(row) > 1))

    # The data start where the text above them ends. A title may hold a number or a date.
    first = next((n for n in data if not may_be_header(n) and len(rows[n]) >= width), data[-1])
    named = [n for n in rows if n <= late[0] and targets & set(map(casefold, names_in(n)))]
    above = [n for n in rows if (n < first or n in named) and may_be_header(n)]
    header = max(
        above,
        key=lambda n: (min(sum(map(bool, names_in(n))), filled - 1), n in named, -n * bool(named)),
        default=0,
    )
    if not named and header:  # of equally wide rows, the last is nearest the data
        header = max(n for n in above if used_cells(rows[n]) >= used_cells(rows[header]))
    header = header if given is None else given if given in rows else 0
    missing = {"na", "nan", "null", "#n/a", *sentinels} - {""}  # a dash may be a unit or a rule
    has_missing = {n for n, row in rows.items() if missing & set(map(str.lower, row))}
    below = [n for n in rows if n > header and (values[n] or n in has_missing)]
    units = below[:1] if header and below and 0 < values[below[0]] < usual / 2 else []
    first = next((n for n in below if n not in units or not may_be_header(n)), 0)
    if not first:
        return None

    # A good delimiter finds a target's name, and gives rows of one width that are mostly values.
    names = names_in(header) if header else None
    spare = width - len(names or rows[first])
    share = sum(values[n] for n in late) / sum(sum(map(bool, rows[n])) for n in late)
    steady = len(regular) >= 0.8 * len(late)
    score = header in named, steady, delimiter in RARE_IN_TEXT and spare <= 1, share, -abs(spare)
    typical = max(regular[:5], key=lambda row: sum(map(is_value, row[:_SAMPLE_CELLS])))
    return Layout(delimiter, names, first, typical, score)


def names_of(layout: Layout, first_line: str) -> tuple[list[str], list[str]]:
    """Returns a name for each column, and notes on how they were found."""
    row, header = layout.typical_row, layout.header
    if header is None:
        return list(map(str, range(used_cells(row)))), [_NO_HEADER]
    names = header[: used_cells(header)]
    if len(row) == len(header) + 1 and row[-1]:
        at = next((i for i in range(len(row) - 1) if times.is_split(row[i], row[i + 1])), None)
        if at is not None and layout.delimiter == " ":  # one name for a date and its clock time
            return [*names[: at + 1], "", *names[at + 1 :]], []
        # R writes no name over its row labels. They are quoted, or count from 1.
        are_labels = re.match(r'\s*("|1[^\w.])', first_line) and not times.is_time(row[0])
        time_is_second = times.is_time(row[1]) or first_line.lstrip().startswith('"')
        if are_labels and (not times.is_name(names[0]) or time_is_second):
            return ["", *names], ["The header is one name short, so column 1 is row labels."]
    return names + [""] * (min(len(header), used_cells(row)) - len(names)), []

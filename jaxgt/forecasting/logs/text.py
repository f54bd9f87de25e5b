"""Delimited text: finding its delimiter and its header, and cutting it into blocks."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import numbers, times
from jaxgt.forecasting.logs.files import read_lines
from jaxgt.forecasting.logs.table import Block, Table, block_rows, casefold, check_width

_SAMPLE_LINES, _SAMPLE_CHARACTERS, _SAMPLE_CELLS = 400, 2**20, 1000
_ONE_COLUMN = "\x1f"
_RARE_IN_TEXT = ("\t", ";", "|")
_EXCEL_ERRORS = ("#N/A", "#NUM!", "#NAME?", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "######")
Row = list[str]


class _Layout(NamedTuple):
    delimiter: str
    header: Row | None
    first_line: int
    typical_row: Row
    score: tuple[Any, ...]


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:  # strict reading finds a lost quote, but allows no space after a closing one
        padded = re.compile(f'" +(?=[{re.escape(delimiter)}\n]|$)')
        lines = (padded.sub('"', line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _width(row: Row) -> int:
    """Returns how many cells the row has, without the empty ones at its end."""
    return next((index + 1 for index in reversed(range(len(row))) if row[index].strip()), 0)


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#") and not row[0].startswith(_EXCEL_ERRORS)


def _is_value(cell: str) -> bool:
    return numbers.is_number(cell) or times.is_time(cell)


def _split(line: str, delimiter: str) -> Row:
    try:
        row: Row = next(_reader([line], delimiter), [])
    except csv.Error:  # an open quote, which the full reading deals with
        row = line.split(delimiter)
    return [cell.strip() for cell in row]


def _sniff(
    sample: list[str], delimiter: str, targets: set[str], sentinels: set[str]
) -> _Layout | None:
    """Finds the header and the first row of data, or returns None if this delimiter shows none."""
    split = ((number, _split(line, delimiter)) for number, line in enumerate(sample, 1))
    rows = {number: row for number, row in split if any(row)}
    values = {n: sum(map(_is_value, row[:_SAMPLE_CELLS])) for n, row in rows.items()}
    data = [n for n, row in rows.items() if values[n] and not _is_comment(row)]
    if not data:
        return None
    late = data[len(data) // 2 :]  # titles have no say
    width = statistics.mode(len(rows[n]) for n in late)
    regular = [rows[n] for n in late if len(rows[n]) == width]
    if width == 1 and delimiter != _ONE_COLUMN:
        return None
    usual = statistics.median_high(values[n] for n in late)
    filled = statistics.median_high(sum(map(bool, rows[n])) for n in late)

    def names_in(number: int) -> Row:
        first, *rest = rows[number]
        apart = re.split(r"\s{2,}", sample[number - 1].strip("# \t\n"))
        if delimiter == " " and len(apart) > 1 and width - 1 <= len(apart) < len(rows[number]):
            return [name.strip('"') for name in apart]  # aligned, with spaces in the names
        if not first.startswith("# of"):
            first = first.lstrip("#").strip()  # as NumPy's savetxt writes a header
        return rest if delimiter == " " and not first else [first, *rest]

    def may_be_header(number: int) -> bool:
        row = names_in(number)
        counts = [cell for cell in row if cell] == list(map(str, range(sum(map(bool, row)))))
        words = sum(bool(c) and not _is_value(c) and not numbers.is_missing(c) for c in row)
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
        header = max(n for n in above if _width(rows[n]) >= _width(rows[header]))
    missing = {"na", "nan", "null", "#n/a", *sentinels} - {""}  # a dash may be a unit or a rule
    has_missing = {n for n, row in rows.items() if missing & set(map(str.lower, row))}
    first = next((n for n in rows if n > header and (values[n] or n in has_missing)), 0)
    if not first:
        return None
    names = names_in(header) if header else None
    spare = width - len(names or rows[first])
    share = sum(values[n] for n in late) / sum(sum(map(bool, rows[n])) for n in late)
    steady = len(regular) >= 0.8 * len(late)
    score = header in named, steady, delimiter in _RARE_IN_TEXT and spare <= 1, share, -abs(spare)
    return _Layout(delimiter, names, first, regular[0], score)


def _sample(path: Path) -> Iterator[str]:
    size = 0
    for line in itertools.islice(read_lines(path), _SAMPLE_LINES):
        yield line
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            return


def _names(layout: _Layout, first_line: str) -> tuple[list[str], list[str]]:
    """Returns a name for each column, and notes on how they were found."""
    row, header = layout.typical_row, layout.header
    if header is None:
        return list(map(str, range(_width(row)))), ["No header: the columns are 0, 1, …"]
    names = header[: _width(header)]
    if len(row) == len(header) + 1 and row[-1]:
        at = next((i for i in range(len(row) - 1) if times.is_split(row[i], row[i + 1])), None)
        if at is not None and layout.delimiter == " ":  # one name for a date and its clock time
            return [*names[: at + 1], "", *names[at + 1 :]], []
        # R writes no name over its row labels. They are quoted, or count from 1.
        are_labels = re.match(r'\s*("|1[^\w.])', first_line) and not times.is_time(row[0])
        time_is_second = times.is_time(row[1]) or first_line.lstrip().startswith('"')
        if are_labels and (not times.is_name(names[0]) or time_is_second):
            return ["", *names], ["The header is one name short, so column 1 is row labels."]
    return names + [""] * (min(len(header), _width(row)) - len(names)), []


class TextTable(Table):
    """A file of delimited text. The targets' names help to tell its header from titles."""

    unit = "line"

    def __init__(
        self, path: Path, targets: Iterable[str], delimiter: str | None, sentinels: set[str]
    ) -> None:
        self._path, self.source = path, str(path)
        sample, wanted = list(_sample(path)), set(map(casefold, targets))
        choices = [delimiter] if delimiter else [*_RARE_IN_TEXT, ",", " "]
        for line in sample[-1:]:
            check_width(self.source, max(_width(_split(line, choice)) for choice in choices[:4]))
        layouts = (_sniff(sample, choice, wanted, sentinels) for choice in (*choices, _ONE_COLUMN))
        layout = max(filter(None, layouts), key=lambda layout: layout.score, default=None)
        if layout is None:
            raise JaxgtError(
                f"{path} has no row of numbers in its first {_SAMPLE_LINES} lines; pass a table "
                "with a row for each step"
            )
        self.delimiter, self._header, self._first, *_ = layout
        self.names, self.notes = _names(layout, sample[self._first - 1])
        check_width(self.source, len(self.names))
        skipped = sum(bool(line.strip(" \n\t,;|")) for line in sample[: self._first - 1])
        if skipped > bool(self._header):
            self.notes += [f"Skipped the text above the data, which start at line {self._first}."]

    def blocks(self) -> Iterator[Block]:
        width, rows = len(self.names), self._rows()
        check_labels = self._header and self._header[0] and not self.names[0]
        while block := list(itertools.islice(rows, block_rows(width))):
            lines, cells = zip(*block, strict=True)
            if check_labels and len({row[0] for row in cells}) < len(cells):  # R's all differ
                raise self._width_error(self._first, width, width - 1)
            check_labels = False
            yield Block(list(itertools.islice(zip(*cells, strict=False), width)), lines)

    def _rows(self) -> Iterator[tuple[int, Row]]:
        width, above = len(self.names), self._first - 1
        reader = _reader(itertools.islice(read_lines(self._path), above, None), self.delimiter)
        line, heading, skipped, first_skipped = self._first, (self._header or [""])[0], 0, 0
        try:
            for row in reader:
                end = above + reader.line_num
                if end > line and "".join(row).count(self.delimiter) >= max(1, width - 1):
                    raise csv.Error  # two stray quotes have joined whole rows into a cell
                ordinary = len(row) == width and row[0].strip() and row[0] != heading
                if (ordinary and row[0][0] != "#") or self._is_data(line, row):
                    yield line, row
                else:
                    skipped, first_skipped = skipped + 1, first_skipped or line
                line = end + 1
        except csv.Error:
            raise JaxgtError(
                f"{self.source}, line {line}: a quote is out of place, or never closed; mend it"
            ) from None
        if skipped:
            self.notes.append(
                f"Empty rows, comments and repeats of the header are skipped: {skipped:,}, from "
                f"line {first_skipped} on."
            )

    def _is_data(self, line: int, row: Row) -> bool:
        """Returns whether an unusual row is data. One of the wrong width raises `JaxgtError`."""
        used, width = _width(row), len(self.names)
        cells = [cell.strip() for cell in row]
        if not used:
            return row == [""] and width == 1  # as pandas writes a missing value
        has_values = len(row) == width and self.delimiter != " " and any(map(_is_value, cells))
        if cells == self._header or (_is_comment(row) and not has_values):
            return False
        if used > width or len(row) < width:
            raise self._width_error(line, max(used, min(len(row), width)), width)
        return True

    def _width_error(self, line: int, found: int, width: int) -> JaxgtError:
        column = self.label(found) if found < width else f"column {width + 1}"
        remedy = "mend or remove that line"
        if found > width and self.delimiter == ",":
            remedy += ", and put quotes around any decimal commas"
        return JaxgtError(
            f"{self.source}, line {line}, {column}: the row has {found} cell{'s' * (found > 1)} "
            f"where the header has {width}; {remedy}"
        )

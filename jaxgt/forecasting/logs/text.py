"""Delimited text: finding its delimiter and its header, and cutting it into blocks."""

import collections
import contextlib
import csv
import dataclasses
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import numbers, times
from jaxgt.forecasting.logs.files import read_lines
from jaxgt.forecasting.logs.table import (
    MOST_COLUMNS,
    Block,
    Cells,
    Table,
    check_width,
    folded,
    rows_in_a_block,
    shown,
)

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 400, 2**20
_ONE_COLUMN = "\x1f"
_RARE_IN_TEXT = ("\t", ";", "|")
_EXCEL_ERRORS = ("#N/A", "#NUM!", "#NAME?", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "######")
Row = list[str]


class _Layout(NamedTuple):
    delimiter: str
    header: Row | None
    header_line: int
    first_line: int
    first_row: Row
    merit: tuple[Any, ...]


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:  # strict reading finds a lost quote, but allows no space after a closing one
        padded = re.compile(f'" +(?=[{re.escape(delimiter)}\n]|$)')
        lines = (padded.sub('"', line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _used(row: Row) -> int:
    """Its width, without the empty cells at its end."""
    return next((index + 1 for index in reversed(range(len(row))) if row[index].strip()), 0)


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#") and not row[0].startswith(_EXCEL_ERRORS)


def _is_value(cell: str) -> bool:
    return numbers.looks_like_one(cell) or times.looks_like_one(cell)


def _split(line: str, delimiter: str) -> Row:
    try:
        row: Row = next(_reader([line], delimiter), [])
    except csv.Error:  # an open quote, which the full reading deals with
        row = line.split(delimiter)
    return [cell.strip() for cell in row]


def _lay_out(
    sample: list[str], delimiter: str, targets: set[str], sentinels: Collection[str]
) -> _Layout | None:
    """How the sample reads with this delimiter, if it shows any data."""
    split = ((number, _split(line, delimiter)) for number, line in enumerate(sample, 1))
    rows = {number: row for number, row in split if any(row)}
    values = {n: sum(map(_is_value, row[: 2 * MOST_COLUMNS])) for n, row in rows.items()}
    data = [n for n, row in rows.items() if values[n] and not _is_comment(row)]
    if not data:
        return None
    late = data[len(data) // 2 :]  # titles have no say
    width, agreeing = collections.Counter(len(rows[n]) for n in late).most_common(1)[0]
    if width == 1 and delimiter != _ONE_COLUMN:
        return None
    usual = sorted(values[n] for n in late)[len(late) // 2]
    filled = sorted(sum(map(bool, rows[n])) for n in late)[len(late) // 2]

    def names_in(number: int) -> Row:
        first, *rest = rows[number]
        apart = re.split(r"\s{2,}", sample[number - 1].strip("# \t\n"))
        if delimiter == " " and len(apart) > 1 and width - 1 <= len(apart) < len(rows[number]):
            return [name.strip('"') for name in apart]  # aligned, with spaces in the names
        if not first.startswith("# of"):
            first = first.lstrip("#").strip()  # as NumPy's savetxt writes a header
        return rest if delimiter == " " and not first else [first, *rest]

    def could_head(number: int) -> bool:
        row = names_in(number)
        counts = [cell for cell in row if cell] == list(map(str, range(sum(map(bool, row)))))
        words = sum(bool(c) and not _is_value(c) and not numbers.is_missing(c) for c in row)
        is_text = not values[number] or (values[number] < usual and words > filled - usual)
        named = targets & set(map(folded, row)) - set(map(str, range(width)))
        return bool((is_text and words) or named or (counts and len(row) > 1))

    def is_blank(row: Row) -> bool:
        """Dashes under a header are units or a rule."""
        cells = {cell.lower() for cell in row}
        return bool(cells & {"na", "nan", "null", "#n/a", *sentinels} - {""})

    # The data start where the text above them ends. A title may hold a number or a date.
    first = next((n for n in data if not could_head(n) and len(rows[n]) >= width), data[-1])
    named = [n for n in rows if n <= late[0] and targets & set(map(folded, names_in(n)))]
    above = [n for n in rows if n < first or n in named]
    header = max(
        filter(could_head, above),
        key=lambda n: (min(sum(map(bool, names_in(n))), filled - 1), n in named, -n * bool(named)),
        default=0,
    )
    if not named and header:  # of equally wide rows, the last is nearest the data
        header = max(n for n in above if could_head(n) and _used(rows[n]) >= _used(rows[header]))
    first = next((n for n in rows if n > header and (values[n] or is_blank(rows[n]))), 0)
    if not first:
        return None
    names = names_in(header) if header else None
    spare = width - len(names or rows[first])
    share = sum(values[n] for n in late) / sum(sum(map(bool, rows[n])) for n in late)
    steady = agreeing >= 0.8 * len(late)
    merit = header in named, steady, delimiter in _RARE_IN_TEXT and spare <= 1, share, -abs(spare)
    return _Layout(
        delimiter, names, header, first, rows[next(n for n in late if len(rows[n]) == width)], merit
    )


def _sample(path: Path) -> list[str]:
    sample, size = [], 0
    with contextlib.closing(read_lines(path)) as lines:  # type: ignore[type-var]
        for line in itertools.islice(lines, _SAMPLE_LINES):
            sample.append(line)
            size += len(line)
            if size > _SAMPLE_CHARACTERS:
                break
    return sample


def read_text(
    path: Path, targets: Collection[str], delimiter: str | None, sentinels: Collection[str]
) -> Table:
    """The targets' names tell the header from titles."""
    sample, wanted = _sample(path), set(map(folded, targets))
    choices = [delimiter] if delimiter else [*_RARE_IN_TEXT, ",", " "]
    for line in sample[-1:]:
        check_width(str(path), max(_used(_split(line, choice)) for choice in choices[:4]))
    tried = (_lay_out(sample, choice, wanted, sentinels) for choice in (*choices, _ONE_COLUMN))
    layouts = list(filter(None, tried))
    if not layouts:
        raise JaxgtError(
            f"{path} has no row of numbers in its first {_SAMPLE_LINES} lines; pass a table with "
            "a row for each step"
        )
    layout = max(layouts, key=lambda layout: layout.merit)
    names, notes = _names(layout, sample[layout.first_line - 1])
    check_width(str(path), len(names))
    skipped = sum(bool(line.strip(" \n\t,;|")) for line in sample[: layout.first_line - 1])
    if skipped > bool(layout.header):
        notes.append(f"Skipped the text above the data, which start at line {layout.first_line}.")
    blocks = _Blocks(path, layout, names, notes)
    return Table(str(path), names, blocks.read, "line", layout.delimiter, notes)


def _names(layout: _Layout, first_line: str) -> tuple[list[str], list[str]]:
    row, header = layout.first_row, layout.header
    if header is None:
        return list(map(str, range(_used(row)))), ["No header: the columns are 0, 1, …"]
    names = header[: _used(header)]
    if len(row) == len(header) + 1 and row[-1]:
        at = next((i for i in range(len(row) - 1) if times.is_split(row[i], row[i + 1])), None)
        if at is not None and layout.delimiter == " ":  # one name for a date and its clock time
            return [*names[: at + 1], "", *names[at + 1 :]], []
        # R writes no name over its row labels. They are quoted, or count from 1.
        are_labels = re.match(r'\s*("|1[^\w.])', first_line) and not times.looks_like_one(row[0])
        if are_labels and (not times.is_name(names[0]) or _is_later(row[1], first_line)):
            return ["", *names], ["The header is one name short, so column 1 is row labels."]
    return names + [""] * (min(len(header), _used(row)) - len(names)), []


def _is_later(second: str, first_line: str) -> bool:
    """Whether a header that starts with a time's name starts over the second column."""
    return times.looks_like_one(second) or first_line.lstrip().startswith('"')


@dataclasses.dataclass
class _Blocks:
    path: Path
    layout: _Layout
    names: list[str]
    notes: list[str]
    is_noted: bool = False

    def read(self) -> Iterator[Block]:
        width, rows = len(self.names), self._rows()
        size, labels = rows_in_a_block(width), set[str]()
        while block := list(itertools.islice(rows, size)):
            places, cells = zip(*block, strict=True)
            columns: list[Cells] = [*zip(*cells, strict=False)][:width]  # type: ignore[assignment]
            if not labels and self._has_row_labels:
                labels = set(columns[0])
                if len(labels) < len(places):  # R's are all different
                    raise self._misfit(self.layout.first_line, width, width - 1)
            yield Block(columns, places)

    @property
    def _has_row_labels(self) -> bool:
        header = self.layout.header
        return bool(header and header[0] and not self.names[0])

    def _rows(self) -> Iterator[tuple[int, Row]]:
        layout, width = self.layout, len(self.names)
        reader = _reader(
            itertools.islice(read_lines(self.path), layout.first_line - 1, None), layout.delimiter
        )
        above, line = layout.first_line - 1, layout.first_line - 1
        heading, skipped, first_skipped = (layout.header or [""])[0], 0, 0
        try:
            for row in reader:
                place, line = line + 1, above + reader.line_num
                if line > place and "".join(row).count(layout.delimiter) >= max(1, width - 1):
                    line = place - 1  # two stray quotes have joined whole rows into a cell
                    raise csv.Error
                first = row[0] if row else ""
                ordinary = len(row) == width and first.strip() and first != heading
                if (ordinary and first[0] != "#") or self._counts(place, row):
                    yield place, row
                else:
                    skipped, first_skipped = skipped + 1, first_skipped or place
        except csv.Error:
            raise JaxgtError(
                f"{self.path}, line {line + 1}: a quote is out of place, or never closed; mend it"
            ) from None
        if skipped and not self.is_noted:
            self.is_noted = True
            self.notes.append(
                f"Empty rows, comments and repeats of the header are skipped: {skipped:,}, from "
                f"line {first_skipped} on."
            )

    def _counts(self, place: int, row: Row) -> bool:
        """Of a row that is out of the ordinary."""
        used, width = _used(row), len(self.names)
        cells = [cell.strip() for cell in row]
        if not used:
            return row == [""] and width == 1  # as pandas writes a missing value
        is_data = len(row) == width and self.layout.delimiter != " " and any(map(_is_value, cells))
        if cells == self.layout.header or (_is_comment(row) and not is_data):
            return False
        if used > width or len(row) < width:
            raise self._misfit(place, max(used, min(len(row), width)), width)
        return True

    def _misfit(self, place: int, found: int, width: int) -> JaxgtError:
        name = self.names[found] if found < width else ""
        column = f"column {min(found, width) + 1}" + (f" ({shown(name)})" if name else "")
        remedy = "mend or remove that line"
        if found > width and self.layout.delimiter == ",":
            remedy += ", and put quotes around any decimal commas"
        return JaxgtError(
            f"{self.path}, line {place}, {column}: the row has {found} cell{'s' * (found > 1)} "
            f"where the header has {width}; {remedy}"
        )

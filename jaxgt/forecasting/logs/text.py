"""Delimited text: telling its rows of data from all else, and cutting them into blocks."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import layout, numbers
from jaxgt.forecasting.logs.layout import Row, is_value, used_cells
from jaxgt.forecasting.logs.table import TEXT, Block, Table, block_rows, casefold, check_width

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 400, 2**20
_BLOCK_CHARACTERS = 2**23
_MAX_SKIPPED = 1_100_000  # lines in a row; a spreadsheet may save all of its empty ones
_TOTALS = re.compile(r"(grand |sub.?)?(totals?|sum|average|avg|mean|min(imum)?|max(imum)?)\b", re.I)


class TextTable(Table):
    """Lines of delimited text. The targets' names help to tell its header from titles."""

    unit = "line"

    def __init__(
        self,
        source: str,
        lines: Callable[[], Iterator[str]],
        targets: Iterable[str],
        sentinels: set[str],
        delimiter: str | None,
        header: int | None,
    ) -> None:
        self.source, self._lines, self.warnings = source, lines, []
        self._blank, self._characters, self._last_line = numbers.MISSING | sentinels, 0, "\n"
        start = itertools.islice(self._counted(), _SAMPLE_LINES + (header or 0))
        sample = list(itertools.takewhile(lambda _: self._characters < _SAMPLE_CHARACTERS, start))
        choices = [delimiter] if delimiter else [*layout.RARE_IN_TEXT, ",", " "]
        for line in sample[-1:]:
            check_width(source, max(used_cells(layout.split(line, c)) for c in choices[:4]))
        hints = set(map(casefold, targets)), sentinels, header
        found = (layout.sniff(sample, choice, *hints) for choice in (*choices, layout.ONE_COLUMN))
        best = max(filter(None, found), key=lambda own: own.score, default=None)
        if best is None or (header and not best.header):
            where = f"under a header at line {header}" if header else "in its first 400 lines"
            raise JaxgtError(
                f"{source} has no row of numbers {where}; pass a table with a row for each step"
            )
        self.delimiter, self._header, self._first, typical, _ = best
        self.names, self.notes = layout.names_of(best, sample[self._first - 1])
        check_width(source, len(self.names))
        self._starts_with_value = is_value(typical[0]) and len(self.names) > 1
        above = (layout.split(line, self.delimiter) for line in sample[: self._first - 1])
        self._above = [row for row in above if any(row)]
        if len(self._above) > bool(self._header):
            self.notes += [f"Skipped the text above the data, which start at line {self._first}."]

    def _counted(self) -> Iterator[str]:
        for line in self._lines():
            self._characters, self._last_line = self._characters + len(line), line
            yield line

    def blocks(self) -> Iterator[Block]:
        width, rows = len(self.names), self._rows()
        has_labels = self._header and self._header[0] and not self.names[0]
        while True:
            self._characters, block = 0, []
            for numbered in itertools.islice(rows, block_rows(width)):
                block.append(numbered)
                if self._characters > _BLOCK_CHARACTERS:
                    break
            if not block:
                return
            lines, cells = zip(*block, strict=True)
            if has_labels and len({row[0] for row in cells}) < len(cells):  # R's all differ
                raise self._width_error(self._first, width, width - 1)
            has_labels, index = False, pd.Index(lines)
            columns = enumerate(itertools.islice(zip(*cells, strict=False), width))
            yield pd.DataFrame({n: pd.Series(own, index, TEXT).str.strip() for n, own in columns})

    def _rows(self) -> Iterator[tuple[int, Row]]:
        width, above = len(self.names), self._first - 1
        reader = layout.reader(itertools.islice(self._counted(), above, None), self.delimiter)
        line = latest = self._first
        skipped, first_skipped, short, first_short = 0, 0, 0, 0
        try:
            for row in reader:
                end = above + reader.line_num
                if end > line and "".join(row).count(self.delimiter) >= max(1, width - 1):
                    raise csv.Error  # two stray quotes have joined whole rows into a cell
                if (len(row) == width and row[0][:1].isdecimal()) or self._is_data(line, row):
                    if len(row) < width:
                        short, first_short = short + 1, first_short or line
                        row += [""] * (width - len(row))
                    yield (latest := line), row
                elif line - latest > _MAX_SKIPPED:
                    raise JaxgtError(
                        f"{self.source}: the lines after {latest} are past the limit of "
                        f"{_MAX_SKIPPED:,} without data; remove them"
                    )
                else:
                    skipped, first_skipped = skipped + 1, first_skipped or line
                line = end + 1
        except csv.Error:
            if self._last_line.endswith("\n") or above + reader.line_num > line:
                problem = "a quote is out of place, or never closed; mend it"
                raise JaxgtError(f"{self.source}, line {line}: {problem}") from None
        if not self._last_line.endswith("\n") and self._last_line.strip():
            last = above + reader.line_num
            fate = "; it is used as it is" if latest == last else ", so it is skipped"
            self.warnings += [f"the last line, {last}, has no ending and may be cut{fate}"]
        if short:
            self.warnings += [
                f"rows with too few cells: {short:,}, from line {first_short} on; their last "
                "columns are taken as missing"
            ]
        if skipped:
            self.notes += [
                f"Skipped lines that are not data, such as empty rows, comments, totals and "
                f"headers: {skipped:,}, from line {first_skipped} on."
            ]

    def _is_data(self, line: int, row: Row) -> bool:
        """Returns whether an unusual row is data. One that is too wide raises `JaxgtError`."""
        width = len(self.names)
        if not "".join(row).strip(" \t,;|\x1a"):
            return row == [""] and width == 1  # as pandas writes a missing value
        cells, used = [cell.strip() for cell in row], used_cells(row)
        has_values = any(map(is_value, cells))
        if cells in self._above or (self._starts_with_value and _TOTALS.match(cells[0])):
            return False
        if layout.is_comment(row) and not (
            has_values and len(row) == width and self.delimiter != " "
        ):
            return False
        if self._header and not has_values and 2 * len({*cells} & {*self.names} - {""}) > width:
            raise JaxgtError(
                f"{self.source}: the header changes at line {line}; split the file there, and "
                "carry on with --save and --resume"
            )
        is_word = not is_value(cells[0]) and cells[0].lower() not in self._blank
        is_prose = used == 1 or (
            self._starts_with_value and (len(row) != width or self.delimiter == " ")
        )
        if (is_word and is_prose and width > 1) or (
            len(row) < width and self._last_line[-1:] != "\n"
        ):
            return False
        if used > width:
            raise self._width_error(line, used, width)
        return True

    def _width_error(self, line: int, found: int, width: int) -> JaxgtError:
        advice = ", and put quotes around any decimal commas" * (self.delimiter == ",")
        return JaxgtError(
            f"{self.source}, line {line}, column {width + 1}: the row has {found} cells where the "
            f"header has {width}; mend or remove that line{advice}"
        )

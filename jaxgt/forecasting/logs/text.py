"""Delimited text. Arrow splits the ordinary lines, and the rest are judged one by one."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import layout, numbers
from jaxgt.forecasting.logs.layout import Row, is_value, used_cells
from jaxgt.forecasting.logs.table import TEXT, Block, Cells, Table, casefold, check_width

_SAMPLE_LINES = 400
_MAX_SKIPPED = 1_100_000  # lines in a row; a spreadsheet may save all of its empty ones
_FILLER = " \t,;|\x1a"
_TOTALS = re.compile(r"(grand |sub.?)?(totals?|sum|average|avg|mean|min(imum)?|max(imum)?)\b", re.I)


def _by_arrow(lines: Cells, delimiter: str, width: int) -> Block:
    """Splits lines that all have `width` cells."""
    names = list(map(str, range(width)))
    table = arrow.read_csv(
        io.BytesIO("\n".join([*lines.tolist(), ""]).encode()),
        arrow.ReadOptions(column_names=names, use_threads=False),
        arrow.ParseOptions(delimiter=delimiter),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return table.to_pandas(types_mapper=lambda _: TEXT).rename(columns=int).set_axis(lines.index)


class TextTable(Table):
    """Delimited text, from chunks of whole lines. The targets' names help to find the header."""

    unit = "line"

    def __init__(
        self,
        source: str,
        chunks: Callable[[], Iterator[str]],
        targets: Iterable[str],
        sentinels: set[str],
        delimiter: str | None,
        header: int | None,
    ) -> None:
        self.source, self._chunks, self._blank = source, chunks, numbers.MISSING | sentinels
        sample = next(chunks(), "").rstrip().split("\n")[: _SAMPLE_LINES + (header or 0)]
        choices = [delimiter] if delimiter else [*layout.RARE_IN_TEXT, ",", " "]
        check_width(source, max(used_cells(layout.split(sample[-1], c)) for c in choices[:4]))
        hints = set(map(casefold, targets)), sentinels, header
        found = (layout.sniff(sample, choice, *hints) for choice in (*choices, layout.ONE_COLUMN))
        best = max(filter(None, found), key=lambda own: own.score, default=None)
        if best is None or (header and not best.header):
            where = f"under a header at line {header}" if header else "in its first 400 lines"
            raise JaxgtError(f"{source} has no row of numbers {where}; give each step a row")
        self.delimiter, self._header, self._first, self._typical, _ = best
        (self.names, self.notes), self.warnings = layout.names_of(best, sample[self._first - 1]), []
        check_width(source, len(self.names))
        if self.delimiter == " " and len(self._typical) < len(self.names):
            raise JaxgtError(f"{source} has more names than cells in a row; quote any with spaces")
        self._starts_with_value = is_value(self._typical[0])
        self._above = [line for line in sample[: self._first - 1] if line.strip(" \t,;|-")]
        self._titles = {layout.split(line, self.delimiter)[0] for line in self._above}
        if len(self._above) > bool(self._header):
            self.notes += [f"Skipped the text above the data, which start at line {self._first}."]

    def blocks(self) -> Iterator[Block]:
        done, latest, skipped, first_skipped = 0, self._first, 0, 0
        for chunk in self._chunks():
            own = chunk.removesuffix("\n").split("\n")
            lines = pd.Series(own, range(done + 1, (done := done + len(own)) + 1), TEXT)
            is_cut = not chunk.endswith("\n") and bool(own[-1].strip())
            block, lost = self._split(lines.loc[self._first :], done if is_cut else 0)
            if is_cut:
                fate = "; it is used as it is" if done in block.index else ", so it is skipped"
                self.warnings += [f"the last line, {done}, has no ending and may be cut{fate}"]
            latest = max([latest, *block.index[-1:]])
            skipped, first_skipped = skipped + len(lost), first_skipped or next(iter(lost), 0)
            if done - latest > _MAX_SKIPPED:
                problem = f"are past the limit of {_MAX_SKIPPED:,} without data; remove them"
                raise JaxgtError(f"{self.source}: the lines after {latest} {problem}")
            if self._header and self._header[0] and not self.names[0] and not block[0].is_unique:
                raise self._too_wide(self._first, len(self.names), len(self.names) - 1)  # not R's
            yield from [block] if len(block) else []
        if skipped:
            kinds = "lines that are not data, such as empty rows, comments, totals and headers"
            self.notes += [f"Skipped {kinds}: {skipped:,}, from line {first_skipped} on."]

    def _split(self, lines: Cells, cut: int) -> tuple[Block, Any]:
        """Returns the rows of data, and the numbers of the other lines."""
        delimiter, width = self.delimiter, len(self.names)
        plain = lines.str.removesuffix(delimiter * (len(self._typical) - width))
        if delimiter == " ":
            plain = plain.str.strip().str.replace("[ \t]+", " ", regex=True)
        ordinary = self._is_ordinary(plain) & ~lines.isin(self._above).to_numpy(bool)
        rows, text, lost, end = dict[int, Row](), lines.tolist(), ~ordinary, 0
        for at in np.flatnonzero(lost & (lines.str.strip(_FILLER) != "").to_numpy(bool)):
            if at >= end:  # else it is part of a quoted cell
                reader = layout.reader(map(text.__getitem__, range(at, len(text))), delimiter)
                line = lines.index[at]
                if row := self._next_row(line, reader, text[at] in self._above, line == cut):
                    rows[line] = row
                ordinary[at : (end := at + reader.line_num)], lost[at:end] = False, not row
        block = pd.DataFrame(rows.values(), list(rows), range(width), TEXT)
        if ordinary.any():
            block = pd.concat([block, _by_arrow(plain[ordinary], delimiter, width)]).sort_index()
        return block.apply(lambda cells: cells.str.strip()), lines.index[lost]

    def _is_ordinary(self, lines: Cells) -> NDArray[np.bool_]:
        """Marks the lines of the right width that have a number or a time where most do."""
        mark = f"\\x{{{ord(self.delimiter):x}}}"
        cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
        start = "^" if self._starts_with_value else f"^(?:[^#].*{mark})?"
        patterns = f"^{cell}(?:{mark}{cell}){{{len(self.names) - 1}}}$", start + r' *"?[-+.]?\d'
        found = (pc.match_substring_regex(pa.array(lines), pattern) for pattern in patterns)
        return np.asarray(np.asarray(pc.and_(*found)) & self.delimiter.isascii())

    def _next_row(self, line: int, reader: Any, is_title: bool, is_cut: bool) -> Row | None:
        """Returns the next row's cells, unless it is not data."""
        width, delimiter = len(self.names), self.delimiter
        try:
            row = next(reader)
            if reader.line_num > 1 and "".join(row).count(delimiter) >= max(1, width - 1):
                raise csv.Error  # two stray quotes have joined whole rows into a cell
        except csv.Error:
            if is_cut:
                return None
            problem = "a quote is out of place, or never closed; mend it"
            raise JaxgtError(f"{self.source}, line {line}: {problem}") from None
        if not "".join(row).strip(_FILLER):
            return row if row == [""] and width == 1 and delimiter != " " else None  # pandas's NaN
        cells, used = [cell.strip() for cell in row], used_cells(row)
        has_values, fits, first = any(map(is_value, cells)), len(row) == width, cells[0]
        is_label = has_values and fits and delimiter != " " and not self._starts_with_value
        if is_title or cells == self._header or (layout.is_comment(row) and not is_label):
            return None
        if not has_values and 2 * len({*cells} & {*self.names} - {""}) > width:
            remedy = "split the file there, and carry on with --save and --resume"
            raise JaxgtError(f"{self.source}: the header changes at line {line}; {remedy}")
        if not is_value(first) and first.lower() not in self._blank:
            is_prose = not has_values and (" " in (first + delimiter) or not first.strip("-=_*"))
            is_remark = not fits or first in self._titles or _TOTALS.match(first)
            if (self._starts_with_value and (is_prose or is_remark)) or (used == 1 and not fits):
                return None
        if used > width:
            raise self._too_wide(line, used, width)
        if len(row) < width and not is_cut and not any("too few" in own for own in self.warnings):
            self.warnings += [f"line {line} is the first with too few cells; they count as missing"]
        return None if len(row) < width and is_cut else [*row, *[""] * width][:width]

    def _too_wide(self, line: int, found: int, width: int) -> JaxgtError:
        advice = ", and put quotes around any decimal commas" * (self.delimiter == ",")
        return JaxgtError(
            f"{self.source}, line {line}, column {width + 1}: the row has {found} cells where the "
            f"header has {width}; mend or remove that line{advice}"
        )

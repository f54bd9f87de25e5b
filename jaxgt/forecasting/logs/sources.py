"""What the user may say about a log, and opening it as the table that it is."""

import codecs
import csv
import functools
import io
import itertools
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import openpyxl

from jaxgt.checks import JaxgtError, check_count, check_names
from jaxgt.forecasting.logs import frames
from jaxgt.forecasting.logs.files import find_encoding, open_bytes, read_chunks
from jaxgt.forecasting.logs.frames import FrameTable
from jaxgt.forecasting.logs.table import MAX_COLUMNS, Table, quoted
from jaxgt.forecasting.logs.text import TextTable

Names = str | int | Iterable[str | int]
_SHEET_ROWS = 1000
_MAX_STRINGS = 2**28  # bytes of a workbook's text, which is all loaded


class ReadOptions(NamedTuple):
    """`jaxgt.predict` describes each option."""

    time: Names = ()
    ignore: Names = ()
    missing: str | float | Iterable[str | float] = ()
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ReadOptions":
        check_names(options, cls._fields, "option")
        own = cls(**{name: value for name, value in options.items() if value is not None})
        if own.decimal not in (None, ".", ","):
            raise JaxgtError(f"decimal is {own.decimal!r}; pass '.' or ','")
        if own.delimiter is not None and (len(own.delimiter) != 1 or own.delimiter in '"\r\n'):
            raise JaxgtError(f"delimiter is {own.delimiter!r}; pass one character, such as ';'")
        check_count("header", own.header or 0, 0, 10_000)
        try:
            io.TextIOWrapper(io.BytesIO(), own.encoding)
        except LookupError:
            raise JaxgtError(f"encoding is {own.encoding!r}; pass one such as cp1251") from None
        return own

    @property
    def sentinels(self) -> set[str]:
        return {word.strip().lower() for word in as_list(self.missing)}


def as_list(given: Any) -> list[str]:
    """Returns one name or several as a list of strings."""
    several = np.iterable(given) and not isinstance(given, str)
    return list(map(str, given if several else [given]))


def open_table(data: Any, targets: list[str], options: ReadOptions, member: str = "") -> Table:
    """Opens data in memory, or a file by its first bytes. `member` is a zip archive's file."""
    if not isinstance(data, str | os.PathLike):
        return FrameTable("the log", lambda _: frames.in_memory(data))
    path, source = Path(data), str(data)
    with open_bytes(path, member) as file:
        start = file.read(6)
        is_zip = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        listed = zipfile.ZipFile(file).infolist() if is_zip else []
    names = [each.filename for each in listed if not each.is_dir()]
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    if start.startswith(b"\x93NUMPY") or (names and all(name.endswith(".npy") for name in names)):
        return FrameTable(source, functools.partial(frames.arrays, path, names or [member]))
    if start.startswith(b"PAR1"):
        return FrameTable(source, lambda _: frames.parquet(path, member))
    hints = targets, options.sentinels
    if "xl/workbook.xml" in names:
        if any("Strings" in each.filename and each.file_size > _MAX_STRINGS for each in listed):
            raise JaxgtError(f"{path} is past the limit of 256 MB of text; export it as CSV")
        return TextTable(
            source, lambda: _sheet(path, member, targets), *hints, "\t", options.header
        )
    if is_zip and (member or len(names) != 1):
        held = ", ".join(map(quoted, names[:5])) or "no file"
        raise JaxgtError(f"{path} is a zip archive that holds {held}; unpack it, and pass one log")
    if is_zip:
        return open_table(data, targets, options, names[0])

    encoding = options.encoding or find_encoding(path, member)
    chunks = functools.partial(read_chunks, path, encoding, member)
    table: Table
    if re.match(r"\s*(\[\s*\{|\{.*\s*(\{|$))", next(chunks(), "")):
        table = FrameTable(source, lambda notes: frames.json_lines(source, chunks(), notes))
    else:
        table = TextTable(source, chunks, *hints, options.delimiter, options.header)
    if not options.encoding and codecs.lookup(encoding).name == "cp1252":
        table.notes += ["The text is taken to be Windows-1252; --encoding changes that."]
    return table


def _sheet(path: Path, member: str, targets: list[str]) -> Iterator[str]:
    """Yields as text the longest sheet that names a target, so that it is read as its export is."""
    with open_bytes(path, member) as file:
        try:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            tops = (sheet.iter_rows(1, 50, 1, MAX_COLUMNS, values_only=True) for sheet in sheets)
            named = [any({*targets} & {*row} for row in top) for top in tops]
            sheet = max(sheets, key=lambda own: (named[sheets.index(own)], own.max_row or 0))
            sheet.reset_dimensions()  # which some writers get wrong
            rows = sheet.iter_rows(values_only=True)
            while some := list(itertools.islice(rows, _SHEET_ROWS)):
                csv.writer(text := io.StringIO(), "excel-tab", lineterminator="\n").writerows(some)
                yield text.getvalue()
        except (KeyError, ValueError, TypeError, SyntaxError):
            raise JaxgtError(f"{path} is a damaged workbook; save it again") from None

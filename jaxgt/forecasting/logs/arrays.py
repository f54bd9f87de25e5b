"""Logs that are arrays already: in memory, or in .npy and .npz files."""

import itertools
import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import times
from jaxgt.forecasting.logs.files import open_bytes
from jaxgt.forecasting.logs.table import Block, Cells, Table, block_rows, check_width, quoted

_HEADER_KEYS = ("columns", "names", "header")


def _cells(values: Any) -> Cells:
    column = pd.Series(values)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "biuf":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind == "M" and not isinstance(column.dtype, pd.DatetimeTZDtype):
        return np.asarray(column.to_numpy())
    text = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in column)
    return ["" if pd.isna(cell) is True else str(cell) for cell in text]


def _for_pandas(data: Any) -> Any:
    """Converts other libraries' arrays, but keeps the masks and indexes that pandas knows."""
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list):
        return data
    return np.asarray(data)


class FrameTable(Table):
    """A DataFrame, a Series, a dict of columns or an array. An index of times is a column."""

    def __init__(self, data: Any) -> None:
        self.source, self.notes = "the log", []
        try:
            if isinstance(data, Mapping):
                data = pd.DataFrame({name: _for_pandas(column) for name, column in data.items()})
            frame = pd.DataFrame(_for_pandas(data))
        except (ValueError, TypeError) as error:
            raise JaxgtError(f"the log is no table ({error}); give each step a row") from None
        check_width(self.source, frame.shape[1])
        self.names, index = list(map(str, frame.columns)), frame.index
        self._columns, self._rows = [column for _, column in frame.items()], range(len(frame))
        if len(index) and (index.dtype.kind in "Mm" or times.is_time(str(index[0]))):
            self.names.insert(0, str(index.name or ("" if "time" in self.names else "time")))
            self._columns.insert(0, index.to_series())

    def blocks(self) -> Iterator[Block]:
        size = block_rows(len(self.names))
        for start in self._rows[::size]:
            rows = slice(start, start + size)
            yield Block([_cells(column.iloc[rows]) for column in self._columns], self._rows[rows])


class _NpyArray:
    """An array in a file. `np.load` would hold all of it in memory, if it is compressed."""

    def __init__(self, path: Path, member: str) -> None:
        self._path, self._member, self.key = path, member, member.removesuffix(".npy")
        with open_bytes(path, member) as file:
            try:
                is_first = npy.read_magic(file) == (1, 0)
                read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
                self.shape, self._by_column, self.dtype = read_header(file)
            except ValueError:
                raise JaxgtError(f"{path} is damaged, or holds no arrays; save it again") from None
            self._offset = file.tell()
        if self.dtype.hasobject:
            raise JaxgtError(f"{path} holds pickled objects; save arrays of numbers")
        self.fields: tuple[str, ...] = self.dtype.names or ()
        self.width = len(self.fields) or math.prod(self.shape[1:])

    @property
    def is_table(self) -> bool:
        if self.fields:
            return len(self.shape) == 1 and not any(self.dtype[f].shape for f in self.fields)
        return len(self.shape) <= 2 and self.width > 0

    def names(self, alone: bool) -> list[str]:
        if len(self.shape) == 1:
            return list(self.fields) or [self.key or "0"]
        return [f"{index}" if alone else f"{self.key}_{index}" for index in range(self.width)]

    def readers(self, size: int) -> list[Iterator[list[Cells]]]:
        """Returns iterators over blocks of rows, which between them yield all the columns."""
        if self._by_column:
            return [self._read(index * self.shape[0], 1, size) for index in range(self.width)]
        return [self._read(0, math.prod(self.shape[1:]), size)]

    def _read(self, first_item: int, row_items: int, size: int) -> Iterator[list[Cells]]:
        with open_bytes(self._path, self._member) as file:
            file.seek(self._offset + first_item * self.dtype.itemsize)
            for start in range(0, self.shape[0], size):
                length = min(size, self.shape[0] - start) * row_items * self.dtype.itemsize
                if len(chunk := file.read(length)) < length:
                    raise EOFError
                rows = np.frombuffer(chunk, self.dtype).reshape(-1, row_items)
                rows = rows.astype(self.dtype.newbyteorder("="), copy=False)
                yield list(map(_cells, [rows[field][:, 0] for field in self.fields] or rows.T))


class NpyTable(Table):
    """A .npy file, or the arrays of a .npz file side by side."""

    def __init__(self, path: Path, is_archive: bool) -> None:
        self.source, members = str(path), [""]
        if is_archive:
            with open_bytes(path) as file:
                members = zipfile.ZipFile(file).namelist()
            if not members or not all(member.endswith(".npy") for member in members):
                raise JaxgtError(f"{path} is a spreadsheet or a zip archive; pass its table as CSV")
            check_width(self.source, len(members))
        arrays = [_NpyArray(path, member) for member in members]
        self.notes = [f"Left out the single value {quoted(a.key)}." for a in arrays if not a.shape]
        headers = [a for a in arrays if a.key in _HEADER_KEYS and a.dtype.kind in "SU" and a.shape]
        self._arrays = arrays = [a for a in arrays if a.shape and a not in headers]
        if len({a.shape[0] for a in arrays}) != 1 or not all(a.is_table for a in arrays):
            shapes = (f"{quoted(a.key)} {a.shape}" if a.key else str(a.shape) for a in arrays)
            raise JaxgtError(
                f"{path} holds {', '.join(shapes) or 'no array'}; save arrays of one or two axes, "
                "with a row for each step"
            )
        check_width(self.source, sum(a.width for a in arrays))
        wide = [a for a in arrays if len(a.shape) == 2]
        names = {a.key: a.names(alone=len(wide) == 1) for a in arrays}
        if headers and len(wide) == 1 and headers[0].shape == wide[0].shape[1:]:
            names[wide[0].key] = list(next(headers[0].readers(wide[0].width)[0])[0])
        self.names = list(itertools.chain(*names.values()))

    def blocks(self) -> Iterator[Block]:
        size, rows = block_rows(len(self.names)), range(self._arrays[0].shape[0])
        readers = [reader for array in self._arrays for reader in array.readers(size)]
        for start, *parts in zip(rows[::size], *readers, strict=True):
            yield Block(list(itertools.chain(*parts)), rows[start : start + size])

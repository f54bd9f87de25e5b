"""Logs that are arrays already: in memory, or in .npy and .npz files, read a block at a time."""

import contextlib
import itertools
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import times
from jaxgt.forecasting.logs.files import open_bytes
from jaxgt.forecasting.logs.table import Block, Cells, Table, check_width, rows_in_a_block, shown

Opener = Callable[[contextlib.ExitStack], IO[bytes]]
_NAME_LISTS = ("columns", "names", "header")


def _cells(values: Any) -> Cells:
    column = pd.Series(values)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return ["" if pd.isna(time) else str(time) for time in column]
    if column.dtype.kind in "biuf":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind in "Mm":
        return column.to_numpy() if column.dtype.kind == "M" else _cells(column.dt.total_seconds())
    text = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in column)
    return ["" if pd.isna(cell) is True else str(cell) for cell in text]


def _native(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _plain(data: Any) -> Any:
    """pandas knows masks, indexes and lists of dicts, but not other libraries' arrays."""
    return (
        data if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list) else np.asarray(data)
    )


def in_memory(data: Any) -> Table:
    """Of a DataFrame, a Series, a dict of columns or an array."""
    try:
        is_mapping = isinstance(data, Mapping)
        frame = pd.DataFrame(
            {n: _plain(c) for n, c in data.items()} if is_mapping else _plain(data)
        )
    except (ValueError, TypeError) as error:
        raise JaxgtError(f"the log is no table ({error}); give each step a row") from None
    check_width("the log", frame.shape[1])
    names = [str(name) for name in frame.columns]
    columns: list[Any] = [frame.iloc[:, index] for index in range(len(names))]
    if len(frame) and (frame.index.dtype.kind in "Mm" or times.looks_like_one(str(frame.index[0]))):
        names, columns = (
            [str(frame.index.name or "time" * ("time" not in names)), *names],
            [frame.index.to_series(), *columns],
        )

    def blocks() -> Iterator[Block]:
        size = rows_in_a_block(len(names))
        for start in range(0, len(frame), size):
            cells = [_cells(column.iloc[start : start + size]) for column in columns]
            yield Block(cells, range(start, start + len(cells[0])))

    return Table("the log", names, blocks)


class _Stored(NamedTuple):
    """An array in a file."""

    key: str
    opener: Opener
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]
    offset: int

    @classmethod
    def at(cls, path: Path, key: str, opener: Opener) -> "_Stored":
        with contextlib.ExitStack() as stack:
            file, npy = opener(stack), np.lib.format
            try:
                first = npy.read_magic(file) == (1, 0)
                header = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
            except ValueError:
                raise JaxgtError(f"{path} is damaged, or holds no arrays; save it again") from None
            if header[2].hasobject:
                raise JaxgtError(f"{path} holds pickled objects; save arrays of numbers")
            return cls(key, opener, *header, file.tell())

    @property
    def width(self) -> int:
        return len(self.dtype.names or ()) or int(np.prod(self.shape[1:]))

    def names(self, alone: bool) -> list[str]:
        if self.dtype.names:
            return list(self.dtype.names)
        if len(self.shape) == 1:
            return [self.key or "0"]
        return [f"{index}" if alone else f"{self.key}_{index}" for index in range(self.width)]

    def read(self, size: int) -> Iterator[list[NDArray[Any]]]:
        length, item = self.shape[0], self.dtype.itemsize
        num_streams, across = (self.width, 1) if self.by_column else (1, np.prod(self.shape[1:]))
        with contextlib.ExitStack() as stack:
            streams = [self.opener(stack) for _ in range(num_streams)]
            for index, stream in enumerate(streams):
                stream.seek(self.offset + index * length * item)
            for start in range(0, length, size):
                count = min(size, length - start)
                chunks = [stream.read(count * int(across) * item) for stream in streams]
                if len(chunks[-1]) < count * across * item:
                    raise EOFError
                parts = [np.frombuffer(chunk, self.dtype).reshape(count, -1) for chunk in chunks]
                columns = [column for part in parts for column in part.T]
                fields = self.dtype.names
                yield [_native(c) for c in ([columns[0][f] for f in fields] if fields else columns)]


def read_arrays(path: Path, is_archive: bool) -> Table:
    def opener(member: str) -> Opener:
        def open_it(stack: contextlib.ExitStack) -> IO[bytes]:
            file = stack.enter_context(open_bytes(path))
            return stack.enter_context(zipfile.ZipFile(file).open(member)) if member else file

        return open_it

    members = [""]
    if is_archive:
        with open_bytes(path) as file:
            members = zipfile.ZipFile(file).namelist()
        if not members or not all(member.endswith(".npy") for member in members):
            raise JaxgtError(f"{path} is a spreadsheet or a zip archive; pass its table as CSV")
        check_width(str(path), len(members))
    stored = [_Stored.at(path, member.removesuffix(".npy"), opener(member)) for member in members]
    labels = [s for s in stored if s.key in _NAME_LISTS and s.dtype.kind in "SU" and s.shape]
    notes = [f"Left out the single value {shown(s.key)}." for s in stored if not s.shape]
    stored = [s for s in stored if s.shape and s not in labels]
    if len({s.shape[0] for s in stored}) != 1 or any(_is_deep(s) for s in stored):
        shapes = ", ".join(f"{shown(s.key)} {s.shape}" if s.key else str(s.shape) for s in stored)
        raise JaxgtError(
            f"{path} holds {shapes or 'no array'}; save arrays of one or two axes, with a row for "
            "each step"
        )
    check_width(str(path), sum(s.width for s in stored))
    wide = [s for s in stored if len(s.shape) == 2]
    own = {s.key: s.names(alone=len(wide) == 1) for s in stored}
    if labels and len(wide) == 1 and labels[0].shape == wide[0].shape[1:]:
        own[wide[0].key] = list(_cells(next(labels[0].read(wide[0].width))[0]))
    names = list(itertools.chain(*own.values()))

    def blocks() -> Iterator[Block]:
        size = rows_in_a_block(len(names))
        for index, parts in enumerate(zip(*(s.read(size) for s in stored), strict=True)):
            cells = [_cells(column) for column in itertools.chain(*parts)]
            yield Block(cells, range(index * size, index * size + len(cells[0])))

    return Table(str(path), names, blocks, notes=notes)


def _is_deep(stored: _Stored) -> bool:
    if stored.dtype.names:
        return len(stored.shape) > 1 or any(stored.dtype[n].shape for n in stored.dtype.names)
    return len(stored.shape) > 2 or not stored.width

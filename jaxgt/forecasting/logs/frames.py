"""Logs whose cells have types: tables in memory, Parquet, JSON Lines and NumPy's files."""

import io
import json
import shutil
import tempfile
import tokenize
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import times
from jaxgt.forecasting.logs.files import open_bytes
from jaxgt.forecasting.logs.table import (
    TEXT,
    Block,
    Cells,
    Table,
    block_rows,
    check_width,
    quoted,
)

Frames = Iterator[pd.DataFrame]
_HEADER_KEYS = ("columns", "names", "header")


def _cells(column: Cells) -> Cells:
    """Returns a column as numbers if it has a numeric type, or else as stripped text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "biuf":  # whole numbers stay whole, for times in nanoseconds
        return column if column.dtype == np.int64 else column.astype(np.float64)
    if column.dtype == object:
        column = column.map(lambda x: x.decode(errors="replace") if isinstance(x, bytes) else x)
    return column.astype(TEXT).fillna("").str.strip()


class FrameTable(Table):
    """DataFrames that follow one another. An index of times, or of several levels, is columns."""

    def __init__(self, source: str, frames: Callable[[list[str]], Frames]) -> None:
        self.source, self.notes, self.warnings, self._frames = source, [], [], frames
        first = next(frames([]), pd.DataFrame())
        check_width(source, first.shape[1])
        self.names, index, self._levels = list(map(str, first.columns)), first.index, 0
        if len(index) and (
            index.nlevels > 1 or index.dtype.kind in "Mm" or times.is_time(str(index[0]))
        ):
            blank = "" if "time" in self.names or index.nlevels > 1 else "time"
            self.names[:0], self._levels = (
                [str(name or blank) for name in index.names],
                index.nlevels,
            )

    def blocks(self) -> Iterator[Block]:
        done = 0
        for frame in self._frames(self.notes):
            levels = (frame.index.get_level_values(n).to_series() for n in range(self._levels))
            columns = (_cells(c).array for c in (*levels, *(own for _, own in frame.items())))
            yield pd.DataFrame(dict(enumerate(columns)), range(done, done := done + len(frame)))


def _for_pandas(data: Any) -> Any:
    """Converts other libraries' arrays, but keeps the names, masks and indexes that they have."""
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list):
        return data
    return data.to_pandas() if hasattr(data, "to_pandas") else np.asarray(data)


def in_memory(data: Any) -> Frames:
    try:
        if isinstance(data, Mapping):
            data = pd.DataFrame({name: _for_pandas(column) for name, column in data.items()})
        frame = pd.DataFrame(_for_pandas(data))
    except (ValueError, TypeError) as error:
        raise JaxgtError(f"the log is no table ({error}); give each step a row") from None
    size = block_rows(frame.shape[1])
    return (frame.iloc[start : start + size] for start in range(0, len(frame), size))


def parquet(path: Path, member: str) -> Frames:
    with open_bytes(path, member) as stream:
        try:
            file = pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
            check_width(str(path), width := len(file.schema_arrow))
            yield from (batch.to_pandas() for batch in file.iter_batches(block_rows(width)))
        except pa.ArrowException:
            raise JaxgtError(
                f"{path} is a truncated or damaged Parquet file; copy it again"
            ) from None


def json_lines(source: str, chunks: Iterable[str], notes: list[str]) -> Frames:
    """Yields a frame for each chunk of JSON Lines.

    The columns are the keys of the first chunk's records. Nested keys are joined by dots.
    """
    names, number = None, 0
    for chunk in chunks:
        records = []
        for line in io.StringIO(chunk):
            number += 1
            try:
                records += [dict(json.loads(line).items())] if line.strip() else []
            except (ValueError, AttributeError, RecursionError):
                if line.endswith("\n") or number == 1:
                    problem = "it is no whole JSON object; pass JSON Lines, with one on each line"
                    raise JaxgtError(f"{source}, line {number}: {problem}") from None
                notes += [f"Skipped line {number}, which is cut short."]
        check_width(source, len(set().union(*records)))
        try:
            frame = pd.json_normalize(records)
        except UnicodeError:
            raise JaxgtError(
                f"{source} has half a character before line {number}; mend it"
            ) from None
        names = frame.columns if names is None else names
        notes += [
            f"Left out {quoted(n)}, which starts late." for n in frame.columns.difference(names)
        ]
        yield frame.reindex(columns=names)


def arrays(path: Path, members: list[str], notes: list[str]) -> Frames:
    """Yields frames of a .npy file, or of a .npz file's arrays side by side.

    The arrays are unpacked to a temporary folder and mapped, so they need not fit in memory.
    """
    check_width(str(path), len(members))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copies = {m.removesuffix(".npy"): Path(folder, str(n)) for n, m in enumerate(members)}
        for member, copy in zip(members, copies.values(), strict=True):
            with open_bytes(path, member) as packed, copy.open("wb") as file:
                shutil.copyfileobj(packed, file)

        def mapped(key: str) -> Any:
            try:
                return np.lib.format.open_memmap(copies[key], "r")
            except (ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError):
                problem = "is cut, damaged or holds pickled objects; save arrays of numbers"
                raise JaxgtError(f"{path} {problem}") from None

        shapes = {key: mapped(key).shape for key in copies}
        notes += [f"Left out the single value {quoted(key)}." for key in shapes if not shapes[key]]
        header = next(
            (k for k in _HEADER_KEYS if shapes.get(k) and mapped(k).dtype.kind in "SU"), None
        )
        shapes = {key: shape for key, shape in shapes.items() if shape and key != header}
        if len({s[0] for s in shapes.values()}) != 1 or any(len(s) > 2 for s in shapes.values()):
            held = ", ".join(f"{quoted(key)} {s}" if key else str(s) for key, s in shapes.items())
            remedy = "save arrays of one or two axes, with a row for each step"
            raise JaxgtError(f"{path} holds {held or 'no array'}; {remedy}")
        check_width(str(path), width := sum(s[-1] if s[1:] else 1 for s in shapes.values()))
        alone = sum(len(shape) == 2 for shape in shapes.values()) == 1

        def part(key: str, rows: slice) -> pd.DataFrame:
            values = mapped(key)[rows]
            frame = pd.DataFrame(np.array(values, values.dtype.newbyteorder("=")))
            if values.ndim == 1:
                return frame if values.dtype.names else frame.set_axis([key or "0"], axis=1)
            if alone and header and mapped(header).shape == values.shape[1:]:
                return frame.set_axis(mapped(header).astype(str), axis=1)
            return frame if alone else frame.add_prefix(f"{key}_")

        for start in range(0, next(iter(shapes.values()))[0], size := block_rows(width)):
            frame = pd.concat([part(key, slice(start, start + size)) for key in shapes], axis=1)
            yield frame

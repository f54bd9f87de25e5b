"""A log that has been checked from end to end, so that learning cannot fail halfway."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError, check_names
from jaxgt.forecasting.logs import numbers
from jaxgt.forecasting.logs.arrays import FrameTable, NpyTable
from jaxgt.forecasting.logs.files import open_bytes
from jaxgt.forecasting.logs.table import Block, Table, quoted
from jaxgt.forecasting.logs.text import TextTable
from jaxgt.forecasting.logs.time_index import TimeIndex, find_time
from jaxgt.study.progress import row_bar

_MAX_TARGETS = 32
_MAX_SPREAD = 1e15  # from a column's first value; the agent's float32 sums hold no more
_UNNAMED = re.compile(r"(Unnamed: \d+|\.\.\.\d+)?")  # as pandas and readr fill in a blank
Names = str | int | Iterable[str | int]


class ReadOptions(NamedTuple):
    """What the user may say about a log. `jaxgt.predict` describes each option."""

    time: Names = ()
    ignore: Names = ()
    missing: str | float | Iterable[str | float] = ()
    delimiter: str | None = None
    decimal: str | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ReadOptions":
        check_names(options, cls._fields, "option")
        own = cls(**{name: value for name, value in options.items() if value is not None})
        if own.decimal not in (None, ".", ","):
            raise JaxgtError(f"decimal is {own.decimal!r}; pass '.' or ','")
        if own.delimiter is not None and (len(own.delimiter) != 1 or own.delimiter in '"\r\n'):
            raise JaxgtError(f"delimiter is {own.delimiter!r}; pass one character, such as ';'")
        return own


def as_list(given: Any) -> list[str]:
    several = np.iterable(given) and not isinstance(given, str)
    return list(map(str, given if several else [given]))


@dataclasses.dataclass
class _Column:
    index: int
    required: bool
    decimal: str | None
    origin: float = np.nan
    missing: int = 0


def _open(data: Any, targets: list[str], delimiter: str | None, sentinels: set[str]) -> Table:
    if not isinstance(data, str | os.PathLike):
        return FrameTable(data)
    with open_bytes(Path(data)) as file:
        start = file.read(6)
    if start.startswith((b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")):
        return NpyTable(Path(data), is_archive=start.startswith(b"PK"))
    return TextTable(Path(data), targets, delimiter, sentinels)


class Log:
    """Reads the data once to check them, and again in `blocks`. It never holds them all.

    Args:
        inputs, spacing, decimal: those of the log that this one continues, if there is one.
    """

    def __init__(
        self,
        data: Any,
        target: Names,
        options: ReadOptions,
        progress: bool = False,
        inputs: Sequence[str] | None = None,
        spacing: Sequence[float] = (np.nan, np.nan),
        decimal: str | None = None,
    ) -> None:
        target = as_list(target)
        self._sentinels = {word.strip().lower() for word in as_list(options.missing)}
        self._table = table = _open(data, target, options.delimiter, self._sentinels)
        self.decimal, self.rows, self._earlier_decimal = options.decimal, 0, decimal
        self.left_out: dict[str, str] = {}
        targets = list(dict.fromkeys(table.find(name, "target") for name in target))
        if not 1 <= len(targets) <= _MAX_TARGETS:
            raise JaxgtError(f"got {len(targets)} targets; name from 1 to {_MAX_TARGETS} columns")
        with row_bar("Checking", None, progress) as bar:
            for block in table.blocks():
                if not self.rows:
                    timed = self._choose_columns(block, targets, options, inputs)
                    self._time = time = TimeIndex(table, timed, block, spacing) if timed else None
                if time:
                    time.check(block)
                self._choose_decimals(block)
                self._check_values(block)
                self.rows += len(block.positions)
                bar.update(len(block.positions))
        if not self.rows:
            raise JaxgtError(f"{table.source} has no rows; pass a table with a row for each step")
        self._check_columns(may_be_empty=inputs is not None)
        self.inputs = [table.names[column.index] for column in self._columns]
        self.targets = [table.names[index] for index in targets]
        self.missing = {table.names[c.index]: c.missing for c in self._columns if c.missing}
        self.warnings = time.finish() if time else []
        self.time_name = time.name if time else None
        self.spacing = time.spacing if time else (np.nan, np.nan)
        self.notes = list(table.notes)  # a copy, since the second reading notes the same again

    def _choose_columns(
        self, block: Block, targets: list[int], options: ReadOptions, inputs: Sequence[str] | None
    ) -> list[int]:
        """Chooses the columns that may be inputs, and returns those that hold the time."""
        table, everything = self._table, range(len(self._table.names))
        ignored = [table.find(name, "such") for name in as_list(options.ignore)]
        named = [table.find(name, "time") for name in as_list(options.time)]
        required = targets if inputs is None else [table.find(name, "input") for name in inputs]
        for index in set(required) & {*ignored, *named}:
            raise JaxgtError(f"{table.label(index)} is needed as an input; do not set it aside")
        free = [index for index in everything if index not in (*required, *ignored)]
        timed = find_time(table, block, named or free, bool(named))
        order = everything if inputs is None else [*required, *free, *ignored]
        order = [index for index in order if index not in timed]
        self._columns = [_Column(index, index in required, options.decimal) for index in order]
        for index in [index for index in order if index not in required]:
            if index in (*ignored, *named):
                self._leave_out(index, "as asked")
            elif _UNNAMED.fullmatch(table.names[index]):
                self._leave_out(index, "no name")
            elif inputs is not None:
                self._leave_out(index, "not an input of the saved agent")
        return timed

    def _leave_out(self, index: int, reason: str) -> None:
        self._columns = [column for column in self._columns if column.index != index]
        self.left_out[self._table.names[index] or self._table.label(index)] = reason

    def _choose_decimals(self, block: Block) -> None:
        """Gives each column the decimal mark that its cells show, or else that of the others."""
        undecided = [(c, block.columns[c.index]) for c in self._columns if c.decimal is None]
        texts = [(c, cells) for c, cells in undecided if not isinstance(cells, np.ndarray)]
        for column, cells in texts:
            column.decimal = numbers.find_decimal(cells)
            self.decimal = self.decimal or column.decimal
        table, known = self._table, self.decimal or self._earlier_decimal
        for column, cells in texts:
            if column.decimal is None and (at := numbers.first_with_mark(cells)) is not None:
                mark, cell = "," if "," in cells[at] else ".", quoted(cells[at])
                if not known and mark != ("," if table.delimiter == ";" else "."):
                    problem = "may have decimals or thousands; pass --decimal . or --decimal ,"
                    raise table.error(block.positions[at], column.index, f"{cell} {problem}")
                column.decimal = known or mark
                if "," in (mark, column.decimal):
                    table.notes.append(
                        f"In {table.label(column.index)}, {cell} is read as "
                        f"{numbers.parse(cells[at], column.decimal):g}; --decimal changes that."
                    )

    def _check_values(self, block: Block) -> None:
        for column in self._columns:
            values, bad = self._parse(column, block)
            known = np.flatnonzero(~np.isnan(values))
            if np.isnan(column.origin) and len(bad) > len(known) and not column.required:
                self._leave_out(column.index, "text")
                continue
            column.missing += len(values) - len(known)
            if np.isnan(column.origin) and len(known):
                column.origin = float(values[known[0]])
            if len(bad):
                raise self._error(block, column, bad[0], "is not a number")
            if len(far := np.flatnonzero(np.abs(values - column.origin) > _MAX_SPREAD)):
                at = far[0] if abs(values[far[0]]) > abs(column.origin) else known[0]
                raise self._error(block, column, at, "is over 10¹⁵ from the column's other values")

    def _error(self, block: Block, column: _Column, at: int, problem: str) -> JaxgtError:
        cell = quoted(str(block.columns[column.index][at]).strip())
        remedy = "if it stands for a missing value, pass it as --missing"
        remedy += "" if column.required else ", or else --ignore the column"
        return self._table.error(block.positions[at], column.index, f"{cell} {problem}; {remedy}")

    def _check_columns(self, may_be_empty: bool) -> None:
        """Leaves out the empty columns, and refuses two inputs with one name."""
        table, first = self._table, dict[str, int]()
        for column in [c for c in self._columns if c.missing == self.rows and not may_be_empty]:
            if column.required:
                name = table.label(column.index)
                raise JaxgtError(f"{table.source}, {name}: it has no value; choose another target")
            self._leave_out(column.index, "empty")
        for column in self._columns:
            if (twin := first.setdefault(table.names[column.index], column.index)) != column.index:
                both = f"{table.label(twin)} and {table.label(column.index)}"
                raise JaxgtError(f"{table.source}: {both} have one name; rename one")

    def _parse(self, column: _Column, block: Block) -> tuple[numbers.Floats, NDArray[np.intp]]:
        cells = block.columns[column.index]
        if not isinstance(cells, np.ndarray):
            values, bad = numbers.parse_all(cells, column.decimal or ".", self._sentinels)
        elif cells.dtype.kind == "M":
            values, bad = np.full(len(cells), np.nan), np.arange(len(cells))
        else:
            values, bad = cells, np.zeros(0, np.intp)
        return numbers.mask(values, self._sentinels), bad

    def blocks(self, first_row: int = 0) -> Iterator[tuple[numbers.Floats, Sequence[str]]]:
        """Yields values [rows, inputs] and their times, without any rows added since the check."""
        done = 0
        for block in self._table.blocks():
            count = min(len(block.positions), self.rows - done)
            values = np.stack([self._parse(c, block)[0][:count] for c in self._columns], axis=1)
            rows = range(first_row + done, first_row + done + count)
            yield values, self._time.text(block)[:count] if self._time else list(map(str, rows))
            if (done := done + count) == self.rows:
                return
        raise JaxgtError(f"{self._table.source} shrank while it was read; run on a copy")

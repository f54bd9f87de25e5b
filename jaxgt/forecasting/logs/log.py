"""A log that has been checked from end to end, so that learning cannot fail halfway."""

import dataclasses
import difflib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError, check_names
from jaxgt.forecasting.logs import arrays, numbers
from jaxgt.forecasting.logs.files import open_bytes
from jaxgt.forecasting.logs.table import Block, Table, folded, shown
from jaxgt.forecasting.logs.text import read_text
from jaxgt.forecasting.logs.timeline import Pace, Timeline
from jaxgt.study.progress import row_bar

MOST_TARGETS = 32
_LARGEST = 1e15  # from a column's first value; the agent's float32 sums hold no more
_UNNAMED = re.compile(r"(Unnamed: \d+|\.\.\.\d+)?")  # as pandas and readr fill in a blank
Names = str | int | Iterable[str | int]


@dataclasses.dataclass(frozen=True)
class Reading:
    """What the user may say of a log; `jaxgt.predict` describes each."""

    time: Names = ()
    ignore: Names = ()
    missing: str | float | Iterable[str | float] = ()
    delimiter: str | None = None
    decimal: str | None = None

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Reading":
        check_names(options, [field.name for field in dataclasses.fields(cls)], "option")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise JaxgtError(f"decimal is {self.decimal!r}; pass '.' or ','")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise JaxgtError(f"delimiter is {self.delimiter!r}; pass one character, such as ';'")


def listed(given: Any) -> list[str]:
    return [
        str(each)
        for each in (given if np.iterable(given) and not isinstance(given, str) else [given])
    ]


class Stretch(NamedTuple):
    values: NDArray[np.float64]  # [rows, columns], NaN where missing
    times: Sequence[str]


@dataclasses.dataclass
class _Column:
    index: int
    required: bool
    mark: str | None
    origin: float = np.nan
    missing: int = 0


def _open(data: Any, targets: list[str], delimiter: str | None, sentinels: frozenset[str]) -> Table:
    if not isinstance(data, str | os.PathLike):
        return arrays.in_memory(data)
    with open_bytes(Path(data)) as file:
        start = file.read(6)
    if start.startswith((b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")):
        return arrays.read_arrays(Path(data), is_archive=start.startswith(b"PK"))
    return read_text(Path(data), targets, delimiter, sentinels)


class Log:
    """Making one reads the data once, and `stretches` reads them again. Neither keeps them.

    Args:
        inputs, pace, mark: of an earlier log that this one follows, if it does.
    """

    def __init__(
        self,
        data: Any,
        target: Names,
        reading: Reading,
        progress: bool = False,
        inputs: Sequence[str] | None = None,
        pace: Pace | None = None,
        mark: str | None = None,
    ) -> None:
        target, self._sentinels = listed(target), numbers.Sentinels.of(listed(reading.missing))
        self._table = table = _open(data, target, reading.delimiter, self._sentinels.words)
        self.mark, self.rows, self._earlier_mark = reading.decimal, 0, mark
        self.left_out: dict[str, str] = {}
        targets = list(dict.fromkeys(self._find(target, "target")))
        if not 1 <= len(targets) <= MOST_TARGETS:
            raise JaxgtError(f"got {len(targets)} targets; name from 1 to {MOST_TARGETS} columns")
        with row_bar("Checking", None, progress) as bar:
            for block in table.blocks():
                if not self.rows:
                    self._choose(block, targets, reading, inputs, pace or Pace())
                self._check(block)
                self.rows += len(block.places)
                bar.update(len(block.places))
        if not self.rows:
            raise JaxgtError(f"{table.source} has no rows; pass a table with a row for each step")
        for column in [c for c in self._columns if c.missing == self.rows and inputs is None]:
            if column.required:
                name = table.column(column.index)
                raise JaxgtError(f"{table.source}, {name}: it has no value; choose another target")
            self._leave_out(column.index, "empty")
        self.inputs = [table.names[column.index] for column in self._columns]
        self.targets = [table.names[index] for index in targets]
        self._check_names()
        self.missing = {n: c.missing for n, c in zip(self.inputs, self._columns, strict=True)}
        self.time_name = self._timeline.name if self._timeline else "row"
        self.notes = table.notes + (self._timeline.notes() if self._timeline else [])
        self.warnings = self._timeline.warnings() if self._timeline else []
        self.pace = self._timeline.pace if self._timeline else Pace()
        self.has_time = self._timeline is not None

    def _find(self, wanted: Names, role: str) -> list[int]:
        table, found = self._table, []
        for name in listed(wanted):
            same = [i for i, own in enumerate(table.names) if own == name]
            same = same or [i for i, own in enumerate(table.names) if folded(own) == folded(name)]
            if len(same) > 1:
                both = " and ".join(map(table.column, same[:2]))
                raise JaxgtError(f"{table.source}: {both} both match {shown(name)}; rename one")
            if not same or not name:
                close = difflib.get_close_matches(name, table.names, n=1)
                known = ", ".join(map(shown, [own for own in table.names if own][:20]))
                remedy = f"did you mean {shown(close[0])}?" if close else f"it has {known}"
                raise JaxgtError(f"{table.source} has no {role} column {shown(name)}; {remedy}")
            found += same
        return found

    def _check_names(self) -> None:
        seen: dict[str, int] = {}
        for name, column in zip(self.inputs, self._columns, strict=True):
            if seen.setdefault(name, column.index) != column.index:
                both = " and ".join(map(self._table.column, (seen[name], column.index)))
                raise JaxgtError(f"{self._table.source}: {both} have one name; rename one")

    def _choose(
        self,
        block: Block,
        targets: list[int],
        reading: Reading,
        inputs: Sequence[str] | None,
        pace: Pace,
    ) -> None:
        table, everything = self._table, range(len(self._table.names))
        ignored, named = self._find(reading.ignore, "such"), self._find(reading.time, "time")
        required = targets if inputs is None else self._find(inputs, "input")
        for index in set(required) & {*ignored, *named}:
            raise JaxgtError(f"{table.column(index)} is needed as an input; do not set it aside")
        free = [index for index in everything if index not in (*required, *ignored)]
        self._timeline = Timeline.find(table, block, named or free, bool(named), pace)
        timed = self._timeline.columns if self._timeline else []
        self._columns: list[_Column] = []
        for index in everything if inputs is None else [*required, *free, *ignored]:
            if index in timed:
                continue
            self._columns.append(_Column(index, index in required, reading.decimal))
            if index in (*ignored, *named):
                self._leave_out(index, "as asked")
            elif index not in required and _UNNAMED.fullmatch(table.names[index]):
                self._leave_out(index, "no name")
            elif index not in required and inputs is not None:
                self._leave_out(index, "not an input of the saved agent")

    def _leave_out(self, index: int, reason: str) -> None:
        self._columns = [column for column in self._columns if column.index != index]
        self.left_out[self._table.names[index] or self._table.column(index)] = reason

    def _check(self, block: Block) -> None:
        if self._timeline:
            self._timeline.check(block)
        self._settle_marks(block)
        for column in self._columns:
            values, bad = self._values(column, block)
            known = np.flatnonzero(~np.isnan(values))
            if np.isnan(column.origin) and len(bad) > len(known) and not column.required:
                self._leave_out(column.index, "text")
                continue
            column.missing += len(values) - len(known)
            if np.isnan(column.origin) and len(known):
                column.origin = float(values[known[0]])
            if len(bad):
                raise self._refuse(block, column, bad[0], "is not a number")
            if len(far := np.flatnonzero(np.abs(values - column.origin) > _LARGEST)):
                at = far[0] if abs(values[far[0]]) > abs(column.origin) else known[0]
                raise self._refuse(block, column, at, "is over 10¹⁵ from the column's other values")

    def _refuse(self, block: Block, column: _Column, at: int, problem: str) -> JaxgtError:
        cell = shown(str(block.columns[column.index][at]).strip())
        remedy = "if it stands for a missing value, pass it as --missing"
        remedy += "" if column.required else ", or else --ignore the column"
        return self._table.refuse(block.places[at], column.index, f"{cell} {problem}; {remedy}")

    def _settle_marks(self, block: Block) -> None:
        """A column's own cells say which mark is its decimal one, or else its neighbours' do."""
        open_ = [(c, block.columns[c.index]) for c in self._columns if c.mark is None]
        texts = [(column, cells) for column, cells in open_ if not isinstance(cells, np.ndarray)]
        for column, cells in texts:
            column.mark = numbers.shown_mark(cells)
            self.mark = self.mark or column.mark
        for column, cells in texts:
            if column.mark is None and (at := numbers.first_with_mark(cells)) is not None:
                mark, delimiter = "," if "," in cells[at] else ".", self._table.delimiter
                known = self.mark or self._earlier_mark
                if not known and mark != ("," if delimiter == ";" else "."):
                    problem = (
                        f"{shown(cells[at])} may have decimals or thousands; pass --decimal . or "
                        "--decimal ,"
                    )
                    raise self._table.refuse(block.places[at], column.index, problem)
                column.mark = known or mark
                if "," in (mark, column.mark):
                    self._table.notes.append(
                        f"In {self._table.column(column.index)}, {shown(cells[at])} is read as "
                        f"{numbers.parse(cells[at], column.mark):g}; --decimal changes that."
                    )

    def _values(self, column: _Column, block: Block) -> tuple[NDArray[np.float64], NDArray[Any]]:
        cells = block.columns[column.index]
        if not isinstance(cells, np.ndarray):
            values, bad = numbers.parse_all(cells, column.mark or ".", self._sentinels.words)
        elif cells.dtype.kind == "M":
            values, bad = np.full(len(cells), np.nan), np.arange(len(cells))
        else:
            values, bad = cells, np.zeros(0, np.intp)
        return self._sentinels.blank_out(values), bad

    def stretches(self, first_row: int = 0) -> Iterator[Stretch]:
        """Rows that were added to the file since it was checked are left for another day."""
        done = 0
        for block in self._table.blocks():
            count = min(len(block.places), self.rows - done)
            values = np.stack([self._values(c, block)[0][:count] for c in self._columns], axis=1)
            rows = range(first_row + done, first_row + done + count)
            times = self._timeline.text(block)[:count] if self._timeline else list(map(str, rows))
            yield Stretch(values, times)
            if (done := done + count) == self.rows:
                return
        raise JaxgtError(f"{self._table.source} shrank while it was read; run on a copy")

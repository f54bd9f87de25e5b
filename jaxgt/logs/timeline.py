"""A log's time: which columns hold it, how to read them, and whether it runs evenly."""

import dataclasses
import datetime
import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxgt.logs import numbers, times
from jaxgt.logs.table import Block, Cells, Table, folded, shown

_COUNTER = re.compile(
    r"(t|date|datetime|step|index|row|epoch|(unix.?|elapsed.?)?time(.?stamp|.?step)?|elapsed|seconds)"
    r"([ _](s|ms|us|ns|sec|min|h|utc)| ?[(\[].*[)\]])?"
)
_GAP = 1.5  # times the usual step


def _first(cells: Cells) -> str:
    """The first cell that is not missing, as text."""
    if isinstance(cells, np.ndarray):
        return next((str(c).removesuffix(".0") for c in cells[:1000] if not pd.isna(c)), "")
    return next((cell.strip() for cell in cells if not numbers.is_missing(cell)), "")


@dataclasses.dataclass
class Pace:
    """Counts of the steps that go backwards, stand still or jump, and where each first does."""

    last: float = math.nan
    usual: float = math.nan
    wraps: bool = False  # a clock without a date
    faults: dict[str, tuple[int, int]] = dataclasses.field(default_factory=dict)

    def take(self, seconds: NDArray[np.float64], places: Sequence[int]) -> None:
        known = np.flatnonzero(~np.isnan(seconds))
        steps = np.diff(seconds[known], prepend=self.last)
        if self.wraps:
            steps = np.where(steps < -times.DAY / 2, steps + times.DAY, steps)
        if math.isnan(self.usual) and (steps > 0).any():
            self.usual = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
        kinds = {"runs backwards": steps < 0, "stands still": steps == 0}
        for kind, found in (kinds | {"has a gap": steps > _GAP * self.usual}).items():
            if found.any():
                count, first = self.faults.get(kind, (0, places[known[found.argmax()]]))
                self.faults[kind] = count + int(found.sum()), first
        self.last = float(seconds[known[-1]]) if len(known) else self.last

    @property
    def num_faults(self) -> int:
        return sum(count for count, _ in self.faults.values())


class Timeline:
    """It follows each order of day, month and year that the dates allow, until one is left."""

    def __init__(self, table: Table, columns: list[int], block: Block, before: Pace) -> None:
        self.table, self.columns = table, columns
        self.name = " ".join(filter(None, (table.names[c] for c in columns))) or "time"
        first = _first(self._cells(block))
        self._is_date = times.looks_like_one(first) or times.is_compact(first)
        orders = list(times.ORDERS) if times.has_order(first) else ["ymd"]
        start = dataclasses.replace(before, wraps=times.is_clock(first))
        self._paces = {order: dataclasses.replace(start, faults={}) for order in orders}

    @classmethod
    def find(
        cls, table: Table, block: Block, free: Sequence[int], named: bool, before: Pace
    ) -> "Timeline | None":
        """Among the `free` columns, or in them if the user has `named` them."""
        firsts = {c: _first(block.columns[c]) for c in free}
        counters = [
            c
            for c in free
            if _COUNTER.fullmatch(folded(table.names[c])) and _rises(block.columns[c])
        ]
        dates = [c for c in free if times.looks_like_one(firsts[c])]
        days = sorted({*dates, *(c for c in counters if times.is_compact(firsts[c]))})
        pairs = [[a, b] for a in days for b in dates if times.is_split(firsts[a], firsts[b])]
        pairs = [p for p in pairs if p[0] != p[1]]
        pairs += [[a, a + 1] for a in days if times.is_split(firsts[a], firsts.get(a + 1, ""))]
        if pairs and dates[:1] and min(pairs[0]) > dates[0]:
            pairs = []
        found = [*pairs, *([c] for c in (*dates, *counters)), list(free[:1]) * named]
        return cls(table, found[0], block, before) if found[0] else None

    def _cells(self, block: Block) -> Cells:
        parts = [block.columns[column] for column in self.columns]
        if len(parts) == 1:
            return parts[0]
        dates, clocks = map(_as_text, parts)
        return [f"{d} {times.with_colons(c)}".strip() for d, c in zip(dates, clocks, strict=True)]

    def _read(self, block: Block, order: str) -> tuple[NDArray[np.float64], Sequence[str], int]:
        """Seconds, text to write, and the position of the first cell that is no time, or −1."""
        cells = self._cells(block)
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            return times.seconds_of(cells), _as_text(cells), -1
        text = _as_text(cells)
        if self._is_date:
            seconds, written = times.parse_all(text, order)
        else:
            seconds = numbers.parse_all(text, numbers.shown_mark(text) or ".", frozenset())[0]
            written = _as_text(seconds)
        unread = (int(i) for i in np.flatnonzero(np.isnan(seconds)))
        return seconds, written, next((i for i in unread if not numbers.is_missing(text[i])), -1)

    def check(self, block: Block) -> None:
        furthest = -1
        for order, pace in list(self._paces.items()):
            seconds, _, bad = self._read(block, order)
            furthest = max(furthest, bad)
            pace.take(seconds, block.places)
            if bad >= 0:
                del self._paces[order]
        if not self._paces:
            cell = shown(str(self._cells(block)[furthest]))
            problem = f"{cell} is not a time like those above it; mend or remove that row"
            raise self.table.refuse(block.places[furthest], self.columns[0], problem)

    @property
    def _likeliest(self) -> list[str]:
        fewest = min(pace.num_faults for pace in self._paces.values())
        orders = [order for order, pace in self._paces.items() if pace.num_faults == fewest]
        return [order for order in orders if order != "ymd"] or orders

    @property
    def _is_ambiguous(self) -> bool:
        readings = {(self._paces[o].last, self._paces[o].usual) for o in self._likeliest}
        return len({str(reading) for reading in readings}) > 1

    @property
    def pace(self) -> Pace:
        return self._paces[self._likeliest[0]]

    def text(self, block: Block) -> Sequence[str]:
        if self._is_ambiguous:
            return _as_text(self._cells(block))
        return self._read(block, self._likeliest[0])[1]

    def notes(self) -> list[str]:
        if len(self._paces) == 1 or self._is_ambiguous:
            return []
        return [f"Dates are read {times.ORDERS[self._likeliest[0]]}, as they then run most evenly."]

    def warnings(self) -> list[str]:
        usual = self.pace.usual
        step = "" if math.isnan(usual) else f"; its usual step is {self._duration(usual)}"
        found = [
            f"time {kind} {'once, at' if count == 1 else f'{count:,} times, first at'} "
            f"{self.table.unit} {first}{step}, and every row is taken as one step"
            for kind, (count, first) in self.pace.faults.items()
        ]
        if self._is_ambiguous:
            found.append("the dates could be day first or month first, so they are copied as is")
        return found

    def _duration(self, step: float) -> str:
        return str(datetime.timedelta(seconds=step)) if self._is_date else f"{step:g}"


def _rises(cells: Cells) -> bool:
    """Tells a time called "T" from a temperature."""
    text = _as_text(cells[:1000])
    values, bad = numbers.parse_all(text, numbers.shown_mark(text) or ".", frozenset())
    return not len(bad) and len(values) > 1 and float(np.mean(np.diff(values) > 0)) > 0.95


def _as_text(cells: Cells) -> Sequence[str]:
    if not isinstance(cells, np.ndarray):
        return [cell.strip() for cell in cells]
    if cells.dtype.kind == "M":
        return [str(text) for text in pd.Series(cells).astype(str).where(~np.isnat(cells), "")]
    return ["" if math.isnan(value) else repr(value).removesuffix(".0") for value in cells.tolist()]

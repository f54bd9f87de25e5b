"""A log's time: which columns hold it, how to read them, and whether it runs evenly."""

import dataclasses
import datetime
import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxgt.forecasting.logs import numbers, times
from jaxgt.forecasting.logs.table import Block, Cells, Table, folded, shown

_SAMPLE = 1000
_DIGITS = re.compile(r"\d{1,6}")
_GAP = 1.5  # times the usual step


def _typical(cells: Cells) -> str:
    """The middle one of the first cells that are not missing, as text."""
    known = [cell for cell in _as_text(cells[:_SAMPLE]) if not numbers.is_missing(cell)]
    return known[len(known) // 2] if known else ""


def _find(table: Table, block: Block, free: Sequence[int], named: bool) -> list[int]:
    """One column; or a date, a clock time and perhaps AM or PM. Names count before places."""
    cell = {c: _typical(block.columns[c]) for c in free}
    called = [c for c in free if named or times.is_name(table.names[c])]
    varies = [c for c in free if len(set(block.columns[c][:_SAMPLE])) > 1 or len(block.places) < 3]
    dates = [c for c in free if times.looks_like_one(cell[c])]
    counters = [c for c in called if _runs_on(block.columns[c], folded(table.names[c]) == "t")]
    found = [
        [day, clock, *([clock + 1] if cell.get(clock + 1, "").lower() in ("am", "pm") else [])]
        for day in free
        if (day in dates and day in (*called, *varies))
        or (day in called and times.is_compact(cell[day]))
        for clock in (c for c in free if c != day and (c in dates or c == day + 1 or named))
        if times.is_split(cell[day], cell[clock])
        or (
            clock in called and _DIGITS.fullmatch(cell[clock]) and times.is_split(cell[day], "0:00")
        )
    ]
    found += [[c] for c in (*dates, *counters, *free[:named]) if c in called or c in varies]
    return min(found, key=lambda own: (not set(own) & set(called), min(own), -len(own)), default=[])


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
        if len(unknown := np.flatnonzero(np.isnan(seconds))):
            count, first = self.faults.get("is missing", (0, places[unknown[0]]))
            self.faults["is missing"] = count + len(unknown), first
        self.last = float(seconds[known[-1]]) if len(known) else self.last

    @property
    def num_faults(self) -> int:
        return sum(count for count, _ in self.faults.values())


class Timeline:
    """It follows each order of day, month and year that the dates allow, until one is left."""

    def __init__(self, table: Table, columns: list[int], block: Block, before: Pace) -> None:
        self.table, self.columns = table, columns
        self.name = " ".join(filter(None, (table.names[c] for c in columns))) or "time"
        widest = max(map(len, _as_text(block.columns[columns[-1]])))
        self._digits = widest + widest % 2
        first = _typical(self._cells(block))
        self._is_date = times.looks_like_one(first) or times.is_compact(first)
        orders = list(times.ORDERS) if times.has_order(first) else ["ymd"]
        start = dataclasses.replace(before, wraps=times.is_clock(first))
        self._paces = {order: dataclasses.replace(start, faults={}) for order in orders}

    @classmethod
    def find(
        cls, table: Table, block: Block, free: Sequence[int], named: bool, before: Pace
    ) -> "Timeline | None":
        """Among the `free` columns, or in them if the user has `named` them."""
        found = _find(table, block, free, named)
        return cls(table, found, block, before) if found else None

    def _cells(self, block: Block) -> Cells:
        parts = [block.columns[column] for column in self.columns]
        if len(parts) == 1:
            return parts[0]
        rows = zip(*map(_as_text, parts), strict=True)
        return [" ".join([day, self._clock(clock), *half]).strip() for day, clock, *half in rows]

    def _clock(self, cell: str) -> str:
        """A whole number is hours, hhmm or hhmmss."""
        if not cell.isdecimal():
            return times.with_colons(cell)
        digits = cell.zfill(self._digits).ljust(6, "0")
        return f"{digits[:2]}:{digits[2:4]}:{digits[4:]}"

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
            pairs = zip(text, _as_text(seconds), strict=True)
            written = [own if own.isdecimal() else plain for own, plain in pairs]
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


def _runs_on(cells: Cells, strictly: bool) -> bool:
    """Tells a time from a measurement of one, and `strictly`, from a temperature called "T"."""
    text = _as_text(cells[:_SAMPLE])
    values, bad = numbers.parse_all(text, numbers.shown_mark(text) or ".", frozenset())
    steps = np.diff(values[~np.isnan(values)])
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    if len(bad) > len(steps) or not rises + falls:
        return False
    return rises > 0.95 * len(steps) if strictly else max(rises, falls) >= 0.8 * (rises + falls)


def _as_text(cells: Cells) -> Sequence[str]:
    if not isinstance(cells, np.ndarray):
        return [cell.strip() for cell in cells]
    if cells.dtype.kind == "M":
        return [str(text) for text in pd.Series(cells).astype(str).where(~np.isnat(cells), "")]
    return ["" if math.isnan(value) else repr(value).removesuffix(".0") for value in cells.tolist()]

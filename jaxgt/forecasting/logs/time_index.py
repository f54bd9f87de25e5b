"""A log's time: which columns hold it, how to parse them, and whether it runs evenly."""

import dataclasses
import datetime
import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxgt.forecasting.logs import numbers, times
from jaxgt.forecasting.logs.numbers import Floats
from jaxgt.forecasting.logs.table import Block, Cells, Table, casefold, quoted

_SAMPLE = 1000
_GAP = 1.5  # times the usual step


def find_time(table: Table, block: Block, free: Sequence[int], named: bool) -> list[int]:
    """Returns the time's columns: one, or a date, a clock time and perhaps AM or PM.

    They are among the `free` ones, which the user may have `named`. Names count before places.
    """
    cell = {c: _typical(block.columns[c]) for c in free}
    called = [c for c in free if named or times.is_name(table.names[c])]
    varies = [c for c in free if len(set(block.columns[c][:_SAMPLE])) > 1]
    likely = free if len(block.positions) < 3 else called + varies
    dates = [c for c in free if times.is_time(cell[c])]
    counters = [c for c in called if _is_monotonic(block.columns[c], casefold(table.names[c]))]

    def is_clock_of(day: int, clock: int) -> bool:
        is_digits = clock in called and re.fullmatch(r"\d{1,6}", cell[clock])
        is_near = clock != day and (clock in dates or clock == day + 1 or named)
        return is_near and times.is_split(cell[day], "0:00" if is_digits else cell[clock])

    found = [
        [day, clock, *([clock + 1] if cell.get(clock + 1, "").lower() in ("am", "pm") else [])]
        for day in free
        if (day in dates and day in likely) or (day in called and times.is_compact(cell[day]))
        for clock in free
        if is_clock_of(day, clock)
    ]
    found += [[c] for c in (*dates, *counters, *free[:named]) if c in likely]
    return min(found, key=lambda own: (not set(own) & set(called), min(own), -len(own)), default=[])


@dataclasses.dataclass
class _Spacing:
    """Counts the steps that go backwards, stand still or jump, and notes where each first does."""

    last: float
    usual: float
    wraps: bool  # a clock without a date
    faults: dict[str, tuple[int, int]] = dataclasses.field(default_factory=dict)

    def update(self, seconds: Floats, positions: Sequence[int]) -> None:
        known, steps = ~np.isnan(seconds), np.full(len(seconds), np.nan)
        steps[known] = np.diff(seconds[known], prepend=self.last)
        if self.wraps:
            steps[steps < -times.DAY / 2] += times.DAY
        if math.isnan(self.usual) and (steps > 0).any():
            self.usual = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
        kinds = {"runs backwards": steps < 0, "stands still": steps == 0}
        kinds |= {"has a gap": steps > _GAP * self.usual, "is missing": ~known}
        for kind, found in kinds.items():
            if found.any():
                count, first = self.faults.get(kind, (0, positions[found.argmax()]))
                self.faults[kind] = count + int(found.sum()), first
        self.last = float(seconds[known][-1]) if known.any() else self.last


class TimeIndex:
    """Parses the time in each order of day, month and year, until the dates rule that one out.

    Call `check` on each block, then `finish`. `spacing` is the last time and the usual step.
    """

    def __init__(
        self, table: Table, columns: list[int], block: Block, spacing: Sequence[float]
    ) -> None:
        self._table, self._columns = table, columns
        self.name = " ".join(filter(None, (table.names[c] for c in columns))) or "time"
        widest = max(map(len, _as_text(block.columns[columns[-1]])))
        self._digits = widest + widest % 2
        first, (last, usual) = _typical(self._cells(block)), spacing
        self._is_date = times.is_time(first) or times.is_compact(first)
        wraps = times.is_clock(first)
        self._orders = {o: _Spacing(last, usual, wraps) for o in times.possible_orders(first)}

    def _cells(self, block: Block) -> Cells:
        parts = [block.columns[column] for column in self._columns]
        if len(parts) == 1:
            return parts[0]
        rows = zip(*map(_as_text, parts), strict=True)
        return [" ".join([day, self._clock(clock), *half]).strip() for day, clock, *half in rows]

    def _clock(self, cell: str) -> str:
        """Returns a clock time with colons. A whole number is hours, hhmm or hhmmss."""
        if not cell.isdecimal():
            return times.with_colons(cell)
        digits = cell.zfill(self._digits).ljust(6, "0")
        return f"{digits[:2]}:{digits[2:4]}:{digits[4:]}"

    def _parse(self, cells: Cells, order: str) -> tuple[Floats, Sequence[str], int]:
        """Returns the seconds, the text to write, and the index of the first bad cell, or −1."""
        text = _as_text(cells)
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            return times.seconds_of(cells), text, -1
        if self._is_date:
            seconds, written = times.parse_all(text, order)
        else:
            seconds = numbers.parse_all(text)[0]
            pairs = zip(text, _as_text(seconds), strict=True)
            written = [own if own.isdecimal() else plain for own, plain in pairs]
        unread = (int(i) for i in np.flatnonzero(np.isnan(seconds)))
        return seconds, written, next((i for i in unread if not numbers.is_missing(text[i])), -1)

    def check(self, block: Block) -> None:
        cells, bad = self._cells(block), {}
        for order, spacing in self._orders.items():
            seconds, _, bad[order] = self._parse(cells, order)
            spacing.update(seconds, block.positions)
        self._orders = {order: self._orders[order] for order in bad if bad[order] < 0}
        if not self._orders:
            at = max(bad.values())
            problem = "is not a time like those above it; mend or remove that row"
            cell = quoted(str(cells[at]))
            raise self._table.error(block.positions[at], self._columns[0], f"{cell} {problem}")

    def finish(self) -> list[str]:
        """Chooses the order in which the dates run most evenly, and returns the warnings."""
        faults = {o: sum(n for n, _ in own.faults.values()) for o, own in self._orders.items()}
        best = [order for order in faults if faults[order] == min(faults.values())]
        best = [order for order in best if order != "ymd"] or best
        self._order, chosen = best[0], self._orders[best[0]]
        self.spacing = chosen.last, chosen.usual
        endings = {str((self._orders[order].last, self._orders[order].usual)) for order in best}
        self._is_ambiguous = len(endings) > 1
        step = ""
        if not math.isnan(usual := chosen.usual):
            length = datetime.timedelta(seconds=usual) if self._is_date else f"{usual:g}"
            step = f"; its usual step is {length}"
        warnings = [
            f"time {kind} {'once, at' if count == 1 else f'{count:,} times, first at'} "
            f"{self._table.unit} {first}{step}, and every row is taken as one step"
            for kind, (count, first) in chosen.faults.items()
        ]
        if self._is_ambiguous:
            warnings += ["the dates could be day first or month first, so they are copied as is"]
        elif len(self._orders) > 1:
            order = times.ORDERS[self._order]
            self._table.notes.append(f"Dates are read {order}, as they then run most evenly.")
        return warnings

    def text(self, block: Block) -> Sequence[str]:
        cells = self._cells(block)
        return _as_text(cells) if self._is_ambiguous else self._parse(cells, self._order)[1]


def _typical(cells: Cells) -> str:
    """Returns, as text, the middle one of the first cells that are not missing."""
    known = [cell for cell in _as_text(cells[:_SAMPLE]) if not numbers.is_missing(cell)]
    return known[len(known) // 2] if known else ""


def _is_monotonic(cells: Cells, name: str) -> bool:
    """Tells a running time from a duration, and more strictly, from a temperature called "T"."""
    values, bad = numbers.parse_all(_as_text(cells[:_SAMPLE]))
    steps = np.diff(values[~np.isnan(values)])
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    if len(bad) > len(steps) or not rises + falls:
        return False
    return rises > 0.95 * len(steps) if name == "t" else max(rises, falls) >= 0.8 * (rises + falls)


def _as_text(cells: Cells) -> Sequence[str]:
    if not isinstance(cells, np.ndarray):
        return [cell.strip() for cell in cells]
    if cells.dtype.kind == "M":
        return [str(text) for text in pd.Series(cells).astype(str).where(~np.isnat(cells), "")]
    return ["" if math.isnan(value) else repr(value).removesuffix(".0") for value in cells.tolist()]

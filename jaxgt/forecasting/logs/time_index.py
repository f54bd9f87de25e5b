"""A log's time: which columns hold it, how to read them, and whether each series runs evenly."""

import collections
import dataclasses
import datetime
import functools
import math
import operator
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import numbers, times
from jaxgt.forecasting.logs.numbers import Floats
from jaxgt.forecasting.logs.table import TEXT, Block, Cells, Table, as_text, casefold
from jaxgt.forecasting.regressors import DAY

_SAMPLE = 1000
_GAP = 1.5  # times the usual step
_PARTS = (
    "year|yr|yyyy|yy",
    "month|mon|mo|mm",
    "day|dy|dd",
    "hour|hr|hh",
    "minute|min|mm",
    "second|sec",
)
_UNIX_NAME = re.compile(r"time|date|stamp|epoch|unix|utc|(ed|[ _])at$")


def find_time(table: Table, block: Block, free: Sequence[int], named: bool) -> list[int]:
    """Returns the time's columns: one; a date, a clock and perhaps AM or PM; or year, month, ….

    They are among the `free` ones, which the user may have `named`. Names count before places.
    """
    sample, name = block[:_SAMPLE], {c: casefold(table.names[c]) for c in free}
    cell = {c: _typical(sample[c]) for c in free}
    called = [c for c in free if named or times.is_name(name[c])]
    called += [c for c in free if _UNIX_NAME.search(name[c]) and _unix_unit(cell[c])]
    likely = free if len(sample) < 3 else called + [c for c in free if sample[c].nunique() > 1]
    dates = [c for c in free if times.is_time(cell[c])]
    counters = [c for c in called if _is_monotonic(sample[c], name[c])]

    def is_clock_of(day: int, clock: int) -> bool:
        is_digits = clock in called and re.fullmatch(r"\d{1,6}", cell[clock])
        is_near = clock != day and (clock in dates or clock == day + 1 or named)
        return is_near and times.is_split(cell[day], "0:00" if is_digits else cell[clock])

    parts: list[int] = []
    for part in _PARTS:  # beside a "max", "min" is no minute
        matches = (c for c in free if re.fullmatch(part, name[c]) and cell[c].isdecimal())
        column = next((c for c in matches if c not in parts), None)
        if column is None or (name[column] == "min" and "max" in name.values()):
            break
        parts += [column]
    parts = parts or list(free[: len(_PARTS) * named])
    is_whole = len(parts) > 2 and all(cell[c].isdecimal() for c in parts)
    if is_whole and not dates and not any(_unix_unit(cell[c]) for c in counters):
        return parts
    found = [
        [day, clock, *([clock + 1] if cell.get(clock + 1, "").lower() in ("am", "pm") else [])]
        for day in free
        if (day in dates and day in likely) or day in called
        for clock in free
        if is_clock_of(day, clock)
    ]
    found += [[c] for c in (*dates, *counters, *free[:named]) if c in likely]
    return min(found, key=lambda own: (not set(own) & set(called), min(own), -len(own)), default=[])


@dataclasses.dataclass
class _Spacing:
    """Counts a series' steps that go backwards, stand still or jump, and where each first does."""

    last: float
    usual: float
    resumes: bool  # whether it continues an earlier log, whose last rows it may repeat
    rows: int = 0
    repeated: int = 0
    faults: dict[str, tuple[int, int]] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self._earlier, self._first = self.last, math.nan

    def update(self, seconds: Floats, is_same: Cells, wraps: bool) -> None:
        """Takes the next rows' times.

        Args:
            is_same: marks the rows whose values are those with which the earlier log ended.
            wraps: whether the time is a clock alone, which goes back at midnight.
        """
        known, steps = ~np.isnan(seconds), np.full(len(seconds), np.nan)
        steps[known] = np.diff(seconds[known], prepend=self.last)
        if wraps:
            steps[steps < -DAY / 2] += DAY
        if math.isnan(self.usual) and (steps > 0).any():
            self.usual = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
        kinds = {"runs backwards": steps < 0, "stands still": steps == 0}
        steps[known] /= np.diff(np.flatnonzero(known), prepend=-1)  # so a lost time is no gap too
        kinds |= {"has a gap": steps > _GAP * self.usual, "is missing or garbled": ~known}
        if known.any():
            self._first = seconds[known][0] if math.isnan(self._first) else self._first
            self.last = float(seconds[known][-1])
        # A count that starts again from 0 or 1, or a second that two files share, is no repeat.
        overlaps = self.usual < self._first <= self._earlier - (np.sum(steps == 0) > 1) * self.usual
        same, start = np.flatnonzero(is_same & (seconds == self._earlier)), 0
        if self.resumes and overlaps and not wraps and len(same):
            self.resumes, self.faults, start = False, {}, int(same[-1]) + 1
            self.repeated = self.rows + start
        for kind, found in kinds.items():
            if len(at := np.flatnonzero(found[start:])):
                count, first = self.faults.get(kind, (0, is_same.index[start + at[0]]))
                self.faults[kind] = count + len(at), first
        self.rows += len(seconds)


class TimeIndex:
    """Reads the time in each order of day, month and year. `finish` then takes the most even.

    Args:
        earlier: each series' last time and usual step, in the log that this one continues.
        may_be_unix: false if that log's time was not taken as dates.
    """

    def __init__(
        self,
        table: Table,
        columns: list[int],
        block: Block,
        earlier: Mapping[str, Sequence[float]],
        may_be_unix: bool,
    ) -> None:
        self._table, self._columns, self._earlier = table, columns, earlier
        self.name = " ".join(filter(None, (table.names[c] for c in columns))) or "time"
        self._digits = 2 * math.ceil(as_text(block[columns[-1]]).str.len().max() / 2)
        first = _typical(self.cells(block[:_SAMPLE]))
        self._wraps = times.is_clock(first)
        self._is_text = times.is_time(first, compact=len(first) != 10)  # else it is Unix time
        self._unit = 1 if self._is_text else may_be_unix * _unix_unit(first)
        self.dated, self._is_ambiguous = bool(self._unit), False
        has_open_order = (
            re.search(r"(?<!\d)\d\d?([-/.]) ?\d\d?\1 ?\d", first) and not first[:4].isdecimal()
        )
        self._spacings = {
            o: dict[str, _Spacing]() for o in (times.ORDERS if has_open_order else ["ymd"])
        }

    def cells(self, block: Block) -> Cells:
        """Returns the time's columns as one. A clock of digits alone is hours, hhmm or hhmmss."""
        day, *rest = (as_text(block[column]) for column in self._columns)
        if len(rest) > 1 and rest[1].str.isdecimal().any():
            day = day.mask(day.str.len() == 2, day.str.replace("^(?=[0-6])", "20", regex=True))
            day = day.str.pad(3, fillchar="9").str.pad(4, fillchar="1")  # 98 is 1998
            month, date, *clock = (part.str.zfill(2) for part in rest)
            day += "-" + month + "-" + date
            rest = [functools.reduce(operator.add, clock)] if clock else []
        if rest:
            day = day.str.removesuffix(times.MIDNIGHT)
            rest[0] = rest[0].mask(rest[0].str.isdecimal(), rest[0].str.zfill(self._digits))
        for part in rest:
            part = part.mask(part.str.isdecimal(), part.str.ljust(6, "0"))
            day += " " + part.str.replace(r"^(\d\d?)\.?(\d\d)\.?(\d\d)$", r"\1:\2:\3", regex=True)
        return day.str.strip()

    def read(self, block: Block) -> dict[str, pd.DataFrame]:
        """Returns what `times.parse_all` does, in each order that is still open."""
        cells = self.cells(block)
        if self._is_text:
            read = {order: times.parse_all(cells, order) for order in self._spacings}
            return {o: t.assign(text=cells) if self._is_ambiguous else t for o, t in read.items()}
        values = numbers.parse(cells, numbers.plain_mark(cells) or ".")
        is_kept = cells.str.isdecimal() | np.isnan(values)
        utc = values / (self._unit or 1)
        text = cells.where(is_kept, as_text(pd.Series(values, cells.index)))
        local = utc if self.dated else np.nan
        return {"ymd": pd.DataFrame({"local": local, "utc": utc, "text": text.astype(TEXT)})}

    def check(self, read: dict[str, pd.DataFrame], series: Cells, is_same: Cells) -> None:
        """Counts the faults in a block's times, for each series and each order still open."""
        for order, spacings in self._spacings.items():
            for name, own in read[order]["utc"].groupby(series, sort=False):
                last, usual = self._earlier.get(name, (math.nan, math.nan))
                spacing = spacings.setdefault(name, _Spacing(last, usual, name in self._earlier))
                spacing.update(own.to_numpy(), is_same[own.index], self._wraps)

    def finish(self) -> dict[str, _Spacing]:
        """Chooses the order, warns of uneven time, and returns how each series ends."""
        table, faults = self._table, {o: _pooled(own) for o, own in self._spacings.items()}
        counts = {order: sum(n for n, _ in own.values()) for order, own in faults.items()}
        best = [order for order in counts if counts[order] == min(counts.values())]
        best = [order for order in best if order != "ymd"] or best
        ends = {
            o: str([(s.last, s.usual) for s in own.values()]) for o, own in self._spacings.items()
        }
        self._is_ambiguous = len({ends[order] for order in best}) > 1
        if self._is_ambiguous:
            table.warnings += ["the dates could be day first or month first, so they are copied"]
        elif len(counts) > len(best) > 0 and len(set(ends.values())) > 1:
            table.notes += [
                f"Dates are read {times.ORDERS[best[0]]}, as they then run most evenly."
            ]
        self._spacings = {best[0]: (chosen := self._spacings[best[0]])}
        rows, usual = sum(s.rows for s in chosen.values()), next(iter(chosen.values())).usual
        backwards, still = (
            faults[best[0]].get(k, [0])[0] for k in ("runs backwards", "stands still")
        )
        if self.dated and backwards > max(2, (rows - still) / 2):
            raise JaxgtError(f"{table.source} has its newest row first; sort it by {self.name}")
        length = datetime.timedelta(seconds=usual) if self.dated and usual < 1e12 else f"{usual:g}"
        step = "" if math.isnan(usual) else f"; its usual step is {length}"
        table.warnings += [
            f"time {kind} {'once, at' if count == 1 else f'{count:,} times, first at'} "
            f"{table.unit} {first}{step}, and every row is taken as one step"
            for kind, (count, first) in faults[best[0]].items()
        ]
        return chosen


def _pooled(spacings: dict[str, _Spacing]) -> dict[str, tuple[int, int]]:
    """Returns each kind of fault's count and first place, over all the series."""
    found = collections.defaultdict(list)
    for kind, fault in (item for own in spacings.values() for item in own.faults.items()):
        found[kind].append(fault)
    return {kind: (sum(n for n, _ in own), min(at for _, at in own)) for kind, own in found.items()}


def _typical(cells: Cells) -> str:
    """Returns a cell as text, which is a time if most are."""
    known = [cell for cell in as_text(cells) if cell.lower() not in numbers.MISSING] or [""]
    some = known[:: max(1, len(known) // 5)]
    return str(sorted(some, key=times.is_time)[len(some) // 2])


def _unix_unit(cell: str) -> int:
    """Returns the ticks in a second, if the cell could count them from 1970 to this century."""
    ticks = float(cell) if re.fullmatch(r"\d+(\.\d*)?(e\+?\d+)?", cell) else 0
    return next((1000**k for k in range(4) if 9.4e8 < ticks / 1000**k < 4.2e9), 0)


def _is_monotonic(cells: Cells, name: str) -> bool:
    """Tells a running time from a duration, and more strictly, from a temperature called "T"."""
    values = numbers.parse(as_text(cells).str.replace(",", "."))
    steps = np.diff(values[~np.isnan(values)])
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    if not rises + falls:
        return False
    return rises > 0.95 * len(steps) if name == "t" else max(rises, falls) >= 0.8 * (rises + falls)

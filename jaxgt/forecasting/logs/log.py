"""A log that has been checked from end to end, so that learning cannot fail halfway."""

import collections
import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import numbers, times
from jaxgt.forecasting.logs.columns import MAX_CATEGORIES, Column
from jaxgt.forecasting.logs.mixed_series import MAX_SERIES, check_one_series
from jaxgt.forecasting.logs.sources import Names, ReadOptions, as_list, open_table
from jaxgt.forecasting.logs.table import MAX_COLUMNS, TEXT, Block, Cells, as_text, quoted
from jaxgt.forecasting.logs.time_index import TimeIndex, find_time
from jaxgt.study.progress import row_bar

_MAX_TARGETS = 32
_MAX_TAIL = 10  # rows of totals and the like
_UNNAMED = re.compile(r"(Unnamed: \d+|\.\.\.\d+)?")  # as pandas and readr fill in a blank


class Earlier(NamedTuple):
    """What is known of the log that this one continues."""

    inputs: Sequence[str]
    categories: Mapping[str, Sequence[str]]
    spacings: Mapping[str, Sequence[float]]  # each series' last time and usual step
    lasts: Mapping[str, numbers.Floats]  # and its last values
    decimal: str | None
    dated: bool


@dataclasses.dataclass
class Log:
    """A log, which is read once to check it, and again by `blocks`. It is never all in memory.

    Attributes:
        inputs, targets: their names. A column of categories gives several inputs.
        rows, lengths: the number of rows to learn from, in all and for each series.
        spacings: each series' last time and usual step.
        time_name, dated: the time's column or None, and whether it holds dates.
        categories, missing, left_out: by column, its labels, its count of missing values, and the
            reason why it is not used.
        notes, warnings: what the user should be told of how it was read.
    """

    data: Any
    target: Names
    options: ReadOptions
    progress: bool = False
    series: str | None = None  # the column that names each row's series
    earlier: Earlier | None = None

    def __post_init__(self) -> None:
        self._table = table = open_table(self.data, as_list(self.target), self.options)
        self.is_one_tuple = isinstance(self.target, tuple) and str(self.target) in table.names
        wanted = [str(self.target)] if self.is_one_tuple else as_list(self.target)
        self._targets = list(dict.fromkeys(table.find(name, "target") for name in wanted))
        if not 1 <= len(self._targets) <= _MAX_TARGETS:
            raise JaxgtError(f"got {len(self._targets)} targets; name from 1 to {_MAX_TARGETS}")
        self._series = None if self.series is None else table.find(self.series, "series")
        self.decimal, self.left_out = self.options.decimal, dict[str, str]()
        self.lengths = collections.Counter[str]()
        self._time: TimeIndex | None = None
        with row_bar("Checking", None, self.progress) as bar:
            for block, after in itertools.pairwise(itertools.chain(table.blocks(), [Block()])):
                self._check(block, is_last=not len(after.columns))
                bar.update(len(block))
        if not self.lengths:
            raise JaxgtError(f"{table.source} has no rows; pass a table with a row for each step")
        self._settle_columns(self.lengths.total())
        ends: dict[str, Any] = self._time.finish() if self._time else {}
        self.spacings = {
            n: (ends[n].last, ends[n].usual) if ends else (np.nan,) * 2 for n in self.lengths
        }
        self._repeated = collections.Counter({name: own.repeated for name, own in ends.items()})
        if count := self._repeated.total():
            table.notes += [f"Skipped {count:,} rows that the saved agent has already seen."]
        self.lengths -= self._repeated
        if not self.lengths:
            raise JaxgtError(f"the saved agent has seen all of {table.source}; pass a later log")
        self.rows, self.targets = self.lengths.total(), [table.names[n] for n in self._targets]
        self.inputs = [name for column in self._columns for name in column.names]
        self.categories = {table.names[c.index]: c.labels for c in self._columns if c.labels}
        self.missing = {table.names[c.index]: c.missing for c in self._columns if c.missing}
        self.time_name, self.dated = (
            (self._time.name, self._time.dated) if self._time else (None, False)
        )
        self.series = None if self._series is None else table.names[self._series]
        table.notes += [
            f"Took {quoted(c.unit)} off {quoted(c.names[0])}."
            for c in self._columns
            if c.unit and not c.labels
        ]
        # Copies, since the second reading says the same again.
        self.notes, self.warnings = ([*dict.fromkeys(own)] for own in (table.notes, table.warnings))

    def _choose_columns(self, block: Block) -> None:
        """Chooses the columns that hold the time, and those that may be inputs."""
        table, options, earlier = self._table, self.options, self.earlier
        ignored = [table.find(name, "such") for name in as_list(options.ignore)]
        named = [table.find(name, "time") for name in as_list(options.time)]
        for index, name in enumerate(table.names):
            if name and (twins := table.names[:index].count(name)):
                copies = (f"{name}.{n}" for n in itertools.count(twins))
                table.names[index] = next(copy for copy in copies if copy not in table.names)
                table.notes += [f"Another {quoted(name)} is called {quoted(table.names[index])}."]
        required: dict[int, Any] = dict.fromkeys(self._targets)  # with any categories
        if earlier:
            owners = {f"{c}={x}": c for c, labels in earlier.categories.items() for x in labels}
            names = (owners.get(name, name) for name in earlier.inputs)
            required = {table.find(name, "input"): earlier.categories.get(name) for name in names}
        for index in required.keys() & {*ignored, *named, self._series}:
            raise JaxgtError(f"{table.label(index)} is needed as an input; do not set it aside")
        free = [n for n in block if n not in (*required, *ignored, self._series)]
        timed = find_time(table, block, named or free, bool(named))
        ended = (earlier.spacings, earlier.dated) if earlier else ({}, True)
        self._time = TimeIndex(table, timed, block, *ended) if timed else None
        self._others = [n for n in free if n not in timed and not earlier]
        self._columns = [
            Column(table, n, n in required, options.sentinels, options.decimal, required.get(n))
            for n in ([*required, *free, *ignored] if earlier else block)
            if n not in (*timed, self._series)
        ]
        for column in [column for column in self._columns if not column.required]:
            if column.index in (*ignored, *named):
                self._leave_out(column, "as asked")
            elif _UNNAMED.fullmatch(table.names[column.index]):
                self._leave_out(column, "no name")
            elif earlier:
                self._leave_out(column, "not an input of the saved agent")

    def _leave_out(self, column: Column, reason: str) -> None:
        self._columns = [other for other in self._columns if other is not column]
        self.left_out[self._table.names[column.index] or self._table.label(column.index)] = reason
        words = [label for label in column.labels or () if not numbers.is_number(label)]
        if 0 < len(words) <= 3 and len(words) < len(column.labels or ()) / 2:
            self._table.warnings += [
                f"{self._table.label(column.index)} is left out, since it has numbers but mostly "
                f"{quoted(words[0])}; if that means missing, pass it as --missing"
            ]

    def _check(self, block: Block, is_last: bool) -> None:
        """Checks the next block's columns, time and series."""
        if is_first := not self.lengths:
            self._choose_columns(block)
        shown = [column.shown_decimal(block[column.index]) for column in self._columns]
        self.decimal = self.decimal or next(filter(None, shown), None)
        known = self.decimal or (self.earlier.decimal if self.earlier else None)
        read = self._time.read(block) if self._time else {}
        time = next((own["utc"] for own in read.values()), None)
        if is_last and (tail := self._tail(block, next(iter(read.values()), None))):
            where = f"{self._table.unit} {block.index[-tail]}"
            self._table.notes += [f"Skipped from {where} on, as totals or a footer."]
            block, read = block[:-tail], {order: own[:-tail] for order, own in read.items()}
        for column in self._columns:
            column.check(block[column.index], known)
            if not column.required and len(column.labels or ()) > MAX_CATEGORIES:
                self._leave_out(column, "text")
        self.lengths.update(
            (series := self._series_names(block)).value_counts(sort=False).to_dict()
        )
        if len({*self.lengths, *(self.earlier.spacings if self.earlier else ())}) > MAX_SERIES:
            raise JaxgtError(f"the log is past the limit of {MAX_SERIES} series; split it")
        if self._time:
            self._time.check(read, series, self._is_as_earlier(block, series))
        if self._series is None and (is_first or (time is not None and (time.diff() < 0).any())):
            target = next(column for column in self._columns if column.index == self._targets[0])
            values = pd.Series(target.values(block[target.index])[:, 0], block.index)
            seconds = None if time is None else time[: len(block)]
            check_one_series(self._table, block, self._others, values, seconds)
        self._end = block.index[-1]

    def _is_as_earlier(self, block: Block, series: Cells) -> Cells:
        """Marks the rows whose values are those with which their series' earlier log ended."""
        same = pd.Series(False, block.index)
        if self.earlier:
            values = self._values(block)
            for name, last in self.earlier.lasts.items():
                same |= (series == name) & ((values == last) | np.isnan(values)).all(axis=1)
        return same.astype(bool)

    def _values(self, block: Block) -> numbers.Floats:
        return np.hstack([column.values(block[column.index]) for column in self._columns])

    def _tail(self, block: Block, read: pd.DataFrame | None) -> int:
        """Returns how many rows at the end are no readings: footers, or totals."""
        own = [(c.total, c.values(block[c.index])[:, 0]) for c in self._columns if not c.labels]
        untimed = np.zeros(1, bool) if read is None else read["utc"].isna().to_numpy()[::-1]
        if read is not None and 0 < (count := int(untimed.argmin())) <= _MAX_TAIL:
            values = pd.DataFrame(np.abs([values for _, values in own]).T)
            is_large = (values[-count:] > 3 * values[:-count].max()).any(axis=None)
            if is_large or (read["text"][-count:] != "").any():
                return count
        sums = [(t + np.nansum(v[:-1]), v[-1]) for t, v in own if np.sum(v[-1] * v > 0) > 10]
        return int(bool(sums) and all(math.isclose(*pair, rel_tol=1e-5) for pair in sums))

    def _series_names(self, block: Block) -> Cells:
        none = pd.Series("", block.index, TEXT)
        return none if self._series is None else as_text(block[self._series])

    def _settle_columns(self, rows: int) -> None:
        """Leaves out the empty columns, and those of text that has no few, recurring categories."""
        is_crowded = sum(len(column.names) for column in self._columns) > MAX_COLUMNS
        for column in self._columns if self.earlier is None else ():
            if column.missing == rows and column.required:
                name = self._table.label(column.index)
                raise JaxgtError(
                    f"{self._table.source}, {name}: it has no value; choose another target"
                )
            if column.missing == rows:
                self._leave_out(column, "empty")
            elif (labels := column.labels) is not None and (
                is_crowded or not 1 < len(labels) <= rows / 4 or times.is_time(labels[0])
            ):
                self._leave_out(column, "text")

    def blocks(self, first_row: int = 0) -> Iterator[tuple[numbers.Floats, pd.DataFrame]]:
        """Yields values [rows, inputs], and each row's `series`, `local` time and time as `text`.

        The index counts the rows of data. Any that were added since the check are left out.
        """
        done, repeated = 0, self._repeated.copy()
        for block in self._table.blocks():
            block = block.loc[: self._end]
            rows = pd.DataFrame({"local": np.nan, "text": ""}, block.index)
            rows = next(iter(self._time.read(block).values())) if self._time else rows
            rows = rows.assign(series=self._series_names(block)).set_axis(
                range(done, done + len(block))
            )
            rows = rows if self._time else rows.assign(text=(rows.index + first_row).astype(str))
            values, done = self._values(block), done + len(block)
            if repeated.total():
                series = rows["series"]
                new = (series.groupby(series).cumcount() >= series.map(repeated)).to_numpy(bool)
                values, rows = values[new], rows[new]
                repeated -= collections.Counter(series)
            if len(rows):
                yield values, rows
            if len(block) and block.index[-1] == self._end:
                return
        raise JaxgtError(f"{self._table.source} shrank while it was read; run on a copy")

"""One column of a log: whether it holds numbers or categories, and what is wrong with it."""

import dataclasses
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs import numbers
from jaxgt.forecasting.logs.numbers import Floats
from jaxgt.forecasting.logs.table import TEXT, Cells, Table, as_text, quoted

MAX_CATEGORIES = 16
_MAX_SPREAD = 1e15  # from a column's first value; the agent's float32 sums hold no more
_SENTINEL = re.compile(r"-?99+(\.9+)?|-\d+00|-?3276[78]|65535")


@dataclasses.dataclass
class Column:
    """One column's kind, decimal mark and unit, which `check` learns a block at a time."""

    table: Table
    index: int
    required: bool  # a target, or an input of the saved agent
    sentinels: set[str]  # what the user says stands for a missing value
    decimal: str | None
    labels: list[str] | None = None  # of its categories, unless it holds numbers
    unit: str | None = None
    origin: float = np.nan  # its first value
    total: float = 0
    missing: int = 0
    has_warned: bool = False

    @property
    def names(self) -> list[str]:
        """The names of the inputs that it gives. Two categories need just one input."""
        name, labels = self.table.names[self.index], self.labels
        return [name] if labels is None else [f"{name}={x}" for x in labels[len(labels) == 2 :]]

    def _is_blank(self, cells: Cells) -> NDArray[np.bool_]:
        return np.asarray(as_text(cells).str.lower().isin(numbers.MISSING | self.sentinels))

    def _without_unit(self, cells: Cells) -> Cells:
        if self.unit is None and cells.dtype == TEXT and cells.str.contains(r"\d").any():
            self.unit = numbers.find_unit(cells)
        unit = re.escape(self.unit or "").replace("\\ ", " ")
        pattern = rf"^([-+−]?){unit} ?|[ \xa0]?{unit}$"
        return as_text(cells).str.replace(pattern, r"\1", regex=True) if unit else cells

    def values(self, cells: Cells) -> Floats:
        """Returns [rows, inputs], with NaN for what is missing or is no number."""
        if self.labels is None:
            values = numbers.parse(self._without_unit(cells), self.decimal or ".")
            return numbers.mask(values, self.sentinels)[:, None]
        chosen = as_text(cells).to_numpy()[:, None] == self.labels[len(self.labels) == 2 :]
        return np.asarray(np.where(self._is_blank(cells)[:, None], np.nan, chosen), np.float64)

    def shown_decimal(self, cells: Cells) -> str | None:
        """Returns the decimal mark, if it is known or these cells allow only one."""
        if self.decimal is None and self.labels is None and cells.dtype == TEXT:
            self.decimal = numbers.plain_mark(self._without_unit(cells))
        return self.decimal

    def _guess_decimal(self, cells: Cells, known: str | None) -> None:
        """Takes the other columns' mark, or else the usual one, for numbers that allow both."""
        if (
            self.decimal
            or cells.dtype != TEXT
            or (fits := numbers.marks(self._without_unit(cells))).empty
        ):
            return
        table, cell = self.table, cells[at := fits.index[0]]
        mark = "," if "," in cell else "."
        if not known and mark != ("," if table.delimiter == ";" else "."):
            problem = "may have decimals or thousands; pass --decimal . or --decimal ,"
            raise table.error(at, self.index, f"{quoted(cell)} {problem}")
        self.decimal = known or mark
        if "," in (mark, self.decimal) or (not known and cells.str.fullmatch(r"\d{3}").any()):
            table.notes += [
                f"In {table.label(self.index)}, {quoted(cell)} is read as "
                f"{self.values(cells.loc[[at]])[0, 0]:g}; --decimal changes that."
            ]

    def check(self, cells: Cells, known_decimal: str | None) -> None:
        """Takes a block's cells. It refuses bad ones, or finds that they are categories."""
        if self.labels is None:
            self._guess_decimal(cells, known_decimal)
            values = self.values(cells)[:, 0]
            known, unread = values[~np.isnan(values)], cells[np.isnan(values)]
            unread = unread[
                np.isnan(numbers.parse(self._without_unit(unread), self.decimal or "."))
            ]
            bad = unread[~self._is_blank(unread)]
            mixes_units = len(bad) and self.unit and not self.required  # as 4G and LTE do
            if not (mixes_units or (np.isnan(self.origin) and len(bad) > len(known))):
                return self._check_numbers(cells[~np.isnan(values)], known, bad, len(cells))
            if self.required:
                few = not len(known) and 1 < bad.nunique() <= MAX_CATEGORIES
                problem = "is one of its categories; make a column of 0 and 1 to predict it"
                raise self._error(bad, problem) if few else self._not_a_number(bad)
            self.labels = []
        blank = self._is_blank(cells)
        self.missing += int(blank.sum())
        new = sorted({*as_text(cells)[~blank].unique()[:1000]} - {*self.labels})
        if not self.required:  # else they are those of the saved agent
            self.labels = sorted(self.labels + new)
        elif new:
            self._warn(f"has the new category {quoted(new[0])}, for which its inputs are 0")

    def _check_numbers(self, cells: Cells, values: Floats, bad: Cells, rows: int) -> None:
        """Refuses words and huge values, and warns of an extreme that looks like a sentinel."""
        if len(bad):
            raise self._not_a_number(bad)
        self.missing, self.total = self.missing + rows - len(values), self.total + values.sum()
        if np.isnan(self.origin) and len(values):
            self.origin = float(values[0])
        if len(far := np.flatnonzero(np.abs(values - self.origin) > _MAX_SPREAD)):
            at = far[0] if abs(values[far[0]]) > abs(self.origin) else 0
            raise self._not_a_number(cells.iloc[at:], "is over 10¹⁵ from the column's other values")
        for extreme in (values.min(), values.max()) if len(values) and not self.has_warned else ():
            rest, text = values[values != extreme], f"{extreme:.12g}"
            if len(pd.unique(rest[:5000])) < 5:
                continue
            gap, largest_step = np.abs(rest - extreme).min(), np.abs(np.diff(rest)).max()
            is_rare = (
                len(rest) > (0.75 if extreme else 0.95) * len(values) and gap > 10 * largest_step
            )
            is_odd = gap > largest_step or extreme < 0 <= rest.min()
            if is_rare or (is_odd and _SENTINEL.fullmatch(text)):
                self.has_warned, first = True, cells.index[np.argmax(values == extreme)]
                self._warn(
                    f"reads {text}, first at {self.table.unit} {first}, far from its other values; "
                    f"if that means missing, pass --missing {text}"
                )

    def _warn(self, text: str) -> None:
        self.table.warnings += [f"{self.table.label(self.index)} {text}"]

    def _not_a_number(self, cells: Cells, problem: str = "is not a number") -> JaxgtError:
        remedy = "if it stands for a missing value, pass it as --missing"
        remedy += "" if self.required else ", or else --ignore the column"
        return self._error(cells, f"{problem}; {remedy}")

    def _error(self, cells: Cells, problem: str) -> JaxgtError:
        cell = quoted(str(cells.iloc[0]))
        return self.table.error(cells.index[0], self.index, f"{cell} {problem}")

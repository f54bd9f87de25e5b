"""A log before its cells are parsed: named columns, which are read in blocks of rows."""

import abc
import difflib
import unicodedata
from collections.abc import Iterator
from typing import TypeAlias

import pandas as pd

from jaxgt.checks import JaxgtError

MAX_COLUMNS = 500
TEXT = pd.StringDtype("pyarrow")
_BLOCK_CELLS = 200_000

Cells: TypeAlias = pd.Series  # numbers, or TEXT in which an empty cell is ""
Block: TypeAlias = pd.DataFrame  # its columns count from 0, and its index has each row's line


class Table(abc.ABC):
    """The cells of a log, from any source, with what has been noted while reading them."""

    source: str  # what messages call it
    names: list[str]  # "" for a column without one
    notes: list[str]
    warnings: list[str]
    unit, delimiter = "row", ""

    @abc.abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yields all the rows, from the start at each call."""

    def find(self, name: str, role: str) -> int:
        """Returns the index of the column with this name, or failing that, with it in any case."""
        same = [i for i, own in enumerate(self.names) if own == name]
        same = same or [i for i, own in enumerate(self.names) if casefold(own) == casefold(name)]
        if len(same) > 1:
            both = " and ".join(map(self.label, same[:2]))
            raise JaxgtError(f"{self.source}: {both} both match {quoted(name)}; rename one")
        if not same or not name:
            close = difflib.get_close_matches(name, self.names, n=1)
            known = ", ".join(map(quoted, [own for own in self.names if own][:20]))
            remedy = f"did you mean {quoted(close[0])}?" if close else f"it has {known}"
            remedy += "".join(f" {note}" for note in self.notes if "--encoding" in note)
            raise JaxgtError(f"{self.source} has no {role} column {quoted(name)}; {remedy}")
        return same[0]

    def error(self, position: int, column: int, problem: str) -> JaxgtError:
        return JaxgtError(f"{self.source}, {self.unit} {position}, {self.label(column)}: {problem}")

    def label(self, column: int) -> str:
        """Returns what messages call a column. Text counts them from 1, and arrays from 0."""
        name = self.names[column]
        return f"column {column + (self.unit == 'line')}" + (f" ({quoted(name)})" if name else "")


def printable(text: str, longest: int = 60) -> str:
    """Shortens the text, and escapes the characters that a terminal would act on."""
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(text: str) -> str:
    return f"'{printable(text)}'"


def casefold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_text(cells: Cells) -> Cells:
    if cells.dtype.kind == "f":
        return cells.astype(TEXT).fillna("").str.removesuffix(".0")
    return cells.astype(TEXT).fillna("")


def block_rows(width: int) -> int:
    return _BLOCK_CELLS // max(width, 4)


def check_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise JaxgtError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS}; keep those that "
            "matter, with time running down the rows"
        )

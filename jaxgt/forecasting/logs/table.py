"""A log before it is understood: named columns of cells, in blocks of rows."""

import dataclasses
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from jaxgt.checks import JaxgtError

MOST_COLUMNS = 500
_CELLS_IN_A_BLOCK = 200_000
_LONGEST_SHOWN = 60

Cells = Sequence[str] | NDArray[Any]
"""Text, or an array of numbers or of datetime64."""


class Block(NamedTuple):
    columns: list[Cells]
    places: Sequence[int]  # each row's line in a text file, or its index


@dataclasses.dataclass(frozen=True)
class Table:
    source: str  # what messages call it
    names: list[str]  # "" for a column without one
    blocks: Callable[[], Iterator[Block]]  # from the start, at each call
    unit: str = "row"
    delimiter: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)

    def refuse(self, place: int, column: int, problem: str) -> JaxgtError:
        return JaxgtError(f"{self.source}, {self.unit} {place}, {self.column(column)}: {problem}")

    def column(self, index: int) -> str:
        """Text counts columns from 1, and arrays from 0."""
        name = self.names[index]
        return f"column {index + (self.unit == 'line')}" + (f" ({shown(name)})" if name else "")


def printable(text: str, longest: int = _LONGEST_SHOWN) -> str:
    """Short, and without characters that a terminal would act on."""
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shown(text: str) -> str:
    return f"'{printable(text)}'"


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def rows_in_a_block(width: int) -> int:
    return _CELLS_IN_A_BLOCK // max(width, 4)


def check_width(source: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise JaxgtError(
            f"{source} has {width:,} columns, and the limit is {MOST_COLUMNS}; keep those that "
            "matter, with time running down the rows"
        )

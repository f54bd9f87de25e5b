"""The parsing of flags, the errors and the tables that all commands share."""

import argparse
import contextlib
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from jaxgt.checks import JaxgtError

Rows = Sequence[Mapping[str, Any]]


class BriefParser(argparse.ArgumentParser):
    """A parser that reports a bad flag in one line, without the usage."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see --help)\n")


def count(text: str, most: int = 2**31 - 1) -> int:
    """Parses a flag's positive whole number, by default up to what an int32 counter holds."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"got {text!r}; pass a whole number of at least 1")
    if int(text) > most:
        raise argparse.ArgumentTypeError(f"got {text!r}; pass at most {most}")
    return int(text)


def count_to(most: int) -> Callable[[str], int]:
    """Returns a parser of a flag's whole number from 1 to `most`."""
    return lambda text: count(text, most)


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    """Turns a `JaxgtError` into a one-line message and an exit, without a traceback."""
    try:
        yield
    except JaxgtError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def print_table(rows: Rows) -> None:
    """Prints dicts as the rows of an aligned table."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            digits = ".0f" if abs(value) >= 999.5 else ".3g"
            return "-" if math.isnan(value) else format(value, digits)
        return str(value)

    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, *([cell(row.get(name, "")) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.rjust, line, widths)))
    print()

"""What a command prints and writes."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxgt import plots
from jaxgt.cli.terminal import print_table
from jaxgt.io.archive import replacing
from jaxgt.io.tables import write_csv

Row = dict[str, Any]


def rows_of(columns: Mapping[str, Any]) -> list[Row]:
    """Returns the rows of a table that is given by its columns. A scalar fills its column."""
    values = (column.tolist() for column in np.broadcast_arrays(*columns.values()))
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def print_rows(rows: list[Row], only: str = "", without: str = "") -> None:
    """Prints a table. `only` lists the columns to show, and `without` patterns of those to hide."""
    names = only.split() or dict.fromkeys(name for row in rows for name in row)
    shown = [name for name in names if not any(fnmatch(name, p) for p in without.split())]
    print_table([{name: row.get(name, "") for name in shown} for row in rows])


@dataclasses.dataclass
class Output:
    """Writes NAME.png and NAME.csv, or NAME_PART.png and NAME_PART.csv for further figures."""

    folder: Path
    name: str
    caption: str = ""
    written: list[Path] = dataclasses.field(default_factory=list)

    def path(self, part: str, suffix: str) -> Path:
        self.written.append(self.folder / f"{self.name}{'_' + part if part else ''}.{suffix}")
        return self.written[-1]

    def noting(self, text: str) -> "Output":
        """Returns a view of this output whose captions end with the text."""
        return dataclasses.replace(self, caption=self.caption + text)

    @contextlib.contextmanager
    def figure(
        self, part: str, title: str, size: tuple[float, float], caption: str | None = None
    ) -> Iterator[tuple[Figure, list[Row]]]:
        """Yields a figure to draw on and a list for the rows of its CSV, and then writes both.

        Whatever is labelled gets one legend beside the figure, unless its axes have their own.
        """
        figure, rows = Figure(figsize=size, layout="constrained"), list[Row]()
        yield figure, rows
        if any(ax.get_legend_handles_labels()[1] and not ax.get_legend() for ax in figure.axes):
            plots.legend_beside(figure)
        figure.suptitle(title)
        caption = self.caption if caption is None else caption
        figure.supxlabel(caption, size="small", color="0.3", wrap=True)
        with replacing(self.path(part, "png")) as file:
            figure.savefig(file, format="png", dpi=130)
        self.csv(part, rows)

    def csv(self, part: str, rows: list[Row]) -> None:
        write_csv(self.path(part, "csv"), rows)

    def table(self, part: str, rows: list[Row]) -> None:
        """Writes the rows as a CSV, and prints them."""
        self.csv(part, rows)
        print_table(rows)

    def list_files(self) -> None:
        print("Wrote", *self.written, sep="\n  ")

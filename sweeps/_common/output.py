"""What a command prints and writes."""

import dataclasses
from pathlib import Path

from matplotlib.figure import Figure

from jaxgt import Result
from jaxgt.cli.terminal import Rows
from jaxgt.io.archive import replacing
from jaxgt.study.result import write_csv


@dataclasses.dataclass
class Output:
    """Writes NAME.png and NAME.csv, or NAME_PART.png and NAME_PART.csv for further figures."""

    folder: Path
    name: str
    caption: str
    written: list[Path] = dataclasses.field(default_factory=list)

    def path(self, part: str, suffix: str) -> Path:
        self.written.append(self.folder / f"{self.name}{'_' + part if part else ''}.{suffix}")
        return self.written[-1]

    def figure(
        self, part: str, figure: Figure, title: str, rows: Rows, caption: str | None = None
    ) -> None:
        figure.suptitle(title)
        caption = self.caption if caption is None else caption
        figure.supxlabel(caption, size="small", color="0.3", wrap=True)
        with replacing(self.path(part, "png")) as file:
            figure.savefig(file, format="png", dpi=130)
        self.table(part, rows)

    def table(self, part: str, rows: Rows) -> None:
        write_csv(self.path(part, "csv"), rows)

    def result(self, part: str, result: Result) -> None:
        result.save(self.path(part, "npz"))

    def list_files(self) -> None:
        print("Wrote", *self.written, sep="\n  ")

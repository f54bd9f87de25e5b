"""What the commands that tune by climbing share: a record of the settings tried, and its files."""

import dataclasses
import json
from collections.abc import Callable

from jaxgt.io.archive import replacing
from sweeps._common.output import Output, Row
from sweeps._common.rivals import Candidate


@dataclasses.dataclass
class TriedSettings:
    """Measures each of a rival's settings once, prints its error, and keeps a row for it."""

    title: str
    labels: Row  # the first columns of every row
    measure: Callable[[Candidate], float]
    _errors: dict[str, float] = dataclasses.field(default_factory=dict)  # by the setting's JSON

    def error(self, candidate: Candidate) -> float:
        if (key := json.dumps(candidate)) not in self._errors:
            self._errors[key] = self.measure(candidate)
            print(f"{self.title}: {self._errors[key]:.4g} with {key}", flush=True)
        return self._errors[key]

    def best(self) -> Candidate:
        candidate: Candidate = json.loads(min(self._errors, key=self._errors.__getitem__))
        return candidate

    def rows(self) -> list[Row]:
        return [self.labels | {"error": e} | json.loads(key) for key, e in self._errors.items()]


def write_tuning(output: Output, winners: dict[str, Row], rows: list[Row]) -> None:
    """Writes a CSV of all the settings that were tried, and a JSON file of the winners."""
    output.csv("", rows)
    with replacing(output.path("", "json")) as file:
        file.write(json.dumps(winners, indent=1).encode() + b"\n")
    output.list_files()

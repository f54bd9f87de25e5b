"""Finding the runs of a user's own settings in checkpoints of format version 1.

Those were keyed by the setting's JSON, which leaves out a user's classes. So the first setting
that has the same JSON adopts them, and a marker file keeps every later one from doing so.
"""

import collections
import platform
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxgt.io import archive
from jaxgt.io.names import STORED
from jaxgt.io.settings import fingerprint
from jaxgt.study.lanes import Lane, describe_setting


class Adoption:
    def __init__(self, folder: Path, lanes: Iterable[Lane]) -> None:
        self._folder = folder
        self._lanes = {lane.key.partition("-")[0]: lane for lane in lanes if lane.identity.digest}
        self._heirs: dict[bool, dict[str, list[str]]] = {}

    def keys_in(self, header: dict[str, Any]) -> list[str]:
        """Returns the keys of a checkpoint's runs, as today's lanes would have them."""
        if header["format_version"] > 1 or not self._lanes:
            return list(header["runs"])
        ours = platform.python_version_tuple()[:2]
        same_python = all(
            tuple(each["python"].split(".")[:2]) == ours for each in header["versions"]
        )
        heirs = {
            old: self._heir(old, json, same_python) for old, json in header["settings"].items()
        }
        runs = (key.partition("-") for key in header["runs"])
        return [f"{heirs[old]}-{seed}" for old, _, seed in runs]

    def _heir(self, old: str, description: Any, same_python: bool) -> str:
        if same_python not in self._heirs:
            self._heirs[same_python] = collections.defaultdict(list)
            for key, lane in self._lanes.items():
                outline = _outline(describe_setting(lane.setting), same_python)
                self._heirs[same_python][fingerprint(outline)].append(key)
        heirs = self._heirs[same_python][fingerprint(_outline(description, same_python))]
        for marker in self._folder.glob(f"adopted-{old}-by-*"):
            return marker.name.rpartition("-")[2]
        if not heirs:
            return old
        identity, earlier = (
            self._lanes[heirs[0]].identity,
            f"an earlier jaxgt saved runs in {self._folder}",
        )
        if len(heirs) > 1 or identity.unrecorded:
            what = (
                identity.unrecorded[0] if identity.unrecorded else "what tells your settings apart"
            )
            warnings.warn(f"{earlier} without {what}, so they are computed again", stacklevel=1)
            return old
        if identity.users:
            warnings.warn(
                f"{earlier} without your code; they are taken to be those of {identity.users[0]} "
                "as it is now, so if you have edited it since, use another folder",
                stacklevel=1,
            )
        with archive.replacing(self._folder / f"adopted-{old}-by-{heirs[0]}"):
            return heirs[0]


def study_fingerprint(lanes: Iterable[Lane]) -> str:
    """Returns the name that version 1 gave a study's shards."""
    return fingerprint([f"{fingerprint(describe_setting(x.setting))}-{x.seed}" for x in lanes])


def _outline(description: Any, same_python: bool) -> Any:
    """Leaves out the code of our own functions, and any bytecode that another Python made."""
    if isinstance(description, list):
        return [_outline(each, same_python) for each in description]
    if not isinstance(description, dict):
        return description
    if description.keys() == {"function", "values", "code"}:
        name, (captured, _, *defaults) = description["function"], description["values"]
        if any(name == stored.name for stored in STORED.values()):
            description = {name: [captured, defaults]}
        elif not same_python:
            description = {name: description["values"]}
    return {name: _outline(each, same_python) for name, each in description.items()}

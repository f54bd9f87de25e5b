"""Finding the runs of a user's own settings in checkpoints of format version 1.

Those were keyed by the setting's JSON, which leaves out a user's classes. So the first setting
that has the same JSON adopts them, and a marker file keeps every later one from doing so.
"""

import functools
import warnings
from pathlib import Path
from typing import Any

from jaxgt.io import archive
from jaxgt.io.settings import fingerprint, is_this_python, outline
from jaxgt.study.lanes import Lane


class Adoption:
    """Decides which of a study's settings, if any, takes over each setting of version 1."""

    def __init__(self, folder: Path, lanes: list[Lane]) -> None:
        self._folder, self._lanes = folder, lanes
        self._own = {lane.setting_key: lane for lane in lanes if lane.identity.digest}
        self._by_outline = functools.cache(self._group_by_outline)

    def keys_in(self, header: dict[str, Any]) -> list[str]:
        """Returns the keys of a checkpoint's runs, as today's lanes would have them."""
        if header["format_version"] > 1 or not self._own:
            return list(header["runs"])
        same_python = all(map(is_this_python, header["versions"]))
        new = {old: self._adopt(old, json, same_python) for old, json in header["settings"].items()}
        runs = (key.partition("-") for key in header["runs"])
        return [f"{new[old]}-{seed}" for old, _, seed in runs]

    def shard_markers(self) -> list[Path]:
        """Returns the files in which version 1 noted that it had cut this study into shards."""
        if not any(self._folder.glob("adopted-*")):
            return []
        study = fingerprint([f"{fingerprint(x.description)}-{x.seed}" for x in self._lanes])
        return list(self._folder.glob(f"shards-{study}-of-*"))

    def _group_by_outline(self, same_python: bool) -> dict[str, list[Lane]]:
        groups: dict[str, list[Lane]] = {}
        for lane in self._own.values():
            groups.setdefault(fingerprint(outline(lane.description, same_python)), []).append(lane)
        return groups

    def _adopt(self, old: str, description: Any, same_python: bool) -> str:
        """Returns the key of the setting that takes over an old one's runs, or else the old key."""
        for marker in self._folder.glob(f"adopted-{old}-by-*"):
            return marker.name.rpartition("-")[2]
        matches = self._by_outline(same_python).get(fingerprint(outline(description, same_python)))
        if not matches:
            return old
        identity, new = matches[0].identity, matches[0].setting_key
        earlier = f"an earlier jaxgt saved runs in {self._folder}"
        if len(matches) > 1 or identity.unrecorded:
            what = next(iter(identity.unrecorded), "what tells your settings apart")
            warnings.warn(f"{earlier} without {what}, so they are computed again", stacklevel=1)
            return old
        if identity.users:
            warnings.warn(
                f"{earlier} without your code; they are taken to be those of {identity.users[0]} "
                "as it is now, so if you have edited it since, use another folder",
                stacklevel=1,
            )
        archive.touch(self._folder / f"adopted-{old}-by-{new}")
        return new

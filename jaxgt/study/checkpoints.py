"""A folder of checkpoints: a file for each batch, in which runs are found by their keys.

A key covers every setting of its run, so runs of other settings are neither used nor overwritten.
"""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from jaxgt.checks import JaxgtError
from jaxgt.io import archive
from jaxgt.io.settings import fingerprint
from jaxgt.study.job import Arrays
from jaxgt.study.lanes import Lane, Run, describe_setting
from jaxgt.study.version1 import Adoption, study_fingerprint

_KIND = "checkpoint"
_PART_START_SECONDS = 5


def pack_runs(runs: Mapping[str, Run]) -> tuple[dict[str, Any], Arrays]:
    """Returns a header and stacked arrays for runs of one group, all finished or all not."""
    first = next(iter(runs.values()))
    versions = {fingerprint(each): each for run in runs.values() for each in run.versions}
    header = {
        "runs": list(runs),
        "finished": first.finished,
        "seconds": [run.seconds for run in runs.values()],
        "versions": list(versions.values()),
    }
    return header, {
        f"run.{name}": np.stack([run.arrays[name] for run in runs.values()])
        for name in first.arrays
    }


def unpack_runs(header: Mapping[str, Any], arrays: Arrays) -> dict[str, Run]:
    return {
        key: Run(
            {name.removeprefix("run."): values[row] for name, values in arrays.items()},
            header["finished"],
            header["seconds"][row],
            tuple(header["versions"]),
        )
        for row, key in enumerate(header["runs"])
    }


def _progress(run: Run) -> float:
    return np.inf if run.finished else float(run.arrays["bins_done"])


class Checkpoints:
    def __init__(self, folder: archive.PathLike) -> None:
        self.folder = archive.prepare_folder(folder)

    @contextlib.contextmanager
    def claim(self, part: str | None) -> Iterator[None]:
        """Keeps other processes out of the folder, or only out of one part of its study.

        The operating system holds the locks, so a killed process leaves none behind.
        """
        with contextlib.ExitStack() as held:
            if part is None:
                held.enter_context(self._lock("study", "this study", 0))
                for draft in self.folder.glob(".runs-*.npz.*.tmp"):  # version 1's have no lock
                    if not draft.with_suffix(archive.LOCK).exists():
                        draft.unlink(missing_ok=True)
            else:  # each part holds the whole for a moment, to see that no plain run is going on
                with self._lock("study", "this study", _PART_START_SECONDS):
                    held.enter_context(self._lock(part, part.replace("-", " "), 0))
            yield

    def _lock(self, name: str, what: str, seconds: float) -> contextlib.AbstractContextManager[Any]:
        try:
            return filelock.FileLock(self.folder / f"{name}.lock").acquire(timeout=seconds)
        except filelock.Timeout:
            raise JaxgtError(
                f"another process is running {what} in {self.folder}; wait for it to end, or "
                "choose another folder"
            ) from None

    def load(self, keys: Collection[str], study: Collection[Lane]) -> tuple[dict[str, Run], int]:
        """Returns the furthest copy of each wanted run, and the number of other runs."""
        best: dict[str, Run] = {}
        others, adoption = set(), Adoption(self.folder, study)
        for path in sorted(self.folder.glob("runs-*.npz")):
            header, arrays = archive.read(
                path,
                _KIND,
                remedy="delete it, and its runs will be computed again",
                wanted=lambda header: any(key in keys for key in adoption.keys_in(header)),
            )
            header["runs"] = adoption.keys_in(header)
            for key, run in unpack_runs(header, arrays).items():
                if key not in keys:
                    others.add(key)
                elif key not in best or _progress(run) > _progress(best[key]):
                    best[key] = run
        return best, len(others)

    def save(self, lanes: Collection[Lane], runs: Mapping[str, Run]) -> None:
        """Writes a file that is named after its runs, so it replaces only their earlier copies."""
        path = self.folder / f"runs-{fingerprint(list(runs))}.npz"
        header, arrays = pack_runs(runs)
        settings = {lane.key.partition("-")[0]: lane.setting for lane in lanes}
        header["settings"] = {key: describe_setting(setting) for key, setting in settings.items()}
        archive.write(path, _KIND, header, arrays)

    def note_shards(self, study: str, count: int) -> None:
        with archive.replacing(self._marker(study, count)):
            pass

    def shard_counts(self, study: str, lanes: Collection[Lane]) -> list[int]:
        """Returns into how many shards this study has been cut here, most recent first."""
        markers = list(self.folder.glob(self._marker(study, "*").name))
        if not markers and any(self.folder.glob("adopted-*")):
            markers += self.folder.glob(self._marker(study_fingerprint(lanes), "*").name)
        newest_first = sorted(markers, key=lambda path: -path.stat().st_mtime)
        return [int(path.name.rpartition("-")[2]) for path in newest_first]

    def _marker(self, study: str, count: int | str) -> Path:
        return self.folder / f"shards-{study}-of-{count}"

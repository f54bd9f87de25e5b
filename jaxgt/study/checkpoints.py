"""A folder of checkpoints: a file for each batch, in which runs are found by their keys.

A key covers every setting of its run, so runs of other settings are neither used nor overwritten.
"""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np

from jaxgt.checks import JaxgtError
from jaxgt.io import archive
from jaxgt.io.names import under
from jaxgt.io.settings import fingerprint
from jaxgt.study.job import Arrays
from jaxgt.study.lanes import Lane, Run
from jaxgt.study.version1 import Adoption

_KIND = "checkpoint"
_PART_START_SECONDS = 5


def pack_runs(runs: Mapping[str, Run]) -> tuple[dict[str, Any], Arrays]:
    """Returns a header and stacked arrays for runs of one group, all finished or all not."""
    versions = {fingerprint(each): each for run in runs.values() for each in run.versions}
    header = {
        "runs": list(runs),
        "finished": all(run.finished for run in runs.values()),
        "seconds": [run.seconds for run in runs.values()],
        "versions": list(versions.values()),
    }
    rows = [run.arrays for run in runs.values()]
    names = rows[0] if rows else ()
    return header, {f"run.{name}": np.stack([row[name] for row in rows]) for name in names}


def unpack_runs(header: Mapping[str, Any], arrays: Arrays) -> dict[str, Run]:
    runs, stacked = {}, under("run.", arrays)
    for row, (key, seconds) in enumerate(zip(header["runs"], header["seconds"], strict=True)):
        own = {name: values[row] for name, values in stacked.items()}
        runs[key] = Run(own, header["finished"], seconds, tuple(header["versions"]))
    return runs


def _progress(run: Run) -> float:
    return np.inf if run.finished else float(run.arrays["bins_done"])


class Checkpoints:
    """A folder, as used by this host for a study's lanes or for a shard of them."""

    def __init__(
        self, folder: archive.PathLike, lanes: list[Lane], shard: tuple[int, int] | None
    ) -> None:
        if unknown := [name for lane in lanes for name in lane.identity.unknown]:
            raise JaxgtError(
                f"a setting holds a {unknown[0]}, whose contents cannot be told from "
                "another's, so a checkpoint might give the wrong run; put its data in arrays, give "
                "the object that uses it a jaxgt_identity, or run without a folder"
            )
        if unknown := [name for lane in lanes for name in lane.identity.unknown_globals]:
            warnings.warn(
                f"your code reads {unknown[0]}, which checkpoints cannot look into; if it "
                "decides a run and has changed, use another folder",
                stacklevel=1,
            )
        self.folder, self._lanes, self._shard = archive.prepare_folder(folder), lanes, shard
        self._descriptions = {lane.setting_key: lane.description for lane in lanes}
        places = {"shard": shard} if shard else {}
        if jax.process_count() > 1:
            places["host"] = jax.process_index() + 1, jax.process_count()
        self._part = "-".join(f"{what}-{n}-of-{count}" for what, (n, count) in places.items())

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Keeps other processes out of the folder, or only out of this part of its study.

        The operating system holds the locks, so a killed process leaves none behind.
        """
        with contextlib.ExitStack() as held:
            if not self._part:
                held.enter_context(self._lock("study", "this study", 0))
                archive.remove_unlocked_drafts(self.folder, "runs-*.npz")
            else:  # each part holds the whole for a moment, to see that no plain run is going on
                with self._lock("study", "this study", _PART_START_SECONDS):
                    held.enter_context(self._lock(self._part, self._part.replace("-", " "), 0))
            yield

    def _lock(self, name: str, what: str, seconds: float) -> contextlib.AbstractContextManager[Any]:
        try:
            return filelock.FileLock(self.folder / f"{name}.lock").acquire(timeout=seconds)
        except filelock.Timeout:
            raise JaxgtError(
                f"another process is running {what} in {self.folder}; wait for it to end, or "
                "choose another folder"
            ) from None

    def load(self, lanes: list[Lane], say: Callable[[str], None]) -> dict[str, Run]:
        """Returns the furthest copy of each of these lanes' runs, and says what was found."""
        best: dict[str, Run] = {}
        keys, others = {lane.key for lane in lanes}, set()
        adoption = Adoption(self.folder, self._lanes)

        def is_wanted(header: dict[str, Any]) -> bool:
            header["runs"] = adoption.keys_in(header)
            return not keys.isdisjoint(header["runs"])

        for path in sorted(self.folder.glob("runs-*.npz")):
            remedy = "delete it, and its runs will be computed again"
            header, arrays = archive.read(path, _KIND, remedy, is_wanted)
            for key, run in unpack_runs(header, arrays).items():
                if key not in keys:
                    others.add(key)
                elif key not in best or _progress(run) > _progress(best[key]):
                    best[key] = run

        finished = {key for key, run in best.items() if run.finished}
        marker = f"shards-{fingerprint([lane.key for lane in self._lanes])}-of-"
        if self._shard:
            archive.touch(self.folder / f"{marker}{self._shard[1]}")
        elif not self._part:
            markers = [*self.folder.glob(f"{marker}*")] or adoption.shard_markers()
            self._check_shards(markers, finished)
        if best:
            say(
                f"Found {len(finished)} of {len(keys)} runs finished, and "
                f"{len(best) - len(finished)} under way, in {self.folder}."
            )
        if others and not self._part:
            say(f"Runs with other settings in {self.folder} are left alone: {len(others)}.")
        return best

    def _check_shards(self, markers: list[Path], finished: set[str]) -> None:
        """Refuses to take on a missing shard's work, since gathering may happen on a login node."""
        if not markers:
            return
        count = int(max(markers, key=lambda path: path.stat().st_mtime).name.rpartition("-")[2])
        shards = {n % count + 1 for n, lane in enumerate(self._lanes) if lane.key not in finished}
        if missing := [f"{index}/{count}" for index in sorted(shards)]:
            raise JaxgtError(
                f"shards missing or unfinished in {self.folder}: {', '.join(missing)}; "
                f"run each, as with --shard {missing[0]}, or all here with --shard 1/1"
            )

    def save(self, runs: Mapping[str, Run]) -> None:
        """Writes a file that is named after its runs, so it replaces only their earlier copies."""
        header, arrays = pack_runs(runs)
        settings = (key.partition("-")[0] for key in runs)
        header["settings"] = {key: self._descriptions[key] for key in settings}
        archive.write(self.folder / f"runs-{fingerprint(list(runs))}.npz", _KIND, header, arrays)

"""The one file format: an .npz of plain arrays with a JSON header, written and then renamed."""

import contextlib
import errno
import json
import os
import platform
import tempfile
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import filelock
import jax
import jaxlib.version
import numpy as np

from jaxgt._version import __version__
from jaxgt.checks import JaxgtError
from jaxgt.io.migrations import FORMAT_VERSION, migrate
from jaxgt.io.names import Arrays

PathLike = str | os.PathLike[str]
_HEADER = "header"
LOCK = ".jaxgt-lock"


def versions() -> dict[str, str]:
    return {
        "jaxgt": __version__,
        "jax": jax.__version__,
        "jaxlib": jaxlib.version.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "device": jax.local_devices()[0].device_kind,
    }


def _cannot_write(path: Path, error: OSError) -> JaxgtError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return JaxgtError(
            f"cannot write {path}: the disk is full; what was saved before is intact, so free "
            "some space and run the same command again"
        )
    reason = "a file is in the way" if error.errno == errno.EEXIST else error.strerror
    return JaxgtError(f"cannot write {path}: {reason}; choose a folder that you can write to")


def prepare_folder(folder: PathLike) -> Path:
    """Makes the folder and proves that it takes a file, so that long work does not end in vain."""
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"0")
        remove_abandoned_drafts(folder)
    except OSError as error:
        raise _cannot_write(folder, error) from None
    return folder


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Yields a file that takes the path's place only once all of it is on the disk."""
    path = Path(path)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned_drafts(path.parent)
        with _owning(draft, seconds=-1):
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from None


@contextlib.contextmanager
def _owning(draft: Path, seconds: float) -> Iterator[None]:
    """Holds a draft's lock, which the system frees if its writer is killed; then removes both."""
    lock = draft.with_suffix(LOCK)
    with filelock.FileLock(lock, timeout=seconds):
        try:
            yield
        finally:
            for each in (draft, lock):
                with contextlib.suppress(OSError):
                    each.unlink()


def remove_abandoned_drafts(folder: Path) -> None:
    """Clears away what killed writers left in the folder, and nothing that is being written."""
    for lock in folder.glob(f".*{LOCK}"):
        with contextlib.suppress(OSError), _owning(lock.with_suffix(".tmp"), seconds=0):
            pass


def dump(file: IO[bytes], kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    own = {"format": f"jaxgt.{kind}", "format_version": FORMAT_VERSION, "arrays": list(arrays)}
    # Not `np.savez`, whose own keywords would take arrays called "file".
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in {_HEADER: json.dumps(own | dict(header)).encode(), **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def write(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        dump(file, kind, header, arrays)


def read(
    path: PathLike,
    kind: str,
    remedy: str = "restore it from a copy",
    wanted: Callable[[dict[str, Any]], bool] = lambda header: True,
) -> tuple[dict[str, Any], Arrays]:
    """Returns the header and, if that is `wanted`, the arrays, migrated to today's version."""
    try:
        with Path(path).open("rb") as file:
            return parse(file, kind, str(path), wanted)
    except JaxgtError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise JaxgtError(f"cannot read {path}: {error.strerror}; check the path") from None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, KeyError, ValueError, RuntimeError):
        raise JaxgtError(f"{path} is truncated, damaged or no jaxgt file; {remedy}") from None


def parse(
    file: IO[bytes],
    kind: str,
    name: str,
    wanted: Callable[[dict[str, Any]], bool] = lambda header: True,
) -> tuple[dict[str, Any], Arrays]:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        header = json.loads(archive[_HEADER].item()) if _HEADER in archive else {}
        found = header.get("format", "no jaxgt header")
        if found != f"jaxgt.{kind}":
            raise JaxgtError(f"{name} holds {found}, not jaxgt.{kind}; check the path")
        if header["format_version"] > FORMAT_VERSION:
            raise JaxgtError(
                f"{name} has format version {header['format_version']}, and this jaxgt reads up to "
                f"{FORMAT_VERSION}; upgrade jaxgt"
            )
        if not wanted(header):
            return header, {}
        arrays = {member: archive[member] for member in header["arrays"]}
        # In a result, the kept states of different agents may share an array.
        return header, migrate(arrays, header["format_version"], keep_old=kind == "result")

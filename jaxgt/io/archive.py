"""The one file format: an .npz of plain arrays with a JSON header, written and then renamed."""

import contextlib
import errno
import glob
import json
import math
import os
import platform
import tempfile
import time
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
_LOCK = ".jaxgt-lock"
_NO_LOCK = OSError, NotImplementedError
_LONGEST_WRITE = 3600  # seconds


def versions() -> dict[str, str]:
    """Returns the software and the device that a file's header records."""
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
    """Makes the folder and tries writing there, so that a long run does not fail at its end."""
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
    """Yields a file that takes the path's place only once all of it is on the disk.

    Until then it is a *draft*, `.NAME.HEX.tmp`, beside a lock that says that its writer is alive.
    """
    path = Path(path)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned_drafts(path.parent)
        remove_unlocked_drafts(path.parent, glob.escape(path.name), time.time() - _LONGEST_WRITE)
        with contextlib.ExitStack() as held:
            held.callback(_remove_draft, draft)
            # The system frees the lock if we are killed. Some file systems have no locks.
            with contextlib.suppress(*_NO_LOCK):
                held.enter_context(filelock.FileLock(draft.with_suffix(_LOCK), timeout=1))
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from None


def touch(path: PathLike) -> None:
    with replacing(path):
        pass


def _remove_draft(draft: Path) -> None:
    for each in (draft, draft.with_suffix(_LOCK)):
        with contextlib.suppress(OSError):
            each.unlink()


def remove_abandoned_drafts(folder: Path) -> None:
    """Clears away what killed writers left in the folder, and nothing that is being written."""
    for lock in folder.glob(f".*{_LOCK}"):
        with contextlib.suppress(*_NO_LOCK), filelock.FileLock(lock, timeout=0):
            _remove_draft(lock.with_suffix(".tmp"))


def remove_unlocked_drafts(folder: Path, pattern: str, before: float = math.inf) -> None:
    """Clears away these files' drafts that have no lock, such as version 1's, up to a time."""
    for draft in folder.glob(f".{pattern}.{'[0-9a-f]' * 8}.tmp"):
        with contextlib.suppress(OSError):
            if draft.stat().st_mtime < before and not draft.with_suffix(_LOCK).exists():
                draft.unlink()


def dump(file: IO[bytes], kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Writes the header and the arrays to an open file, in the format "jaxgt.KIND"."""
    own = {"format": f"jaxgt.{kind}", "format_version": FORMAT_VERSION, "arrays": list(arrays)}
    dtypes = {name: np.asarray(values).dtype for name, values in arrays.items()}
    # NumPy saves bfloat16 and its kin as bare bytes.
    own["dtypes"] = {name: dtype.name for name, dtype in dtypes.items() if dtype.isbuiltin == 2}
    # Not `np.savez`, whose own keywords would take arrays called "file".
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in {_HEADER: json.dumps(own | dict(header)).encode(), **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def write(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Writes the header and the arrays to a path, atomically."""
    with replacing(path) as file:
        dump(file, kind, header, arrays)


def read(
    path: PathLike | IO[bytes],
    kind: str,
    remedy: str = "restore it from a copy",
    wanted: Callable[[dict[str, Any]], bool] = lambda header: True,
) -> tuple[dict[str, Any], Arrays]:
    """Returns the header and, if that is `wanted`, the arrays, migrated to today's version."""
    try:
        with np.lib.npyio.NpzFile(path, allow_pickle=False) as archive:  # type: ignore[arg-type]
            header = json.loads(archive[_HEADER].item()) if _HEADER in archive else {}
            found = header.get("format", "no jaxgt header")
            if found != f"jaxgt.{kind}":
                raise JaxgtError(f"{path} holds {found}, not jaxgt.{kind}; check the path")
            version = header["format_version"]
            if version > FORMAT_VERSION:
                raise JaxgtError(
                    f"{path} has format version {version}, and this jaxgt reads up to "
                    f"{FORMAT_VERSION}; upgrade jaxgt"
                )
            arrays = {name: archive[name] for name in header["arrays"]} if wanted(header) else {}
        for name in arrays.keys() & header.get("dtypes", {}):
            arrays[name] = arrays[name].view(header["dtypes"][name])
        # In a result, the kept states of different agents may share an array.
        return header, migrate(arrays, version, keep_old=kind == "result")
    except JaxgtError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise JaxgtError(f"cannot read {path}: {error.strerror}; check the path") from None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, KeyError, ValueError, RuntimeError):
        raise JaxgtError(f"{path} is truncated, damaged or no jaxgt file; {remedy}") from None

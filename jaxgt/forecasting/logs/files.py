"""Opening a file that may be compressed, and decoding its text."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from jaxgt.checks import JaxgtError

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_OPENERS |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_MAX_LINE = 2**20


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


# A handler, and not a guess from a sample, since the first "°" may come at any line.
codecs.register_error("jaxgt.cp1252", _as_windows_1252)


@contextlib.contextmanager
def open_bytes(path: Path, member: str = "") -> Iterator[IO[bytes]]:
    """Opens a file, or a member of a zip archive. Any failure to read it raises `JaxgtError`."""
    try:
        if path.exists() and not path.is_file():
            raise JaxgtError(f"{path} is a folder or a pipe; pass a file")
        with path.open("rb") as raw:
            magic = next(filter(raw.peek(8).startswith, _OPENERS), None)
            file = _OPENERS[magic](raw) if magic else raw
            with zipfile.ZipFile(file).open(member) if member else file as stream:
                yield stream
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise JaxgtError(f"cannot read {path}: {error.strerror}; check the path") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeError):
        raise JaxgtError(f"{path} is truncated or damaged; copy it again") from None


def _encoding(start: bytes) -> tuple[str, str]:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16", "strict"
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) > len(start) / 4 >= start.count(b"\0\0"):
            return encoding, "strict"
    return "utf-8-sig", "jaxgt.cp1252"


def read_lines(path: Path) -> Iterator[str]:
    with open_bytes(path) as file:
        encoding, errors = _encoding(file.read(1024))
        file.seek(0)
        with io.TextIOWrapper(file, encoding, errors) as text:
            for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
                if "\0" in line:
                    raise JaxgtError(
                        f"{path}, line {number}: this is not text; export it as plain text"
                    )
                if len(line) == _MAX_LINE:
                    raise JaxgtError(
                        f"{path}, line {number}: it has over a million characters, so too many "
                        "columns; give each step a line of its own"
                    )
                yield line.removeprefix("\ufeff")  # as in files that were joined

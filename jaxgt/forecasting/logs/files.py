"""Opening a file that may be packed, and reading its text within limits."""

import contextlib
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import chardet
from xopen import xopen

from jaxgt.checks import JaxgtError

MAX_LINE = 90_000  # characters
_CHUNK, _MAX_CELL_LINES = 2**21, 100
_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"


@contextlib.contextmanager
def open_bytes(path: Path, member: str = "") -> Iterator[IO[bytes]]:
    """Opens a file, or a member of a zip archive. Any failure to read it raises `JaxgtError`."""
    try:
        if path.exists() and not path.is_file():
            raise JaxgtError(f"{path} is a folder or a pipe; pass a file")
        with (  # without its name, so that its content tells how it is packed
            os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb") as raw,
            xopen(raw, "rb", threads=0) as file,
            zipfile.ZipFile(file).open(member) if member else file as stream,
        ):
            yield stream
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise JaxgtError(f"cannot read {path}: {error.strerror}; check the path") from None
    except RuntimeError:  # from `zipfile`
        raise JaxgtError(f"{path} has a password, or is packed in a rare way; unpack it") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeError):
        raise JaxgtError(f"{path} is truncated or damaged; copy it again") from None


def find_encoding(path: Path, member: str = "") -> str:
    with open_bytes(path, member) as file:
        sample = file.read(2**17).replace(bytes(4), b"")  # runs of NULs would look binary
    found = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    return "utf-8" if found in ("ascii", None) else str(found)


def read_chunks(path: Path, encoding: str, member: str = "") -> Iterator[str]:
    """Yields whole lines, a few megabytes at a time, without NULs or byte-order marks."""
    with open_bytes(path, member) as file, io.TextIOWrapper(file, encoding, "replace") as text:
        done = 0
        while chunk := text.read(_CHUNK) + text.readline(_CHUNK):
            for _ in range(_MAX_CELL_LINES if chunk.count('"') % 2 else 0):  # a quoted cell goes on
                chunk += text.readline(MAX_LINE) if chunk.count('"') % 2 else ""
            chunk = chunk.replace("\0", "").replace("\ufeff", "")
            lengths = list(map(len, chunk.split("\n")))
            if max(lengths) > MAX_LINE:
                raise JaxgtError(
                    f"{path}, line {done + lengths.index(max(lengths)) + 1}: it is past the limit "
                    f"of {MAX_LINE:,} characters; give each step a line, without long text"
                )
            done += len(lengths) - 1
            yield from filter(None, [chunk])

"""Opening a file that may be packed, and reading its text within limits."""

import contextlib
import io
import itertools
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
_MAX_NULS = 2**22  # a logger that loses power leaves runs of them
_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"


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
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeError):
        raise JaxgtError(f"{path} is truncated or damaged; copy it again") from None


def find_encoding(path: Path, start: bytes) -> str:
    sample = start.replace(bytes(4), b"")
    if not (found := chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]):
        raise JaxgtError(f"{path} is not text; export it as plain text, or pass its --encoding")
    return found


def read_lines(path: Path, member: str, encoding: str) -> Iterator[str]:
    with open_bytes(path, member) as file, io.TextIOWrapper(file, encoding, "replace") as text:
        for number in itertools.count(1):
            if not (raw := text.readline(_MAX_NULS)):
                return
            line = raw.replace("\0", "").removeprefix("\ufeff")  # as in files that were joined
            if len(line) > MAX_LINE or len(raw) == _MAX_NULS:
                raise JaxgtError(
                    f"{path}, line {number}: it is past the limit of {MAX_LINE:,} characters; give "
                    "each step a line of its own, without long text or spare columns"
                )
            yield line

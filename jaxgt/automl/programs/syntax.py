"""Programs and examples as people write them, with errors that give a position."""

import re

import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError

INSTRUCTIONS = "+-<>[]."
MARKS = "'*^/"
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[nt\\])?")


def _error_at(what: str, text: str, index: int, problem: str) -> JaxgtError:
    """Returns an error that names the character at `index`, its position and its problem."""
    line, column = text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index)
    place = f"line {line}, column {column}" if "\n" in text else f"character {column}"
    return JaxgtError(f"{what}, {place}: {text[index]!r} {problem}")


def check_program(text: str, reflective: bool, what: str = "the program") -> None:
    """Refuses a malformed program. In the reflective dialect, any other character is allowed."""
    open_at = []
    for word in re.finditer(f".[{MARKS}]?" if reflective else ".", text, re.DOTALL):
        index, character = word.start(), word[0][0]
        if not (character.isascii() and character != "\0"):
            raise _error_at(what, text, index, "is not printable ASCII; remove it")
        if reflective and character in MARKS:
            raise _error_at(what, text, index, "is a mark with no character before it; add one")
        if word[0] == "[":
            open_at.append(index)
        elif word[0] == "]":
            if not open_at:
                raise _error_at(what, text, index, "closes no loop; remove it, or add a [")
            open_at.pop()
        elif not (reflective or character in INSTRUCTIONS or character.isspace()):
            raise _error_at(what, text, index, f"is no instruction; use {' '.join(INSTRUCTIONS)}")
    if open_at:
        raise _error_at(what, text, open_at[-1], "is never closed; add a ]")


def unescaped(text: str, what: str) -> bytes:
    r"""Encodes text as UTF-8, in which \xNN is any byte, beside \n, \t and \\."""
    raw = text.encode(errors="surrogateescape")

    def byte(match: re.Match[bytes]) -> bytes:
        if not match[1]:
            index = len(raw[: match.start()].decode(errors="surrogateescape"))
            raise _error_at(what, text, index, r"starts no escape; write \xNN, \n, \t or \\")
        return match[0].decode("unicode_escape").encode("latin-1")

    return _ESCAPE.sub(byte, raw)


def padded(data: bytes, size: int, what: str) -> NDArray[np.uint8]:
    if len(data) > size:
        raise JaxgtError(f"{what} has {len(data)} bytes, and the room ends at byte {size}")
    return np.frombuffer(data.ljust(size, b"\0"), np.uint8)


def as_text(code: NDArray[np.uint8]) -> str:
    return bytes(np.asarray(code, np.uint8)).replace(b"\0", b"").decode("latin-1")

"""The benchmark's action files: a letter for each step, from a to r, or R for a reset."""

import os
import re
from pathlib import Path

from jaxgt.checks import JaxgtError

RESET, FIRST = ord("R"), ord("a")
_MOST_BYTES = 2**28


def file_name(game: str) -> str:
    return f"{game}NoFrameskip-v4.txt"


def action_files(given: object, games: tuple[str, ...]) -> list[Path]:
    """Returns each game's file, from the path of their folder or of the one game's file."""
    if not isinstance(given, str | os.PathLike):
        raise JaxgtError(f"actions is a {type(given).__name__}; pass the path of a folder or file")
    path = Path(given).expanduser()
    if path.is_dir():
        return [path / file_name(game) for game in games]
    is_anothers = path.name.endswith(file_name("")) and path.name != file_name(games[0])
    if path.is_file() and (len(games) > 1 or is_anothers):
        raise JaxgtError(f"{path} is not the file of {' and '.join(games)}; pass their folder")
    return [path] * len(games)


def read_actions(path: Path, game: str, num_actions: int, steps: int) -> bytes:
    """Returns the letters of so many steps. The file's first is skipped, as the benchmark does."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise JaxgtError(f"{path} is over {_MOST_BYTES >> 20} MB; pass an action file")
        letters = "".join(path.read_text("utf-8-sig").split())
    except OSError as error:
        raise JaxgtError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeError:
        raise JaxgtError(f"{path} is not UTF-8 text; pass a plain action file") from None
    last = chr(FIRST + num_actions - 1)
    if wrong := re.search(f"[^Ra-{last}]", letters):
        raise JaxgtError(
            f"{path} has {wrong[0]!r} as letter {wrong.start() + 1:,}, but {game}'s actions are a "
            f"to {last}, and R; it is damaged, or of another game"
        )
    if len(letters) <= steps:
        raise JaxgtError(
            f"{path} has {len(letters):,} letters, and {steps:,} steps need one more than that; it "
            "may be cut short, or ask for fewer steps"
        )
    return letters[1 : steps + 1].encode()

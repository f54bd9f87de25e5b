"""One game on the emulator, played once, in chunks that are kept compressed in a temporary file.

So the runs of a study share the emulator's work, and each may be at another step.
"""

import atexit
import functools
import math
import tempfile
import threading
import weakref
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError, check_names
from jaxgt.problems.atari.actions import FIRST, RESET
from jaxgt.problems.atari.screens import LARGE, SMALL, binned, shrunk

CHUNK = 128  # steps
_SEED = 1731038949  # the benchmark's seed of the emulator
_HELD = 4  # the steps for which a random action is held


def step_bytes(pixels: bool) -> int:
    """Returns the bytes of a step: its screen, the reward's sign plus 1, and the last action."""
    return math.prod(LARGE if pixels else SMALL) + 2


def _emulator(game: str) -> Any:
    try:
        import ale_py
        from ale_py import roms
    except ImportError:
        raise JaxgtError('Atari needs its emulator; run pip install -e ".[atari]"') from None
    known = {rom.title().replace("_", ""): rom for rom in roms.get_all_rom_ids()}
    check_names([game], known, "game")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    emulator = ale_py.ALEInterface()
    path = roms.get_rom_path(known[game])
    if path is None or emulator.isSupportedROM(path) is None:
        raise JaxgtError(f"the emulator cannot play {game} alone; choose another game")
    emulator.setInt("random_seed", _SEED)
    emulator.setInt("frame_skip", 1)
    emulator.setFloat("repeat_action_probability", 0)
    emulator.loadROM(path)
    emulator.reset_game()
    return emulator


@functools.cache
def count_actions(game: str) -> int:
    return len(_emulator(game).getMinimalActionSet())


class Replay:
    """Plays the letters of `policy`, or if that is a seed, random actions."""

    def __init__(self, game: str, policy: bytes | int) -> None:
        self._emulator, self._lock = _emulator(game), threading.Lock()
        self._actions = self._emulator.getMinimalActionSet()
        self._random = np.random.default_rng(policy) if isinstance(policy, int) else None
        self.letters = bytearray(b"" if isinstance(policy, int) else policy)
        self._last_action, self._places = 0, list[list[tuple[int, int]]]()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the replay)
        weakref.finalize(self, self._file.close).atexit = False

    def chunk(self, index: int, pixels: bool) -> NDArray[np.uint8]:
        """Returns a row for each of the chunk's steps."""
        with self._lock:
            while len(self._places) <= index:
                self._places.append([self._stored(rows) for rows in self._play()])
            start, size = self._places[index][pixels]
            self._file.seek(start)
            packed = self._file.read(size)
        rows = np.frombuffer(bytearray(zlib.decompress(packed)), np.uint8).reshape(CHUNK, -1)
        for step in range(1, CHUNK):
            rows[step] ^= rows[step - 1]
        return rows

    def _stored(self, rows: NDArray[np.uint8]) -> tuple[int, int]:
        """Appends the rows to the file, compressed, and returns their offset and size there."""
        changes = np.vstack([rows[:1], rows[1:] ^ rows[:-1]])  # which are nearly all 0
        return self._file.seek(0, 2), self._file.write(zlib.compress(changes.tobytes(), 1))

    def _letter(self, step: int) -> int:
        if self._random is None:
            return self.letters[step] if step < len(self.letters) else FIRST
        action = self._last_action if step % _HELD else self._random.integers(len(self._actions))
        self.letters.append(RESET if self._emulator.game_over() else FIRST + int(action))
        return self.letters[-1]

    def _play(self) -> list[NDArray[np.uint8]]:
        """Emulates the next chunk, and returns its rows without `pixels` and with."""
        emulator, first = self._emulator, CHUNK * len(self._places)
        screens = np.empty((CHUNK, *emulator.getScreenDims()), np.uint8)
        notes = np.ones((CHUNK, 2), np.uint8)
        for step in range(CHUNK):
            if (letter := self._letter(first + step)) == RESET:
                emulator.reset_game()
            else:
                self._last_action = letter - FIRST
                notes[step, 0] = np.sign(emulator.act(self._actions[self._last_action])) + 1
            notes[step, 1] = self._last_action
            emulator.getScreenGrayscale(screens[step])
        # A few games have taller screens.
        return [np.hstack([read(screens[:, :210]), notes]) for read in (shrunk, binned)]


_replay = functools.lru_cache(maxsize=64)(Replay)
_opening, _exiting = threading.Lock(), threading.Event()


def replay(game: str, policy: bytes | int) -> Replay:
    """Returns this process's one replay of the game under this policy."""
    with _opening:
        return _replay(game, policy)


def chunk_of(game: str, policy: bytes | int, index: int, pixels: bool) -> NDArray[np.uint8]:
    if _exiting.is_set():  # an interrupted loop runs on, but nothing will read its result
        return np.zeros((CHUNK, step_bytes(pixels)), np.uint8)
    return replay(game, policy).chunk(index, pixels)


@atexit.register
def _close() -> None:
    """Lets go of the emulators, which would otherwise report a leak."""
    _exiting.set()
    _replay.cache_clear()

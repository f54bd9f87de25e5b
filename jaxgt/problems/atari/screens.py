"""The benchmark's two readings of a grey screen of 210 × 160."""

import numpy as np
from numpy.typing import NDArray

SMALL, LARGE, BINS = (16, 16), (105, 80), 32
_ACROSS, _DOWN = 3, 480  # the authors' offsets in the flat screen, so a row's end wraps round


def _bilinear(source: int, target: int) -> NDArray[np.float32]:
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    return np.asarray(np.maximum(1 - np.abs(centres[:, None] - np.arange(source)), 0), np.float32)


def shrunk(screens: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Returns 256 grey levels for each screen, by bilinear interpolation."""
    down, across = map(_bilinear, screens.shape[1:], SMALL)
    rows, columns = down.any(axis=0), across.any(axis=0)
    small = down[:, rows] @ screens[:, rows][..., columns] @ across[:, columns].T
    return np.asarray(np.rint(small), np.uint8).reshape(len(screens), -1)


def binned(screens: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Returns 8,400 bins for each screen, each of a mean of four pixels."""
    flat = np.pad(screens.reshape(len(screens), -1), ((0, 0), (0, _ACROSS + _DOWN)))
    sums = np.zeros((len(screens), *LARGE), np.uint16)
    for offset in (0, _ACROSS, _DOWN, _ACROSS + _DOWN):
        sums += flat[:, offset : offset + screens[0].size].reshape(screens.shape)[:, ::2, ::2]
    return np.asarray(sums // (4 * 256 // BINS), np.uint8).reshape(len(screens), -1)

"""Timing several pieces of work against each other."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

K = TypeVar("K")
Work = Callable[[], int]  # it waits for its results, and says how many units it did


def seconds_a_unit(
    ways: Mapping[K, Work], turns: int, warm_up: int = 1
) -> dict[K, NDArray[np.float64]]:
    """Returns each way's times. They take turns, so that a drift in speed cancels in a ratio."""
    print("Timing. Keep the machine idle, or press Ctrl-C: all else is saved.", flush=True)
    seconds: dict[K, list[float]] = {name: [] for name in ways}
    for name in [*ways] * (warm_up + turns):
        start = time.perf_counter()
        units = ways[name]()
        seconds[name].append((time.perf_counter() - start) / units)
    return {name: np.array(own[warm_up:]) for name, own in seconds.items()}

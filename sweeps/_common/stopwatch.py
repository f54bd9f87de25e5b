"""Timing several pieces of work against each other."""

import time
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

Work = Callable[[], int]  # it waits for its results, and says how many units it did
Seconds = dict[str, NDArray[np.float64]]


def seconds_a_unit(ways: Mapping[str, Work], turns: int, warm_up: int = 1) -> Seconds:
    """They take turns, so that a drift in the machine's speed leaves their ratios alone."""
    print("Timing. Keep the machine idle, or press Ctrl-C: all else is saved.", flush=True)
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for name in [*ways] * (warm_up + turns):
        start = time.perf_counter()
        units = ways[name]()
        seconds[name].append((time.perf_counter() - start) / units)
    return {name: np.array(own[warm_up:]) for name, own in seconds.items()}

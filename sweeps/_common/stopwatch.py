"""Timing several pieces of work against each other."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import jax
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


class Scan(NamedTuple):
    predictions: Callable[[], jax.Array]
    costs: dict[str, float]

    def work(self) -> int:
        return len(self.predictions().block_until_ready())


def compiled_scan(agent: Any, params: Any, stream: Any) -> Scan:
    """Compiles a user's own scan over a stream in memory, from the agent's first step."""
    stream, state = jax.device_put(stream), agent.init(params, jax.random.key(0))

    def run(params: Any, state: Any, stream: Any) -> Any:
        def step(state: Any, sample: Any) -> Any:
            state, info = agent.step(params, state, *sample)
            return state, info.prediction

        return jax.lax.scan(step, state, stream)

    began = time.perf_counter()
    program = jax.jit(run).lower(params, state, stream).compile()
    costs = {"compile_seconds": time.perf_counter() - began}
    costs["state_megabytes"] = sum(leaf.nbytes for leaf in jax.tree.leaves(state)) / 1e6
    return Scan(lambda: program(params, state, stream)[1], costs)

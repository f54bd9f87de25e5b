"""The time that an update takes."""

import functools
import time
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxgt.cli.terminal import Rows
from jaxgt.study.training import Params, Training
from sweeps import _intervals

TURNS, _UPDATES = 8, 20


@functools.partial(jax.jit, static_argnums=0)
def _train(job: Training) -> Any:
    params = Params(step_size=1e-3)
    start = job.init(params, jax.random.key(0))
    return lax.fori_loop(0, _UPDATES, lambda _, state: job.step(params, state)[0], start)


def costs(jobs: dict[str, Training], baseline: str) -> Rows:
    """The jobs take turns, so that a drift in the machine's speed leaves their ratios alone."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for name in [*jobs] * (1 + TURNS):
        start = time.perf_counter()
        jax.block_until_ready(_train(jobs[name]))
        seconds[name].append(time.perf_counter() - start)
    warm = {name: np.array(own[1:]) for name, own in seconds.items()}
    return [
        {"model": name, "ms_an_update": 1e3 * float(np.median(own)) / _UPDATES}
        | _intervals.of_ratio(own, warm[baseline])
        for name, own in warm.items()
    ]

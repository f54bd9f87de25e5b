"""The time that an update takes."""

import functools
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxgt.automl.training import Params, Training
from jaxgt.cli.terminal import Rows
from sweeps._common import intervals
from sweeps._common.stopwatch import seconds_a_unit

TURNS, _UPDATES = 8, 20


@functools.partial(jax.jit, static_argnums=0)
def _train(job: Training) -> Any:
    params = Params(step_size=1e-3)
    start = job.init(params, jax.random.key(0))
    return lax.fori_loop(0, _UPDATES, lambda _, state: job.step(params, state)[0], start)


def costs(jobs: dict[str, Training], baseline: str) -> Rows:
    """Each job's time, and its ratio to the baseline's."""

    def work(job: Training) -> int:
        jax.block_until_ready(_train(job))
        return _UPDATES

    ways = {name: functools.partial(work, job) for name, job in jobs.items()}
    warm = seconds_a_unit(ways, TURNS)
    return [
        {"model": name, "ms_an_update": 1e3 * float(np.median(own))}
        | intervals.of_ratio(own, warm[baseline])
        for name, own in warm.items()
    ]

"""The time that PPO takes with each memory: to compile, for a step, and for the study's runs."""

import argparse
import time
from typing import Any

import jax
import numpy as np

from jaxgt.cli.terminal import one_line_errors
from sweeps._common import ppo
from sweeps._common.command import Parser, start
from sweeps._common.output import Row
from sweeps._common.stopwatch import Work, seconds_a_unit

NAME = "ppo_cost"
_UPDATES = 8  # in a turn


def compiled(task: str, method: str) -> tuple[Work, float]:
    """Returns work that goes on training from turn to turn, and the seconds to compile it."""
    job, params = ppo.setting(task, method, ppo.STEPS, **ppo.tuned(task, method))[:2]
    began = time.perf_counter()
    state = job.init(params, jax.random.key(0))
    step: Any = jax.jit(job.step).lower(params, state).compile()
    seconds = time.perf_counter() - began

    def work() -> int:
        nonlocal state
        for _ in range(_UPDATES):
            state, _ = step(params, state)
        jax.block_until_ready(state)
        return _UPDATES * ppo.UPDATE

    return work, seconds


def measure(task: str, flags: argparse.Namespace) -> list[Row]:
    ways, rows = {method: compiled(task, method) for method in ppo.request(flags).methods}, []
    times = seconds_a_unit({name: way[0] for name, way in ways.items()}, 3 if flags.full else 1)
    steps = (flags.seeds or 5) * ppo.TASKS[task].length * ppo.STEPS
    for method, (_, compiling) in ways.items():
        step = float(np.median(times[method]))
        costs = {"microseconds": 1e6 * step, "compile_seconds": compiling}
        rows.append(
            {"task": task, "method": method} | costs | {"seconds": compiling + steps * step}
        )
    return rows


@one_line_errors()
def main() -> None:
    ppo.add_flags(parser := Parser(NAME, __doc__, "every task and method, for longer"))
    flags = parser.parse_args()
    output = start(NAME, flags)
    jax.config.update("jax_enable_compilation_cache", False)
    output.table("", [row for task in ppo.request(flags).tasks for row in measure(task, flags)])
    output.list_files()


if __name__ == "__main__":
    main()

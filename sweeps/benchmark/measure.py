"""Times one case of the benchmark, in a process of its own, turn about with the C baseline."""

import contextlib
import functools
import json
import os
import sys
import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxgt
from jaxgt.base import Params, Predictor, State
from sweeps._common.c_baseline import run_baseline
from sweeps._common.stopwatch import Work, seconds_a_unit


class Case(NamedTuple):
    # "vmap" is a user's own jit(vmap(scan)). The rest use the runner, and "plain" never its kernel.
    driver: str
    agent: str
    problem: str
    traces: int
    sizes: list[tuple[int, int, int]]  # cores, lanes, trials; peak memory is of all sizes so far
    turns: int


def _parts(case: Case) -> tuple[Predictor, jaxgt.TraceConditioning | jaxgt.TracePatterning]:
    patterning = case.problem == "patterning"
    problem = jaxgt.TracePatterning() if patterning else jaxgt.TraceConditioning()
    make = getattr(jaxgt.Agent, case.agent)
    return make(problem.num_inputs, case.traces, 60 if patterning else 0), problem


def _study(used: set[str], case: Case, cores: int, lanes: int, trials: int) -> Work:
    study = jaxgt.prediction_study(*_parts(case), seeds=lanes, trials=trials)
    devices = jax.local_devices()[:cores]
    backend = "plain" if case.driver == "plain" else "auto"

    def run() -> int:
        result = study.run(progress=False, devices=devices, backend=backend)
        used.update(result.backends)
        return int(result["steps"].sum())

    return run


def _vmap(case: Case, cores: int, lanes: int, trials: int) -> Work:
    agent, problem = _parts(case)
    problem_params: Params = problem.params()
    steps = problem.steps(problem_params, trials)

    def run(params: Params, key: jax.Array) -> jax.Array:
        def step(carry: State, _: None) -> tuple[State, jax.Array]:
            problem_state, (observation, cumulant) = problem.step(problem_params, carry[0])
            state, info = agent.step(params, carry[1], observation, cumulant)
            return (problem_state, state), info.prediction

        problem_key, agent_key = jax.random.split(key)
        start = problem.init(problem_params, problem_key), agent.init(params, agent_key)
        return jax.lax.scan(step, start, length=steps)[1]

    compiled = jax.jit(jax.vmap(run))
    params = jax.tree.map(lambda value: jnp.full(lanes, value), agent.params())
    keys = jax.random.split(jax.random.key(0), lanes)
    return lambda: int(compiled(params, keys).block_until_ready().size)


def _baseline(program: str, case: Case, cores: int, lanes: int, trials: int) -> Work:
    settings = [f"traces={case.traces}"]
    settings += ["patterning=1"] if case.problem == "patterning" else []
    settings += ["period=100", "onsets=0", "weighted=1"] if case.agent == "paced" else []
    return lambda: run_baseline(program, cores, lanes, trials, *settings)


def _peak_megabytes() -> float:
    if sys.platform == "win32":
        return float("nan")
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(case: Case, program: str) -> list[dict[str, Any]]:
    """Returns each size's medians. Ratios are taken within a turn, as a machine's speed drifts."""
    most_cores = max(cores for cores, _, _ in case.sizes)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:most_cores])
    jaxgt.configure_cpu(most_cores)
    jax.config.update("jax_enable_compilation_cache", False)  # compiling is timed too
    backends: set[str] = set()
    make = _vmap if case.driver == "vmap" else functools.partial(_study, backends)
    ways, firsts = {}, []
    for index, size in enumerate(case.sizes):
        ways["ours", index] = run = make(case, *size)
        start, steps = time.perf_counter(), run()
        firsts.append((time.perf_counter() - start, steps, _peak_megabytes()))
        if program:
            ways["C", index] = _baseline(program, case, *size)
    seconds = seconds_a_unit(ways, case.turns, warm_up=0)

    def row(index: int, first: float, steps: int, peak: float) -> dict[str, Any]:
        ours, theirs = seconds["ours", index], seconds.get(("C", index), np.nan)
        return {
            **{name: getattr(case, name) for name in ("driver", "agent", "problem", "traces")},
            **dict(zip(("cores", "lanes", "trials"), case.sizes[index], strict=True)),
            "steps_per_s": 1 / np.median(ours),
            "ns": 1e9 * np.median(ours),
            "c_ns": 1e9 * np.median(theirs),
            "ratio_to_c": np.median(ours / theirs),
            "speedup": np.median(seconds["ours", 0] / ours),
            "c_speedup": np.median(seconds.get(("C", 0), np.nan) / theirs),
            # The other sizes may share the first one's compilation.
            "compile_s": np.nan if index else max(0, first - steps * np.median(ours)),
            "peak_mb": peak,
            "backend": "".join(backends) or "plain",
            "device": jax.local_devices()[0].device_kind,
        }

    return [row(index, *first) for index, first in enumerate(firsts)]


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    with contextlib.suppress(KeyboardInterrupt):
        print(json.dumps(measure(Case(*request[0]), request[1])))

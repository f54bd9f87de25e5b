"""Times one case of the benchmark, in a process of its own, turn about with the C baseline."""

import contextlib
import functools
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxgt
from sweeps._common.c_baseline import run_baseline


class Case(NamedTuple):
    # "vmap" is a user's own jit(vmap(scan)). The rest use the runner, and "plain" never its kernel.
    driver: str
    agent: str
    problem: str
    traces: int
    sizes: list[tuple[int, int, int]]  # cores, lanes, trials; peak memory is of all sizes so far
    turns: int


def _parts(case: Case) -> tuple[Any, Any]:
    patterning = case.problem == "patterning"
    problem = jaxgt.TracePatterning() if patterning else jaxgt.TraceConditioning()
    make = getattr(jaxgt.Agent, case.agent)
    return make(problem.num_inputs, case.traces, 60 if patterning else 0), problem


def _study(used: set[str], case: Case, cores: int, lanes: int, trials: int) -> Callable[[], float]:
    study = jaxgt.prediction_study(*_parts(case), seeds=lanes, trials=trials)
    devices = jax.local_devices()[:cores]
    backend = "plain" if case.driver == "plain" else "auto"

    def run() -> float:
        result = study.run(progress=False, devices=devices, backend=backend)
        used.update(result.backends)
        return float(result["steps"].sum())

    return run


def _vmap(case: Case, cores: int, lanes: int, trials: int) -> Callable[[], float]:
    agent, problem = _parts(case)
    problem_params = problem.params()
    steps = problem.steps(problem_params, trials)

    def run(params: Any, key: jax.Array) -> jax.Array:
        def step(carry: tuple[Any, Any], _: None) -> tuple[tuple[Any, Any], jax.Array]:
            problem_state, (observation, cumulant) = problem.step(problem_params, carry[0])
            state, info = agent.step(params, carry[1], observation, cumulant)
            return (problem_state, state), info.prediction

        problem_key, agent_key = jax.random.split(key)
        start = problem.init(problem_params, problem_key), agent.init(params, agent_key)
        return jax.lax.scan(step, start, length=steps)[1]

    compiled = jax.jit(jax.vmap(run))
    params = jax.tree.map(lambda value: jnp.full(lanes, value), agent.params())
    keys = jax.random.split(jax.random.key(0), lanes)
    return lambda: float(compiled(params, keys).block_until_ready().size)


def _baseline(program: str, case: Case, cores: int, lanes: int, trials: int) -> Callable[[], float]:
    settings = [f"traces={case.traces}"]
    settings += ["patterning=1"] if case.problem == "patterning" else []
    settings += ["period=100", "onsets=0", "weighted=1"] if case.agent == "paced" else []
    return lambda: run_baseline(program, cores, lanes, trials, *settings)


def _seconds_a_step(run: Callable[[], float]) -> float:
    start = time.perf_counter()
    steps = run()
    return (time.perf_counter() - start) / steps


def _peak_megabytes() -> float:
    if sys.platform == "win32":
        return float("nan")
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(case: Case, program: str) -> list[dict[str, Any]]:
    """Medians over turns. Ratios are taken within a turn, since a shared machine's speed drifts."""
    most_cores = max(cores for cores, _, _ in case.sizes)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:most_cores])
    jaxgt.configure_cpu(most_cores)
    jax.config.update("jax_enable_compilation_cache", False)  # compiling is timed too
    backends: set[str] = set()
    make = _vmap if case.driver == "vmap" else functools.partial(_study, backends)
    rows: list[dict[str, Any]] = []
    runs = [make(case, *size) for size in case.sizes]
    firsts = []
    for run in runs:
        start = time.perf_counter()
        steps = run()
        firsts.append((time.perf_counter() - start, steps, _peak_megabytes()))
    baselines = [_baseline(program, case, *size) for size in case.sizes if program]
    turns: list[list[tuple[float, float]]] = []
    for _ in range(case.turns):
        turns.append(
            [
                (_seconds_a_step(run), _seconds_a_step(baselines[index]) if program else np.nan)
                for index, run in enumerate(runs)
            ]
        )
    ours, theirs = np.transpose(turns, (2, 1, 0))
    for size, (first, steps, peak), our, their in zip(
        case.sizes, firsts, ours, theirs, strict=True
    ):
        rows.append(
            {name: getattr(case, name) for name in ("driver", "agent", "problem", "traces")}
            | dict(zip(("cores", "lanes", "trials"), size, strict=True))
            | {
                "steps_per_s": 1 / np.median(our),
                "ns": 1e9 * np.median(our),
                "c_ns": 1e9 * np.median(their),
                "ratio_to_c": np.median(our / their),
                "speedup": np.median(ours[0] / our),
                "c_speedup": np.median(theirs[0] / their),
                # The other sizes may share the first one's compilation.
                "compile_s": np.nan if rows else max(0, first - steps * np.median(our)),
                "peak_mb": peak,
                "backend": "".join(backends) or "plain",
                "device": jax.local_devices()[0].device_kind,
            }
        )
    return rows


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    with contextlib.suppress(KeyboardInterrupt):
        print(json.dumps(measure(Case(*request[0]), request[1])))

"""How the time, compiling and memory of Agent.v2 and SwiftTD grow with the inputs.

If the authors' `swifttd` package is installed, it is timed and compared on the same streams.
"""

import importlib
import importlib.util
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

import jaxgt
from jaxgt.cli.terminal import count, one_line_errors
from sweeps._common.command import Parser, start
from sweeps._common.output import Row
from sweeps._common.stopwatch import Work, compiled_scan, seconds_a_unit

NAME = "wide_cost"
_DENSE, _SPARSE = (275, 5000, 50_000, 250_000), ((250_000, 50), (2_500_000, 50))
_NUMBERS = {"discount": 0.98, "step_size": 1e-5}
_SAMPLES, _MOST_BYTES = 64, 2**29
Stream = tuple[NDArray[Any], NDArray[np.float32]]


def random_stream(inputs: int, active: int | None, steps: int) -> Stream:
    """Returns random bits or indices, of which a few say when a reward comes."""
    rng = np.random.default_rng(0)
    if active:
        seen = np.array([rng.choice(inputs, active, replace=False) for _ in range(steps)], np.int32)
    else:
        seen = rng.integers(0, 2, (steps, inputs), np.uint8)
    return seen, np.roll(seen[:, 0] % 2, 1).astype(np.float32)


def pixel_stream(steps: int) -> Stream:
    problem = jaxgt.Atari("SpaceInvaders", pixels=True, rows=steps)
    params = problem.params()
    first = problem.init(params, None)
    samples = jax.lax.scan(lambda state, _: problem.step(params, state), first, length=steps)[1]
    return np.asarray(samples[0]), np.asarray(samples[1])


def _package(agent: jaxgt.SwiftTdAgent, stream: Stream, values: list[float]) -> Work:
    """Returns a run of the package, on lists that are made beforehand. It fills `values`."""
    package, params = importlib.import_module("swifttd"), agent.params(**_NUMBERS)
    kind = package.SwiftTDBinaryFeatures if agent.max_active else package.SwiftTDNonSparse
    numbers = [params.lambda_, params.step_size, params.discount, 1e-9, params.step_bound]
    numbers += [params.step_decay, params.meta_step_size, params.least_step_size]
    steps = min(len(stream[1]), max(_SAMPLES, _MOST_BYTES // (32 * stream[0].shape[1])))
    seen = stream[0][:steps].astype(int if agent.max_active else float).tolist()

    def work() -> int:
        learner = kind(agent.num_inputs, *np.array(numbers).tolist())
        values[:] = map(learner.step, seen, stream[1].tolist())
        return steps

    return work


def measure(name: str, inputs: int, stream: Stream, turns: int, ours: bool) -> list[Row]:
    print(f"Compiling for {inputs:,} inputs, {name}.", flush=True)
    active = stream[0].shape[1] if stream[0].shape[1] < inputs else None
    rival = jaxgt.SwiftTdAgent(inputs, max_active=active)
    scans = {"SwiftTD": compiled_scan(rival, rival.params(**_NUMBERS), stream)}
    if ours:
        agent = jaxgt.Agent.v2(inputs, max_active=active)
        scans["v2"] = compiled_scan(agent, agent.params(discount=0.98), stream)
    ways: dict[str, Work] = {name: scan.work for name, scan in scans.items()}
    costs, theirs = {name: scan.costs for name, scan in scans.items()}, list[float]()
    if importlib.util.find_spec("swifttd"):
        ways["package"] = _package(rival, stream, theirs)
    times = seconds_a_unit(ways, turns, 0)
    if theirs:
        gaps = np.abs(scans["SwiftTD"].predictions()[: len(theirs)] - np.array(theirs))
        costs["package"] = {"largest_difference": float(gaps.max())}
    shared = {"stream": name, "inputs": inputs, "active": active or inputs}
    return [
        shared | {"agent": way, "microseconds": 1e6 * float(np.median(own))} | costs[way]
        for way, own in times.items()
    ]


@one_line_errors()
def main() -> None:
    parser = Parser(NAME, __doc__, "Agent.v2 too, up to 250,000 inputs, and Atari's pixels")
    parser.add_argument("--steps", type=count, default=2048, metavar="N", help="default: 2048")
    flags = parser.parse_args()
    output, rows = start(NAME, flags), []
    jax.config.update("jax_enable_compilation_cache", False)
    sizes = [*((inputs, None) for inputs in _DENSE), *_SPARSE] if flags.full else [(275, None)]
    for inputs, active in sizes:
        steps = flags.steps * (1 if inputs > 5000 and not active else 8)
        name, stream = "sparse" if active else "dense", random_stream(inputs, active, steps)
        rows += measure(name, inputs, stream, flags.seeds or 3, flags.full)
    if flags.full:
        inputs, stream = jaxgt.Atari("Pong", pixels=True).num_inputs, pixel_stream(4 * flags.steps)
        rows += measure("SpaceInvaders", inputs, stream, flags.seeds or 3, True)
    output.table("", [dict.fromkeys((n for row in rows for n in row), "") | row for row in rows])
    output.list_files()


if __name__ == "__main__":
    main()

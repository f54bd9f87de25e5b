"""The benchmark's cases, its figure and its table."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

import jaxgt
from jaxgt._xla.cpu import available_cores
from jaxgt.cli.terminal import count_to, one_line_errors
from jaxgt.io import archive
from jaxgt.plots.style import plain_log_ticks, styled_axes
from sweeps import benchmark
from sweeps._common.c_baseline import build_baseline
from sweeps._common.command import Parser
from sweeps._common.figures import PRESET_COLOUR
from sweeps._common.output import Output, Row, print_rows
from sweeps.benchmark.measure import Case

USUAL_TRACES = {"conditioning": 100, "patterning": 200}
AGENT_COLOURS = {"thesis": PRESET_COLOUR, "paced": "#332288"}
USUAL_LANES = 16
_MOST_TRIALS = 10**6  # over all lanes, since a user's loop keeps every prediction


def cases(full: bool, lanes: int, trials: int) -> list[Case]:
    """Returns what to compile and time. Runs with more slots or lanes are shorter, to be quick."""
    listed, turns = [], 5 if full else 2
    for problem, usual in USUAL_TRACES.items():
        for agent in AGENT_COLOURS:
            length = max(1, trials * 100 // usual)
            main = 1, lanes, length
            counts = (1, 128, 1024) if full else (1, 1024)
            others = [(1, n, max(1, length * lanes // min(n, 256))) for n in counts if n != lanes]
            listed.append(Case("study", agent, problem, usual, [main, *others], turns))
            listed += [Case(way, agent, problem, usual, [main], turns) for way in ("plain", "vmap")]
            for traces in sorted({100, 300, 1000} - {usual}) if full else [1000]:
                size = 1, lanes, max(1, trials * 100 // min(traces, 500))
                listed.append(Case("study", agent, problem, traces, [size], turns))

        # The default has no twin in C, so its baseline is the thesis's, as is its target.
        listed += [Case(way, "v1", problem, usual, [main], turns) for way in ("study", "vmap")]

    def scaling(turns: int, *sizes: tuple[int, int, int]) -> None:
        listed.append(Case("scaling", "thesis", "conditioning", 100, list(sizes), turns))

    cores = available_cores()
    scaling(turns, *{(n, lanes * cores, 4 * trials): None for n in (1, cores)})
    if full:
        scaling(3, *((1, lanes, n * trials) for n in (1, 10)))
        scaling(1, *((1, n, max(1, trials // 50)) for n in (1000, 10_000)))
    return listed


def _measure(case: Case, program: str) -> list[Row]:
    command = [sys.executable, "-m", "sweeps.benchmark.measure", json.dumps([case, program])]
    on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}  # C is timed there, whatever else JAX finds
    child = subprocess.run(command, env=on_cpu, capture_output=True, text=True)
    if child.returncode:
        cause = (child.stderr.strip() or f"exit status {child.returncode}").splitlines()[-1]
        raise jaxgt.JaxgtError(f"timing {case} failed ({cause}); try fewer --seeds or --trials")
    return list(json.loads(child.stdout.splitlines()[-1]))


def _draw_growth(ax: Axes, rows: list[Row], x: str) -> None:
    for agent, colour in AGENT_COLOURS.items():
        own = sorted((row for row in rows if row["agent"] == agent), key=lambda row: row[x])
        places, marker = [row[x] for row in own], "o" if agent == "thesis" else "s"
        for column, name, line in (("ns", "jaxgt", "-"), ("c_ns", "C", ":")):
            times = np.array([row[column] for row in own]) / 1000
            if np.isfinite(times).any():
                ax.plot(places, times, line + marker, color=colour, ms=4, label=f"{agent}, {name}")
    ax.set(xscale="log", yscale="log", ylabel="µs an agent-step")
    plain_log_ticks(ax.yaxis)
    ticks = sorted({row[x] for row in rows})
    ax.set_xticks(ticks, map(str, ticks))
    ax.set_xticks([], minor=True)


def _report(rows: list[Row], lanes: int, output: Output) -> None:
    versions = archive.versions()
    output.caption = f"One core or device ({rows[0]['device']}), jax {versions['jax']}"
    output.caption += ". Runs with more lanes are shorter, so starting them weighs more."
    with output.figure("", "How the cost of a study grows", (11, 7)) as (figure, table):
        panels = figure.subplots(2, 2, sharey="row")
        for (left, right), (problem, usual) in zip(panels, USUAL_TRACES.items(), strict=True):
            own = [row for row in rows if (row["driver"], row["problem"]) == ("study", problem)]
            _draw_growth(styled_axes(left), [r for r in own if r["lanes"] == lanes], "traces")
            _draw_growth(styled_axes(right), [r for r in own if r["traces"] == usual], "lanes")
            left.set(title=f"Trace {problem}, {lanes} lanes", xlabel="Slots for traces")
            right.set(title=f"Trace {problem}, {usual} traces", xlabel="Lanes")
        table += [row | versions for row in rows]
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    archive.write(output.path("", "npz"), "benchmark", {"versions": versions}, columns)

    print(f"Python {versions['python']}, jax {versions['jax']}, jaxlib {versions['jaxlib']}")
    print_rows(rows, without="device *speedup")
    for row in (row for row in rows if row["cores"] > 1):
        in_c = f"as many C processes: {row['c_speedup']:.2f}"
        print(f"{row['cores']} cores give {row['speedup']:.2f} times one ({in_c}).")
    output.list_files()


@one_line_errors()
def main() -> None:
    full = "more sizes, up to 10,000 lanes, and more repeats"
    add = (parser := Parser("benchmark", benchmark.__doc__, full)).add_argument
    add("--trials", type=count_to(_MOST_TRIALS), default=500, metavar="N", help="at 100 traces")
    flags = parser.parse_args()
    output = Output(archive.prepare_folder(flags.out), "benchmark")
    lanes = flags.seeds or USUAL_LANES
    if (trials := lanes * flags.trials) > _MOST_TRIALS:
        raise jaxgt.JaxgtError(f"--seeds × --trials is {trials:,}; pass at most {_MOST_TRIALS:,}")
    listed, rows = cases(flags.full, lanes, flags.trials), []
    with tempfile.TemporaryDirectory() as scratch:
        program = build_baseline(Path(scratch))
        for number, case in enumerate(listed, start=1):
            about = f"{case.driver}, {case.agent}, {case.problem}, {case.traces} traces"
            print(f"[{number}/{len(listed)}] {about}", file=sys.stderr, flush=True)
            rows += _measure(case, program)
    _report(rows, lanes, output)


if __name__ == "__main__":
    main()

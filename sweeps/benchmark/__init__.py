"""Speed, compile time and memory, beside a C implementation. Run it on an idle machine."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import jaxgt
from jaxgt import plots
from jaxgt._xla.cpu import available_cores
from jaxgt.cli.terminal import Rows, count_to, one_line_errors, print_table
from jaxgt.io import archive
from jaxgt.plots.style import plain_log_ticks, styled_axes
from sweeps._common.c_baseline import build_baseline
from sweeps._common.command import Parser
from sweeps._common.output import Output
from sweeps._common.thesis import PRESET_COLOUR, new_figure
from sweeps.benchmark.measure import Case

USUAL_TRACES = {"conditioning": 100, "patterning": 200}
AGENT_COLOURS = {"thesis": PRESET_COLOUR, "paced": "#332288"}
_OTHERS = "plain", "vmap"  # drivers
USUAL_LANES = 16
_MOST_TRIALS = 10**6  # over all lanes, since a user's loop keeps every prediction


def cases(full: bool, lanes: int, trials: int) -> list[Case]:
    """Each is compiled once. Runs with more slots or lanes are shorter, to keep the wait down."""
    listed, turns = [], 5 if full else 2
    for problem, usual in USUAL_TRACES.items():
        for agent in AGENT_COLOURS:
            length = max(1, trials * 100 // usual)
            main = 1, lanes, length
            counts = (1, 128, 1024) if full else (1, 1024)
            others = [(1, n, max(1, length * lanes // min(n, 256))) for n in counts if n != lanes]
            listed.append(Case("study", agent, problem, usual, [main, *others], turns))
            listed += [Case(driver, agent, problem, usual, [main], turns) for driver in _OTHERS]
            for traces in sorted({100, 300, 1000} - {usual}) if full else [1000]:
                size = 1, lanes, max(1, trials * 100 // min(traces, 500))
                listed.append(Case("study", agent, problem, traces, [size], turns))

        # The default has no twin in C, so its baseline is the thesis's, as is its target.
        listed += [
            Case(driver, "v1", problem, usual, [main], turns) for driver in ("study", "vmap")
        ]

    def scaling(turns: int, *sizes: tuple[int, int, int]) -> None:
        listed.append(Case("scaling", "thesis", "conditioning", 100, list(sizes), turns))

    cores = available_cores()
    scaling(turns, *{(n, lanes * cores, 4 * trials): None for n in (1, cores)})
    if full:
        scaling(3, *((1, lanes, n * trials) for n in (1, 10)))
        scaling(1, *((1, n, max(1, trials // 50)) for n in (1000, 10_000)))
    return listed


def _measure(case: Case, program: str) -> list[dict[str, Any]]:
    request = json.dumps([case, program])
    child = subprocess.run(
        [sys.executable, "-m", "sweeps.benchmark.measure", request], capture_output=True, text=True
    )
    if child.returncode:
        cause = (child.stderr.strip() or f"exit status {child.returncode}").splitlines()[-1]
        raise jaxgt.JaxgtError(f"timing {case} failed ({cause}); try fewer --seeds or --trials")
    rows: list[dict[str, Any]] = json.loads(child.stdout.splitlines()[-1])
    return rows


def _draw_growth(ax: Axes, rows: Rows, x: str) -> None:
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


def _report(rows: Rows, lanes: int, folder: Path) -> None:
    figure = new_figure(11, 7)
    for (left, right), (problem, usual) in zip(
        figure.subplots(2, 2, sharey="row"), USUAL_TRACES.items(), strict=True
    ):
        own = [row for row in rows if (row["driver"], row["problem"]) == ("study", problem)]
        _draw_growth(styled_axes(left), [row for row in own if row["lanes"] == lanes], "traces")
        _draw_growth(styled_axes(right), [row for row in own if row["traces"] == usual], "lanes")
        left.set(title=f"Trace {problem}, {lanes} lanes", xlabel="Slots for traces")
        right.set(title=f"Trace {problem}, {usual} traces", xlabel="Lanes")
    plots.legend_beside(figure)
    versions = archive.versions()
    caption = f"One core or device ({rows[0]['device']}), jax {versions['jax']}"
    caption += ". Runs with more lanes are shorter, so starting them weighs more."
    output = Output(folder, "benchmark", caption)
    output.figure(
        "", figure, "How the cost of a study grows", [{**row, **versions} for row in rows]
    )
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    archive.write(output.path("", "npz"), "benchmark", {"versions": versions}, columns)

    print(f"Python {versions['python']}, jax {versions['jax']}, jaxlib {versions['jaxlib']}")
    hidden = ("device", "speedup", "c_speedup")
    print_table([{name: row[name] for name in row if name not in hidden} for row in rows])
    for row in rows:
        if row["cores"] > 1:
            print(
                f"{row['cores']} cores give {row['speedup']:.2f} times one "
                f"(as many C processes: {row['c_speedup']:.2f})."
            )
    output.list_files()


def _run(flags: argparse.Namespace) -> None:
    folder, lanes = archive.prepare_folder(flags.out), flags.seeds or USUAL_LANES
    if lanes * flags.trials > _MOST_TRIALS:
        raise jaxgt.JaxgtError(
            f"--seeds × --trials is {lanes * flags.trials:,}; pass at most {_MOST_TRIALS:,}"
        )
    listed, rows = cases(flags.full, lanes, flags.trials), []
    with tempfile.TemporaryDirectory() as scratch:
        program = build_baseline(Path(scratch))
        for number, case in enumerate(listed, start=1):
            about = f"{case.driver}, {case.agent}, {case.problem}, {case.traces} traces"
            print(f"[{number}/{len(listed)}] {about}", file=sys.stderr, flush=True)
            rows += _measure(case, program)
    _report(rows, lanes, folder)


def main() -> None:
    parser = Parser("benchmark", __doc__, full="more sizes, up to 10,000 lanes, and more repeats")
    parser.add_argument(
        "--trials", type=count_to(_MOST_TRIALS), default=500, metavar="N", help="at 100 traces"
    )
    with one_line_errors():
        _run(parser.parse_args())

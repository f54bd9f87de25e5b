"""The command for a wide benchmark: `Agent.v2` with its defaults, beside the tuned rivals."""

import argparse
import dataclasses
import json
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from scipy import stats

import jaxgt
from jaxgt.checks import check_names
from sweeps._common import wide
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import STYLES, draw_mean, grid_shape
from sweeps._common.output import Output, Row, print_rows, rows_of

_STYLES: dict[str, dict[str, Any]] = {
    "v2": STYLES["v2"] | {"zorder": 3},
    "v2, no feedback": STYLES["v2"] | {"linestyle": "--"},
    "v1": {"color": "#E69F00"},
    "SwiftTD": {"color": "#332288"},
    "GRU": {"color": "#009E73"},
    "CCN": {"color": "#56B4E9"},
    "Groups": {"color": "#009E73"},
}
_CERTAIN = "SwiftTD"  # nothing in it is random, so on Atari one run is all of them


class Request(NamedTuple):
    benchmark: str
    methods: tuple[str, ...]
    games: tuple[str, ...] = ()
    actions: Path | None = None


def methods(name: str) -> dict[str, tuple[Any, Row]]:
    """Returns what makes each method's agent, and its settings."""
    tuned = json.loads(resources.files(__package__).joinpath("wide_tuning.json").read_bytes())[name]
    ours: dict[str, tuple[Any, Row]] = {"v2": (jaxgt.Agent.v2, {})}
    if name in ("frogs_eye", "sounds"):  # where the reward is no input of the rivals'
        ours["v2, no feedback"] = jaxgt.Agent.v2, {"feedback": 0}
    rivals = wide.BENCHMARKS[name].rivals
    return ours | {rival: (rivals[rival].agent, tuned[rival]) for rival in rivals}


def part(method: str) -> str:
    return {"v2": "", "v2, no feedback": "no_feedback"}.get(method, method.lower())


def studies(size: Size, request: Request) -> Studies:
    stream = wide.problem(request.benchmark, size.trials, request.games, request.actions)
    made = {}
    for method, (make, settings) in methods(request.benchmark).items():
        seeds = 1 if request.games and method == _CERTAIN else size.seeds
        if method in request.methods:
            keeps = bool(request.games) and method == "v2"
            study = wide.study(make, stream, seeds, size.trials, settings, keep_state=keeps)
            made[part(method)] = study
    return made


def _draw(ax: Any, stream: str, results: dict[str, jaxgt.Result]) -> list[Row]:
    rows = []
    for method, result in results.items():
        ends = result["bin_ends"].reshape(-1, result["bin_ends"].shape[-1])[0]
        so_far = np.cumsum(result["binned_msre"] * np.diff(ends, prepend=0), axis=-1) / ends
        curve = draw_mean(ax, ends / 1000, result, so_far, label=method, **_STYLES[method])
        columns = {"step": ends, "mean": curve.mean, "se": curve.se}
        rows += rows_of({"stream": stream, "method": method} | columns)
    ax.set(title=stream, xlabel="Steps (thousands)", yscale="log")
    ax.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 3, 5, 7)))
    ax.yaxis.set(major_formatter="{x:g}", minor_formatter="")
    return rows


def report(results: Results, output: Output, request: Request) -> None:
    title, table = wide.BENCHMARKS[request.benchmark].title, list[Row]()
    whole = {method: results[part(method)] for method in request.methods}
    streams = {g: {m: result.select(game=g) for m, result in whole.items()} for g in request.games}
    streams = streams or {"": whole}
    down, across = grid_shape(len(streams), 3)
    size = 3 + 3.4 * across, 0.9 + 2.9 * down
    with output.figure("curves", title, size) as (figure, rows):
        for place, (stream, own) in enumerate(streams.items()):
            rows += _draw(figure.add_subplot(down, across, place + 1), stream, own)
            table.append({"stream": stream or title})
            for method, result in own.items():
                mean, se, _ = result.summary("msre")
                table[-1] |= {method: float(mean), f"{method}_se": float(se)}
        figure.supylabel("Mean squared error so far (mean ± s.e.)", size="medium")
    output.csv("", table)
    print_rows(table, without="*_se")
    for rival in (method for method in whole if "v2" in whole and not method.startswith("v2")):
        ratios = np.array([row["v2"] / row[rival] for row in table])
        print(f"Against {rival}, v2 is lower on {sum(ratios < 1)} of {len(ratios)},", end=" ")
        print(f"with {stats.gmean(ratios):.3g} times its error in the geometric mean.")


def main(sweep: Sweep, request: Callable[[argparse.Namespace], Request], *own_flags: Any) -> None:
    """Runs a command. Each of its `own_flags` is a name, and the keywords that `argparse` takes."""
    parser = sweep.parser()
    parser.add_argument(
        "--methods", nargs="+", metavar="NAME", help="default: all, or two if quick"
    )
    for flag, keywords in own_flags:
        parser.add_argument(flag, **keywords)
    flags = sweep.parse(parser)
    asked = request(flags)
    known = [*methods(asked.benchmark)]
    chosen = flags.methods or (known if flags.full else ["v2", _CERTAIN])
    check_names(chosen, known, "method")
    named = dataclasses.replace(sweep, name=sweep.name + "_pixels" * (asked.benchmark == "pixels"))
    named.run(flags, asked._replace(methods=tuple(m for m in known if m in chosen)))

"""Tunes each rival for each wide benchmark: on three Atari games, or on seeds of its own.

It climbs one ladder of settings at a time, to the least lifetime error in the geometric mean.
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from jaxgt.cli.terminal import count, one_line_errors
from sweeps._common import wide
from sweeps._common.command import Parser, start, tuning_seeds
from sweeps._common.ladders import climb
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.rivals import Candidate
from sweeps._common.tuning import TriedSettings, write_tuning

NAME = "wide_tuning"


def tune(
    name: str, rival: str, stream: Any, seeds: int, steps: int, output: Output
) -> tuple[Candidate, list[Row]]:
    """Returns the winning setting, and a row for each that was tried."""
    make, first, ladders, _ = wide.BENCHMARKS[name].rivals[rival]

    def measure(candidate: Candidate) -> float:
        study = wide.study(make, stream, tuning_seeds(seeds), steps, candidate)
        errors = study.run(output.folder / f"{NAME}.checkpoints", progress=False)["msre"]
        return float(stats.gmean(np.nan_to_num(errors, nan=np.inf).mean(axis=-1), axis=None))

    tried = TriedSettings(f"{rival} on {name}", {"benchmark": name, "rival": rival}, measure)
    climb(tried.error, first, ladders)  # it ignores small gains, so it may not end at the best
    return tried.best(), tried.rows()


@one_line_errors()
def main() -> None:
    parser = Parser(NAME, __doc__, "every rival and benchmark, at length: over an hour")
    add, names = parser.add_argument, wide.BENCHMARKS
    add("--steps", type=count, metavar="N", help="steps in a run")
    add("--benchmarks", nargs="+", choices=names, metavar="NAME", help=" | ".join(names))
    add("--actions", type=Path, metavar="DIR", help="Atari's action files (default: random play)")
    flags = parser.parse_args()
    output = start(NAME, flags)
    tuned: dict[str, Row] = {}
    rows = []
    for name in dict.fromkeys(flags.benchmarks or (names if flags.full else ["sounds"])):
        steps = flags.steps or (names[name].tuning_steps if flags.full else 5000)
        stream = wide.problem(name, steps, wide.DESIGN_GAMES, flags.actions)
        for rival in [*names[name].rivals][: None if flags.full else 1]:
            won, tried = tune(name, rival, stream, flags.seeds or 1, steps, output)
            tuned.setdefault(name, {})[rival] = won
            rows += tried
        print_rows([{"rival": rival} | won for rival, won in tuned[name].items()])
    write_tuning(output, tuned, rows)


if __name__ == "__main__":
    main()

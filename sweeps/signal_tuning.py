"""Tunes the GRU, the LSTM and the echo state network for each real-valued stream.

It climbs one axis at a time, and goes on along it while the error falls. So each winner has been
compared with its neighbours on every axis, and lies on no edge but those of the ladders below.
"""

import json

import numpy as np

from jaxgt.cli.terminal import count, one_line_errors
from jaxgt.io.archive import replacing
from sweeps._common import signals
from sweeps._common.command import Parser, start, tuning_seeds
from sweeps._common.ladders import climb
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.rivals import Candidate
from sweeps._common.signal_rivals import SIGNAL_RIVALS, TUNED_ON

NAME = "signal_tuning"


def tune(rival: str, name: str, seeds: int, steps: int, output: Output) -> tuple[Row, list[Row]]:
    """Returns the winning setting, and a row for each that was tried."""
    make, first, ladders, last = SIGNAL_RIVALS[rival]
    agent, tried = make(signals.standardised(name).num_inputs), dict[str, Row]()
    if signals.discount_of(name) == 0:
        ladders = {axis: ladder for axis, ladder in ladders.items() if axis != "lambda_"}

    def error(candidate: Candidate) -> float:
        if (key := json.dumps(candidate)) not in tried:
            settings = signals.point(agent, name, **candidate)
            study = signals.study(None, tuning_seeds(seeds), steps, settings=settings)
            result = study.run(output.folder / f"{NAME}.checkpoints", progress=False)
            mean = np.nan_to_num(signals.final_error(result, name), nan=np.inf).mean()
            tried[key] = {"rival": rival, "stream": name, "error": float(mean)} | candidate
            print(f"{rival} on {name}: {mean:.4g} with {key}", flush=True)
        return float(tried[key]["error"])

    best = climb(error, first, {axis: ladders[axis] for axis in ladders if axis not in last[:1]})
    return climb(error, best, {axis: ladders[axis] for axis in last}), list(tried.values())


@one_line_errors()
def main() -> None:
    parser = Parser(
        NAME, __doc__, "every rival and stream, at 200,000 steps: some hours on one core"
    )
    parser.add_argument("--steps", type=count, metavar="N", help="steps in a run")
    for flag, names in (("--rivals", SIGNAL_RIVALS), ("--streams", TUNED_ON)):
        parser.add_argument(flag, nargs="+", choices=names, metavar="NAME", help=" | ".join(names))
    flags = parser.parse_args()
    output = start(NAME, flags)
    size = flags.seeds or 1, flags.steps or (signals.STEPS if flags.full else 10_000)
    tuned: dict[str, Row] = {}
    rows = []
    for rival in dict.fromkeys(flags.rivals or (SIGNAL_RIVALS if flags.full else ["GRU"])):
        for name in dict.fromkeys(flags.streams or (TUNED_ON if flags.full else ["product"])):
            tuned.setdefault(rival, {})[name], tried = tune(rival, name, *size, output)
            rows += tried
        print_rows([{"stream": name} | won for name, won in tuned[rival].items()])
    output.csv("", rows)
    with replacing(output.path("", "json")) as file:
        file.write(json.dumps(tuned, indent=1).encode() + b"\n")
    output.list_files()


if __name__ == "__main__":
    main()

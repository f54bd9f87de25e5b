"""Tunes the GRU, the LSTM and the echo state network for each real-valued stream.

Each setting has a ladder of values. It climbs one ladder at a time, for as long as the error falls.
So a winner has been compared with its neighbours on every ladder.
"""

import numpy as np

from jaxgt.cli.terminal import count, one_line_errors
from sweeps._common import signals
from sweeps._common.command import Parser, start, tuning_seeds
from sweeps._common.ladders import climb
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.rivals import Candidate
from sweeps._common.signal_rivals import SIGNAL_RIVALS, TUNED_ON
from sweeps._common.tuning import TriedSettings, write_tuning

NAME = "signal_tuning"


def tune(rival: str, name: str, seeds: int, steps: int, output: Output) -> tuple[Row, list[Row]]:
    """Returns the winning setting, and a row for each that was tried."""
    make, first, ladders, last = SIGNAL_RIVALS[rival]
    agent = make(signals.standardised(name).num_inputs)
    if signals.discount_of(name) == 0:
        ladders = {axis: ladder for axis, ladder in ladders.items() if axis != "lambda_"}

    def measure(candidate: Candidate) -> float:
        settings = signals.point(agent, name, **candidate)
        study = signals.study(None, tuning_seeds(seeds), steps, settings=settings)
        result = study.run(output.folder / f"{NAME}.checkpoints", progress=False)
        return float(np.nan_to_num(signals.final_error(result, name), nan=np.inf).mean())

    tried = TriedSettings(f"{rival} on {name}", {"rival": rival, "stream": name}, measure)
    cheap = {axis: ladder for axis, ladder in ladders.items() if axis not in last[:1]}
    best = climb(tried.error, first, cheap)
    best = climb(tried.error, best, {axis: ladders[axis] for axis in last})
    return best, tried.rows()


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
    write_tuning(output, tuned, rows)


if __name__ == "__main__":
    main()

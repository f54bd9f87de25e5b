"""What Agent.v2 costs beside a GRU: a step's time, compiling and memory, and with more slots."""

from typing import Any

import jax
import numpy as np

import jaxgt
from jaxgt.cli.terminal import count, one_line_errors
from sweeps._common import signals
from sweeps._common.command import Parser, start
from sweeps._common.output import Row
from sweeps._common.stopwatch import compiled_scan, seconds_a_unit

NAME = "v2_cost"


def agents(inputs: int, larger: bool) -> dict[str, Any]:
    usual = jaxgt.Agent.v2(inputs)
    found = {"GRU": jaxgt.BpttAgent(inputs, "gru", 32, 20), "v2": usual}
    return found | (
        {"v2, slots × 10": jaxgt.Agent.v2(inputs, slots=10 * usual.slots)} if larger else {}
    )


@one_line_errors()
def main() -> None:
    parser = Parser(NAME, __doc__, "three streams of 200,000 steps, and ten times the slots")
    parser.add_argument("--steps", type=count, metavar="N", help="steps in a run")
    flags = parser.parse_args()
    output = start(NAME, flags)
    jax.config.update("jax_enable_compilation_cache", False)
    rows: list[Row] = []
    for name in ("narma", "pendulum", "product")[: 3 if flags.full else 1]:
        entrants = agents(jaxgt.Signal(name).num_inputs, larger=flags.full and not rows)
        print(f"Compiling for {name}.", flush=True)
        stream, discount = (
            signals.sample(name, 0, flags.steps or signals.STEPS),
            signals.discount_of(name),
        )
        scans = {
            n: compiled_scan(a, a.params(discount=discount), stream) for n, a in entrants.items()
        }
        turns = seconds_a_unit({n: scan.work for n, scan in scans.items()}, flags.seeds or 3, 0)
        for agent, (_, costs) in scans.items():
            times = {"microseconds": 1e6 * float(np.median(turns[agent]))}
            times["to_gru"] = float(np.median(turns[agent] / turns["GRU"]))
            rows.append({"stream": name, "agent": agent} | times | costs)
    output.table("", rows)
    output.list_files()


if __name__ == "__main__":
    main()

"""What Agent.v2 costs beside a GRU: a step's time, compiling and memory, and with more slots."""

import time
from typing import Any

import jax
import numpy as np

import jaxgt
from jaxgt.cli.terminal import count, one_line_errors
from sweeps._common import signals
from sweeps._common.command import Parser, start
from sweeps._common.output import Row
from sweeps._common.stopwatch import Work, seconds_a_unit

NAME = "v2_cost"


def agents(inputs: int, larger: bool) -> dict[str, Any]:
    usual = jaxgt.Agent.v2(inputs)
    found = {"GRU": jaxgt.BpttAgent(inputs, "gru", 32, 20), "v2": usual}
    return found | (
        {"v2, slots × 10": jaxgt.Agent.v2(inputs, slots=10 * usual.slots)} if larger else {}
    )


def _prepared(agent: Any, name: str, steps: int) -> tuple[Work, Row]:
    """Compiles a user's own scan over a stream in memory, from the agent's first step."""
    stream = jax.device_put(signals.sample(name, 0, steps))
    params = agent.params(discount=signals.discount_of(name))
    state = agent.init(params, jax.random.key(0))

    def run(params: Any, state: Any, stream: Any) -> Any:
        def step(state: Any, sample: Any) -> Any:
            state, info = agent.step(params, state, *sample)
            return state, info.prediction

        return jax.lax.scan(step, state, stream)

    began = time.perf_counter()
    program = jax.jit(run).lower(params, state, stream).compile()
    costs = {"compile_seconds": time.perf_counter() - began}
    costs["state_megabytes"] = sum(leaf.nbytes for leaf in jax.tree.leaves(state)) / 1e6
    return lambda: len(program(params, state, stream)[1].block_until_ready()), costs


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
        prepared = {
            n: _prepared(a, name, flags.steps or signals.STEPS) for n, a in entrants.items()
        }
        turns = seconds_a_unit({n: work for n, (work, _) in prepared.items()}, flags.seeds or 3, 0)
        for agent, (_, costs) in prepared.items():
            times = {"microseconds": 1e6 * float(np.median(turns[agent]))}
            times["to_gru"] = float(np.median(turns[agent] / turns["GRU"]))
            rows.append({"stream": name, "agent": agent} | times | costs)
    output.table("", rows)
    output.list_files()


if __name__ == "__main__":
    main()

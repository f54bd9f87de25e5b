"""Short runs of the published agents. `python -m tests.released.golden.runs` wrote them at fab1046.

Never write them again: a published agent keeps its numbers.
"""

from pathlib import Path

import numpy as np

import jaxgt
from tests.helpers import SHORT_TRIALS, run, start, stream

FILE = Path(__file__).with_name("runs.npz")
# Both have 8 inputs, so that an agent compiles once.
PROBLEMS = {
    "conditioning": jaxgt.TraceConditioning(num_distractors=6),
    "patterning": jaxgt.TracePatterning(num_cs=4, num_patterns=1, num_distractors=3),
}
# The search amplifies rounding. These lengths stay short of a choice that a CPU's rounding decides.
STEPS = {"v1": 6000, "thesis": 1500, "paced": 3000}
TRACES, IMPRINTS = 24, 6


def play(name, problem):
    agent = getattr(jaxgt.Agent, name)(8, TRACES, IMPRINTS)
    params, state = start(agent, discount=0.8)
    signals = stream(PROBLEMS[problem], max(STEPS.values()), **SHORT_TRIALS)
    state, info = run(agent, params, state, *(signal[: STEPS[name]] for signal in signals))
    return {
        "prediction": np.asarray(info.prediction),
        "replaced": np.asarray(info.replaced),
        "admitted": np.asarray(agent.inspect(params, state).admitted),
    }


if __name__ == "__main__":
    jaxgt.configure_cpu()
    arrays = {
        f"{name}.{problem}.{field}": values
        for name in STEPS
        for problem in PROBLEMS
        for field, values in play(name, problem).items()
    }
    np.savez_compressed(FILE, **arrays)

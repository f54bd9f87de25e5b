"""Tunes PPO for each memory and task, over the same six settings, on seeds of its own.

The winner has the highest sum of its final and its mean return. No number of `Memory` is tuned.
"""

import functools
import json

import numpy as np

import jaxgt
from jaxgt.io.archive import replacing
from sweeps._common import ppo
from sweeps._common.command import Results, Size, Studies, Sweep, tuning_seeds
from sweeps._common.output import Output, print_rows


def studies(size: Size, request: ppo.Request) -> Studies:
    candidates = {json.dumps(candidate): candidate for candidate in ppo.CANDIDATES}
    return {
        method: jaxgt.Study(
            functools.partial(ppo.setting, method=method, steps=size.trials),
            {"task": request.tasks, "setting": candidates},
            seeds=tuning_seeds(size.seeds),
        )
        for method in request.methods
    }


def report(results: Results, output: Output, request: ppo.Request) -> None:
    rows, chosen = [], dict[str, dict[str, dict[str, float]]]()
    for method, result in results.items():
        for task in request.tasks:
            own = result.select(task=task)
            final, mean = (own[name].mean(axis=-1) for name in ("final_return", "mean_return"))
            best = np.argmax(np.nan_to_num(final + mean, nan=-np.inf))
            chosen.setdefault(method, {})[task] = ppo.CANDIDATES[best]
            for n, candidate in enumerate(ppo.CANDIDATES):
                scores = {"final_return": final[n], "mean_return": mean[n], "chosen": n == best}
                rows.append({"method": method, "task": task} | candidate | scores)
    output.csv("", rows)
    print_rows([row for row in rows if row["chosen"]], without="chosen")
    with replacing(output.path("", "json")) as file:
        file.write(json.dumps(chosen, indent=1).encode() + b"\n")


QUICK, FULL = Size(1, 40_960, whole=False, unit="steps"), Size(1, ppo.STEPS, unit="steps")
SWEEP = Sweep("ppo_tuning", __doc__, QUICK, FULL, studies, report, "45 minutes on two cores")


def main() -> None:
    ppo.main(SWEEP)


if __name__ == "__main__":
    main()

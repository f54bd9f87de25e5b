"""The README's table: Agent.v2 beside the best rival on each task, seed by seed.

The rivals are those that won in `leaderboard` and `signals`, so these seeds are new ones.
"""

import numpy as np

import jaxgt
from sweeps import leaderboard, signals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, Row
from sweeps._common.signals import STEPS, final_error, study
from sweeps._common.tasks import FULL, PATTERNING

_RIVALS = {
    "dead_zone": "GRU",
    "channel": "GRU",
    "mackey_glass": "ESN",
    "patterning": "BPTT, LSTM",
    "backlash": "ESN",
    "lorenz": "ESN",
}
_FIRST_SEED = 100


def _study(task: str, size: Size) -> jaxgt.Study:
    seeds, methods = range(_FIRST_SEED, _FIRST_SEED + size.seeds), ("v2", _RIVALS[task])
    if task != PATTERNING.name:
        return study({"method": {m: signals.point(m, task) for m in methods}}, seeds, size.trials)
    trials = max(1, FULL.trials * size.trials // STEPS)
    points = {method: leaderboard.point(method, PATTERNING, trials) for method in methods}
    return size.study({"method": points}, seeds=seeds, trials=trials)


def studies(size: Size) -> Studies:
    return {task: _study(task, size) for task in (_RIVALS if size.whole else ["dead_zone"])}


def _row(task: str, result: jaxgt.Result) -> Row:
    ours, rival = (result.select(method=method) for method in result.axes["method"])
    if task == PATTERNING.name:
        errors = [runs["final_rmsre"] / PATTERNING.ideal().rmsre for runs in (ours, rival)]
    else:
        errors = [final_error(ours, task, raw=True), final_error(rival, task)]
    means = result.summary(np.array(errors)).mean
    pairs = result.difference(method=_RIVALS[task]).select(method="v2")
    change = map(float, pairs.interval(errors[0] - errors[1]))
    return {
        "task": task,
        "rival": _RIVALS[task],
        "seeds": result.shape[-1],
        "diverged": int(result["diverged"].sum()),
        "v2_error": means[0],
        "rival_error": means[1],
        "seeds_won": int(np.sum(errors[0] < errors[1])),
    } | dict(zip(("difference", "low", "high"), change, strict=True))


def report(results: Results, output: Output) -> None:
    print("The difference is v2's error less the rival's on the same seed, with a 95% interval.")
    output.table("", [_row(task, result) for task, result in results.items()])


_QUICK, _FULL = Size(4, 40_000, whole=False, unit="steps"), Size(20, STEPS, unit="steps")
SWEEP = Sweep("headline", __doc__, _QUICK, _FULL, studies, report, "40 minutes on two cores")

if __name__ == "__main__":
    SWEEP.main()

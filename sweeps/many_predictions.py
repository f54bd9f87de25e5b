"""Four predictions from one state, beside an agent for each (thesis, chapter 7)."""

from typing import Any

import numpy as np

import jaxgt
from jaxgt.cli.terminal import print_table
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.streams import Question, Several
from sweeps._common.tasks import study_of
from sweeps._common.thesis import new_figure

ISIS, SLOTS = (10, 20, 30), 80
QUESTIONS = {
    "ISI 10, γ 0.9\n× 1,000": Question(0, 0.9, 1e3),
    "ISI 20, γ 0.95": Question(1, 0.95, 1),
    "ISI 20, γ 0.98": Question(1, 0.98, 1),
    "ISI 30, γ 0.97\n× 0.001": Question(2, 0.97, 1e-3),
}
WORLD = Several(ISIS, tuple(QUESTIONS.values()))
APART = {
    f"4 agents of {SLOTS // 4} slots": SLOTS // 4,
    f"4 agents of {SLOTS} slots": SLOTS,
}


def studies(size: Size) -> Studies:
    together = jaxgt.Agent(WORLD.num_inputs, SLOTS, num_predictions=len(QUESTIONS))
    grid: dict[str, Any] = {
        "method": {name: {"trace_capacity": slots} for name, slots in APART.items()},
        "question": {name: {"problem": Several(ISIS, (q,))} for name, q in QUESTIONS.items()},
    }
    alone = jaxgt.Agent(WORLD.num_inputs, SLOTS, num_predictions=1)
    shared = {f"1 agent of {SLOTS} slots": {"agent": together, "problem": WORLD}}
    return {
        "": study_of(shared, "method", size),
        "apart": jaxgt.prediction_study(alone, None, grid, seeds=size.seeds, trials=size.trials),
    }


def report(results: Results, output: Output) -> None:
    ideals = np.array([WORLD.ideal_rmsre(question) for question in QUESTIONS.values()])
    figure, rows = new_figure(9, 4.2), []
    ax = figure.subplots()
    parts = [r.select(method=m) for r in results.values() for m in r.axes["method"]]
    methods = [method for result in results.values() for method in result.axes["method"]]
    for place, (method, part) in enumerate(zip(methods, parts, strict=True)):
        mean, se, _ = (values.ravel() / ideals for values in part.summary("final_rmsre"))
        x = np.arange(len(ideals)) + 0.12 * (place - 1)
        ax.errorbar(x, mean, np.nan_to_num(se), fmt="osD"[place], capsize=3, label=method)
        rows += [
            {"method": method, "question": name.replace("\n", " "), "ratio": m, "ratio_se": s}
            for name, m, s in zip(QUESTIONS, mean.tolist(), se.tolist(), strict=True)
        ]
    ax.axhline(1, color="black", linestyle="--", linewidth=1, label="ideal predictor")
    ax.set_xticks(range(len(ideals)), list(QUESTIONS))
    ax.set_ylabel("Final RMSRE ÷ the ideal's (mean ± s.e.)")
    ax.legend()
    print_table(rows)
    output.figure("", figure, "Many predictions from one state", rows)


SWEEP = Sweep("many_predictions", __doc__, Size(2, 2000), Size(10, 5000), studies, report)

if __name__ == "__main__":
    SWEEP.main()

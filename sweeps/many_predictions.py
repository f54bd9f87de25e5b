"""Four predictions from one state, beside an agent for each (thesis, chapter 7)."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxgt
from jaxgt.base import State
from jaxgt.io.names import stored
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import STYLES
from sweeps._common.output import Output, print_rows, rows_of
from sweeps._common.tasks import NoParams

_STREAM = jaxgt.TraceConditioning(num_distractors=2)


@stored("Question", "stream discount scale")
class Question(NamedTuple):
    stream: int
    discount: float
    scale: float


@stored("Several", "isis questions")
@dataclasses.dataclass(frozen=True)
class ParallelStreams:
    """Independent conditioning streams side by side, with a cumulant for each question asked."""

    isis: tuple[int, ...]
    questions: tuple[Question, ...]
    params = NoParams

    @property
    def num_inputs(self) -> int:
        return len(self.isis) * _STREAM.num_inputs

    def discount(self, params: NoParams) -> tuple[float, ...]:
        return tuple(question.discount for question in self.questions)

    def steps(self, params: NoParams, trials: int) -> int:
        return _STREAM.steps(_STREAM.params(isi=max(self.isis)), trials)

    def ideal_rmsre(self, question: Question) -> float:
        params = _STREAM.params(isi=self.isis[question.stream])
        return question.scale * _STREAM.ideal(params, question.discount).rmsre

    def init(self, params: NoParams, key: Array) -> State:
        return [_STREAM.init(_STREAM.params(), k) for k in jax.random.split(key, len(self.isis))]

    def step(self, params: NoParams, state: State) -> tuple[State, tuple[Array, Array]]:
        each = (_STREAM.params(isi=isi) for isi in self.isis)
        states, samples = zip(*map(_STREAM.step, each, state), strict=True)
        cumulants = [question.scale * samples[question.stream][1] for question in self.questions]
        return list(states), (jnp.concatenate([seen for seen, _ in samples]), jnp.stack(cumulants))


ISIS, SLOTS = (10, 20, 30), 80
QUESTIONS = {
    "ISI 10, γ 0.9\n× 1,000": Question(0, 0.9, 1e3),
    "ISI 20, γ 0.95": Question(1, 0.95, 1),
    "ISI 20, γ 0.98": Question(1, 0.98, 1),
    "ISI 30, γ 0.97\n× 0.001": Question(2, 0.97, 1e-3),
}
WORLD = ParallelStreams(ISIS, tuple(QUESTIONS.values()))


def studies(size: Size) -> Studies:
    def asking(*questions: Question) -> dict[str, Any]:
        agent = jaxgt.Agent(WORLD.num_inputs, SLOTS, num_predictions=len(questions))
        return {"agent": agent, "problem": ParallelStreams(ISIS, questions)}

    apart: dict[str, Any] = {
        "method": {f"4 agents of {n} slots": {"trace_capacity": n} for n in (SLOTS // 4, SLOTS)},
        "question": {name: asking(question) for name, question in QUESTIONS.items()},
    }
    together = {"method": {f"1 agent of {SLOTS} slots": asking(*QUESTIONS.values())}}
    return {"": size.study(together), "apart": size.study(apart)}


def report(results: Results, output: Output) -> None:
    ideals = np.array([WORLD.ideal_rmsre(question) for question in QUESTIONS.values()])
    methods = {m: r.select(method=m) for r in results.values() for m in r.axes["method"]}
    names, places = [name.replace("\n", " ") for name in QUESTIONS], np.arange(len(QUESTIONS))
    with output.figure("", "Many predictions from one state", (9, 4.2)) as (figure, rows):
        ax = figure.subplots()
        for index, (method, result) in enumerate(methods.items()):
            mean, se, _ = (values.ravel() / ideals for values in result.summary("final_rmsre"))
            x = places + 0.12 * (index - 1)
            ax.errorbar(x, mean, np.nan_to_num(se), fmt="osD"[index], capsize=3, label=method)
            rows += rows_of({"method": method, "question": names, "ratio": mean, "ratio_se": se})
        ax.axhline(1, label="ideal predictor", **STYLES["ideal"])
        ax.set_xticks(places, list(QUESTIONS))
        ax.set_ylabel("Final RMSRE ÷ the ideal's (mean ± s.e.)")
        ax.legend()
    print_rows(rows)


SWEEP = Sweep("many_predictions", __doc__, Size(2, 2000), Size(10, 5000), studies, report)

if __name__ == "__main__":
    SWEEP.main()

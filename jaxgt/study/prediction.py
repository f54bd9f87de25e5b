"""Prediction studies: any agent on any problem, scored by return error."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt.base import Params, Predictor, Problem, State
from jaxgt.checks import UNIT, JaxgtError, check_count, check_names, check_one_stream, checked
from jaxgt.io.names import STORED, stored
from jaxgt.kernels.kernel import Source
from jaxgt.kernels.launch import NoKernelError
from jaxgt.study.grids import Grid, field_names, replace
from jaxgt.study.job import Job, Outputs, Setting
from jaxgt.study.return_error import ReturnError, last_tenth_starts
from jaxgt.study.study import Study

_RECORDED = "td_error", "features"


@stored("_Params", "agent problem discount")
class _Params(NamedTuple):
    agent: Params
    problem: Params
    discount: Array


@stored("_State", "agent problem diverged")
class _State(NamedTuple):
    agent: State
    problem: State
    diverged: Array


class Snapshot(NamedTuple):
    """What a probe is shown at the end of each bin."""

    agent: Predictor
    params: Params
    state: State
    problem: Problem
    problem_params: Params
    problem_state: State


@stored("Prediction", "agent problem read keep_state")
@dataclasses.dataclass(frozen=True)
class PredictionJob(Job):
    """One agent on one problem, with a probe to `read` at the end of each bin."""

    agent: Predictor
    problem: Problem
    read: Callable[[Snapshot], Outputs] | None
    keep_state: bool
    reducer = ReturnError()

    def init(self, params: _Params, key: Array) -> _State:
        problem_key, agent_key = jax.random.split(key)
        agent = self.agent.init(params.agent, agent_key)
        return _State(agent, self.problem.init(params.problem, problem_key), jnp.zeros((), bool))

    def step(self, params: _Params, state: _State) -> tuple[_State, Outputs]:
        problem, (observation, cumulant) = self.problem.step(params.problem, state.problem)
        agent, info = self.agent.step(params.agent, state.agent, observation, cumulant)
        if not hasattr(info, "prediction"):
            raise JaxgtError("the agent's info has no .prediction; return a NamedTuple with one")
        prediction = jnp.asarray(info.prediction, jnp.float32)
        count = getattr(self.agent, "num_predictions", None)
        check_one_stream("the prediction", prediction, () if count is None else (count,))
        check_one_stream("the cumulant", cumulant, prediction.shape)
        diverged = state.diverged | getattr(info, "diverged", False)
        diverged |= ~jnp.all(jnp.isfinite(prediction))
        outputs = {name: getattr(info, name) for name in _RECORDED if hasattr(info, name)}
        outputs |= {
            "prediction": prediction,
            "observation": observation,
            "cumulant": jnp.asarray(cumulant, jnp.float32),
        }
        return _State(agent, problem, diverged), outputs

    def has_diverged(self, state: _State) -> Array:
        return state.diverged

    def probe(self, params: _Params, state: _State) -> Outputs:
        if self.read is None:
            return {}
        agent = self.agent, params.agent, state.agent
        return self.read(Snapshot(*agent, self.problem, params.problem, state.problem))

    def final(self, params: _Params, state: _State) -> State:
        return state.agent if self.keep_state else None

    def jaxgt_kernel(self) -> Source:
        if self.read is not None:
            raise NoKernelError("it cannot call a probe")
        if "jaxgt_kernel" not in vars(type(self.agent)):  # a subclass may step otherwise
            raise NoKernelError("it covers only Agent.thesis and Agent.paced")
        source: Source = self.agent.jaxgt_kernel(self.problem)  # type: ignore[attr-defined]
        return source


def prediction_study(
    agent: Predictor,
    problem: Problem,
    grid: Grid | None = None,
    *,
    seeds: int | Iterable[int],
    trials: int | None = None,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    bin_size: int = 1000,
    record: slice | None = None,
    probe: Callable[[Snapshot], Outputs] | None = None,
    keep_state: bool = False,
) -> Study:
    """Returns a study of how well an agent predicts a problem's return. Call `.run()` on it.

    A name in `grid` or `settings` may be a parameter of the agent or of the problem (traced: no new
    compilation), one of their fields (static: one compilation a value), or "agent", "problem",
    "trials" or "steps". Write "agent.NAME" or "problem.NAME" for a name that both have. The
    discount is the problem's own, 1 − 1/ISI, unless it is named, and the agent's `num_inputs`
    follows a change to the problem's fields. If the agent has `num_predictions`, each error has a
    last axis over them, and a tuple gives each its own discount.

    Args:
        agent, problem: hashable, with the methods `params`, `init` and `step`.
        grid, seeds: as for `Study`. Every setting sees the same streams.
        trials, steps: the length of a run; give one, or for a whole `RecordedLog` neither.
        settings: named values for the whole grid, which an axis may override.
        bin_size: steps in each bin of the learning curve.
        record: steps to keep in full, as `recorded_prediction`, `_cumulant`, `_observation`,
            `_td_error` and `_features`.
        probe: a JAX function that returns named arrays at the end of each bin. Its argument has
            `agent`, `params`, `state`, `problem`, `problem_params` and `problem_state`.
        keep_state: keep each agent's last state, for `Result.state`.

    >>> import jaxgt
    >>> study = jaxgt.prediction_study(
    ...     jaxgt.Agent.thesis(num_inputs=12), jaxgt.TraceConditioning(),
    ...     {"step_size": [0.0, 0.01]}, seeds=4, trials=500,
    ... )
    >>> study.run(progress=False).best("final_rmsre")
    {'step_size': 0.01}
    """
    if probe is not None and not callable(probe):
        raise JaxgtError(f"probe is {probe!r}; pass a function")
    common: dict[str, Any] = {"agent": agent, "problem": problem, "trials": trials, "steps": steps}

    def setting(**point: Any) -> Setting:
        values = common | dict(settings or {}) | point
        agent, problem, trials, steps = (values.pop(name) for name in common)
        agent, problem, params = _configure(agent, problem, values)
        steps = _length(problem, params.problem, trials, steps)
        job = PredictionJob(agent, problem, probe, keep_state)
        return Setting(job, params, steps, bin_size, (last_tenth_starts(steps),), record)

    return Study(setting, grid, seeds=seeds)


def _configure(agent: Any, problem: Any, values: dict[str, Any]) -> tuple[Any, Any, _Params]:
    """Hands each named value to the agent or the problem, as a field or as a parameter."""
    for role, part in (("agent", agent), ("problem", problem)):
        if isinstance(part, type) or not all(hasattr(part, m) for m in ("params", "init", "step")):
            raise JaxgtError(f"the {role} is {part!r}; pass an object with params, init and step")
    names = {
        "agent": {*field_names(agent), *field_names(agent.params(discount=0.9)), "discount"},
        "problem": {*field_names(problem), *field_names(problem.params())},
    }
    full_names = [f"{role}.{name}" for role in names for name in names[role]]
    own: dict[str, dict[str, Any]] = {role: {} for role in names}
    for name, value in values.items():
        if name not in full_names:
            check_names([name], sorted(names["agent"] | names["problem"]))
            roles = [role for role in names if name in names[role]]
            if len(roles) > 1:
                raise JaxgtError(f"both have a {name!r}; write 'agent.{name}' or 'problem.{name}'")
            name = f"{roles[0]}.{name}"
        role, _, name = name.partition(".")
        own[role][name] = value

    inputs_before = getattr(problem, "num_inputs", None)
    problem, problem_values = _with_fields(problem, own["problem"])
    if getattr(problem, "num_inputs", None) != inputs_before and "num_inputs" in names["agent"]:
        own["agent"].setdefault("num_inputs", problem.num_inputs)
    agent, agent_values = _with_fields(agent, own["agent"])
    sizes = [getattr(part, "num_inputs", None) for part in (agent, problem)]
    if None not in sizes and sizes[0] != sizes[1]:
        raise JaxgtError(
            f"the agent takes {sizes[0]} inputs, but the problem gives {sizes[1]}; "
            f"pass num_inputs={sizes[1]}"
        )
    active = getattr(problem, "max_active", None)
    # A user's own agent may take indices without saying so.
    if active and type(agent) in STORED and getattr(agent, "max_active", None) != active:
        raise JaxgtError(
            f"the problem gives {active} indices, and not a dense observation; pass "
            f"max_active={active} to Agent.v2 or SwiftTdAgent"
        )
    for name, value in (agent_values | problem_values).items():
        if isinstance(value, list | range):
            raise JaxgtError(f"{name} is {value}; pass one value, or make it an axis of the grid")
    problem_params = problem.params(**problem_values)
    if "discount" not in agent_values:
        if not hasattr(problem, "discount"):
            raise JaxgtError(
                "the problem has no discount of its own; pass settings={'discount': …}"
            )
        agent_values["discount"] = problem.discount(problem_params)
    discount = checked("discount", agent_values["discount"], UNIT)
    return agent, problem, _Params(agent.params(**agent_values), problem_params, discount)


def _with_fields(part: Any, values: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Returns the part with its static fields set, and the values that are left for its params."""
    static = {name: value for name, value in values.items() if name in field_names(part)}
    return replace(part, static), {n: v for n, v in values.items() if n not in static}


def _length(problem: Any, params: Any, trials: int | None, steps: int | None) -> int:
    rows = getattr(problem, "rows", None)  # a recording has an end
    steps = rows if steps is None and trials is None else steps
    if steps is not None and trials is None:
        check_count("steps", steps, 1, rows or math.inf)
        return int(steps)
    if trials is None or steps is not None:
        raise JaxgtError("a run needs one length; pass either trials or steps")
    if not hasattr(problem, "steps"):
        raise JaxgtError("this problem has no trials; pass steps instead")
    check_count("trials", trials, 1)
    return int(problem.steps(params, trials))

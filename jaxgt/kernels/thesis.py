"""The settings that the kernel covers, and its source for each."""

import importlib.resources
import re
from typing import TYPE_CHECKING

import numpy as np
from jax import ShapeDtypeStruct

from jaxgt.base import Problem
from jaxgt.kernels.kernel import Source
from jaxgt.kernels.launch import NoKernelError
from jaxgt.problems.conditioning import TraceConditioning
from jaxgt.problems.patterning import NoisyPatterning, TracePatterning

if TYPE_CHECKING:
    from jaxgt.agents.thesis.agent import ThesisAgent

_FILES = "team.h", "numerics.h", "transfer.h", "problems.h", "pool.h", "agent.h", "chunk.h"
_MOST_INPUTS = 32  # an observation is one word
_MOST_SLOTS = 2000  # a run's tables fit the 48 kB of shared memory that every GPU gives a block
_MOST_REMOVALS = 8  # loops over them are unrolled


def thesis_source(agent: "ThesisAgent", problem: Problem) -> Source:
    """Returns the kernel's source. It refuses a problem's subclass, which may step otherwise."""
    if type(problem) not in (TraceConditioning, TracePatterning, NoisyPatterning):
        raise NoKernelError("it covers only trace conditioning and patterning")
    for what, count, most in (
        ("inputs", agent.num_inputs, _MOST_INPUTS),
        ("slots", agent.max_traces + agent.max_imprints, _MOST_SLOTS),
        ("removals a round", agent.remove_per_round, _MOST_REMOVALS),
    ):
        if count > most:
            raise NoKernelError(f"it covers at most {most:,} {what}, not {count:,}")

    # Each field becomes a constant: `max_traces` is TRACES, `num_cs` is CS and `period` is PERIOD.
    fields = vars(agent) | vars(problem)
    constants = {re.sub("^(max|num)_", "", name).upper(): n for name, n in fields.items()}
    del constants["NOT_IMPRINTABLE"]
    imprintable = sum(allowed << index for index, allowed in enumerate(agent._imprintable))
    folder = importlib.resources.files("jaxgt.kernels") / "source"
    text = "\n".join(
        [
            f"#define PATTERNING {int(isinstance(problem, TracePatterning))}",
            f"constexpr unsigned IMPRINTABLE = {imprintable}u;",
            *(f"constexpr int {name} = {int(value)};" for name, value in constants.items()),
            *(f'#line 1 "{name}"\n{(folder / name).read_text("utf-8")}' for name in _FILES),
        ]
    )
    bins = {"bin.return_error": _floats(5), "diverged": ShapeDtypeStruct((), bool)}
    records = {f"record.{name}": _floats() for name in ("prediction", "td_error", "cumulant")} | {
        "record.observation": _floats(agent.num_inputs),
        "record.features": _floats(agent.num_features),
    }
    return Source(text, bins, records)


def _floats(*shape: int) -> ShapeDtypeStruct:
    return ShapeDtypeStruct(shape, np.float32)

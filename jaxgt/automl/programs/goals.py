"""What a program is to do: print some bytes, or turn each of some tapes into another."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt.automl.programs.machine import TapeMachine, over_population
from jaxgt.automl.programs.syntax import padded
from jaxgt.checks import JaxgtError
from jaxgt.io.names import stored

FAILURE = 10**6
Data = str | bytes
Target = Data | Mapping[Any, Data] | Iterable[tuple[Data, Data]]
_MISSING = 256


class Errors(NamedTuple):
    """A program's error, which is 0 if it is right, and its steps, each int32[examples]."""

    error: Array
    steps: Array


@stored("Print", "text in_order")
@dataclasses.dataclass(frozen=True)
class Print:
    """The goal of printing a text. Only the start of the output counts.

    Args:
        in_order: a byte counts as missing until those before it are right. Otherwise a loop that
            prints every byte roughly beats a good start, and is a dead end.
    """

    text: tuple[int, ...]
    in_order: bool = True

    def machine(self, reflective: bool = False) -> TapeMachine:
        if reflective:
            raise JaxgtError("the layered search's dialect cannot print; give it examples")
        return TapeMachine(max_output=len(self.text))

    def evaluate(self, machine: TapeMachine, code: Array) -> Errors:
        run = machine.run(code)
        off = jnp.abs(run.output.astype(jnp.int32) - np.array(self.text, np.int32))
        errors = jnp.where(jnp.arange(len(self.text)) < run.printed, off, _MISSING)
        if self.in_order:
            errors = jnp.where(jnp.cumsum(errors) > errors, _MISSING, errors)
        return Errors(jnp.sum(errors, dtype=jnp.int32)[None], run.steps[None])

    def is_met(self, machine: TapeMachine, program: str) -> bool:
        return machine.interpret(program).output == bytes(self.text)


@stored("Examples", "pairs")
@dataclasses.dataclass(frozen=True)
class Examples:
    """The goal of halting with each answer at the start of the tape, and zeros after it."""

    pairs: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]

    def machine(self, reflective: bool = False) -> TapeMachine:
        return TapeMachine(64, 1000 if reflective else 2000, 2000, reflective)

    def evaluate(self, machine: TapeMachine, code: Array) -> Errors:
        def one(example: tuple[Array, ...]) -> Errors:
            tape, used, answer = example
            run = machine.run(code, tape, used)
            off = (run.tape - answer).astype(jnp.int32)
            error = jnp.sum(jnp.minimum(off, 256 - off), dtype=jnp.int32)
            return Errors(jnp.where(run.halted, error, FAILURE), run.steps)

        tapes, answers = (
            np.stack([padded(bytes(data), machine.cells, "an example") for data in side])
            for side in zip(*self.pairs, strict=True)
        )
        used = np.array([len(given) for given, _ in self.pairs], np.int32)
        return over_population(one, (tapes, used, answers))

    def is_met(self, machine: TapeMachine, program: str) -> bool:
        runs = ((machine.interpret(program, bytes(given)), answer) for given, answer in self.pairs)
        return all(r.halted and r.tape.rstrip(b"\0") == bytes(a).rstrip(b"\0") for r, a in runs)


Goal = Print | Examples
_MOST_BYTES, _MOST_EXAMPLES = 64, 1000


def _as_bytes(data: Data, what: str) -> tuple[int, ...]:
    if not isinstance(data, str | bytes):
        raise JaxgtError(f"{what} is {data!r}; pass text or bytes")
    data = data.encode() if isinstance(data, str) else data
    padded(data, _MOST_BYTES, what)
    return tuple(data)


def goal_of(target: Target) -> Goal:
    """Checks a user's target, and returns the goal of printing it or of matching its examples."""
    if not isinstance(target, Iterable) or not target:
        raise JaxgtError(f"the target is {target!r}; pass text to print, or examples")
    if isinstance(target, str | bytes):
        return Print(_as_bytes(target, "the text"))
    pairs: dict[tuple[int, ...], tuple[int, ...]] = {}
    for number, pair in enumerate(target.items() if isinstance(target, Mapping) else target, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise JaxgtError(f"example {number} is {pair!r}; pass an input and its output")
        given, answer = (_as_bytes(data, f"example {number}") for data in pair)
        if pairs.setdefault(given, answer) != answer:
            raise JaxgtError(f"example {number} gives {bytes(given)!r} a second output; remove one")
    if not 0 < len(pairs) <= _MOST_EXAMPLES:
        raise JaxgtError(f"got {len(pairs)} examples; pass from 1 to {_MOST_EXAMPLES}")
    return Examples(tuple(pairs.items()))

"""Greedy generation from a description, and upper layers whose programs edit that description.

A description is text: structures between `;`, of blocks between `,`, of alternatives between `.`.
"""

import dataclasses
import functools
import itertools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import run_if, select
from jaxgt.automl.programs.goals import FAILURE, Goal
from jaxgt.automl.programs.machine import TapeMachine, literals
from jaxgt.automl.programs.searching import Best, Search
from jaxgt.automl.programs.syntax import check_program, padded
from jaxgt.checks import check_count
from jaxgt.io.names import stored
from jaxgt.study.job import Outputs, Setting

DEFAULT = ".-'.+',.<'.>'"
_DESCRIPTION, _PROGRAM, _MOST_LOOPS, _MOST_BLOCKS = 64, 192, 3, 6
_TEXT, _GAPS = 2 * _PROGRAM, 2 * _MOST_LOOPS + 1
_WRITER = TapeMachine(_PROGRAM, reflective=True)
_EDITOR = TapeMachine(_DESCRIPTION, 1000, reflective=True)
_SPARE_STEPS = 20
_PENALTY = 0.3 / 1000  # of a step, or of a character


class _Gaps(NamedTuple):
    """The gaps of every loop skeleton, a row each, in the order that they are filled."""

    brackets: Array  # the text that writes the skeleton
    gap: Array
    in_loop: Array
    is_first: Array


@functools.cache
def _gaps() -> _Gaps:
    """Returns the gaps, with small skeletons first, and in each the deepest gaps first."""
    rows = []
    for loops in range(_MOST_LOOPS + 1):
        for skeleton in itertools.product("[]", repeat=2 * loops):
            depths = np.cumsum([0, *(1 if bracket == "[" else -1 for bracket in skeleton)])
            if depths.min() == 0 == depths[-1]:
                text = padded("".join(f"{b}'" for b in skeleton).encode(), _TEXT, "")
                for order, gap in enumerate(np.argsort(-depths, kind="stable")):
                    rows.append((text, np.int32(gap), depths[gap] > 0, order == 0))
    return _Gaps(*map(np.array, zip(*rows, strict=True)))  # type: ignore[arg-type]


def _compact(values: Array, size: int) -> Array:
    """Returns the values that are not 0, moved to the front of an array of this size."""
    places = jnp.where(values > 0, jnp.cumsum(values > 0, dtype=jnp.int32) - 1, size)
    return jnp.zeros(size, values.dtype).at[places].set(values, mode="drop")


def fragment(description: Array, gap: Array, repeats: Array, count: Array) -> tuple[Array, ...]:
    """Returns a structure's `count`th text, whether it is the last, and whether it can grow."""
    index, plain = jnp.arange(len(description)), ~literals(description)
    stop, comma, dot = (plain & (description == ord(separator)) for separator in ";,.")
    own = (jnp.cumsum(stop) == gap % (stop.sum() + 1)) & ~stop
    block, num_blocks = jnp.cumsum(comma & own), jnp.sum(comma & own) + 1

    def choose(rest: Array, place: Array) -> tuple[Array, tuple[Array, Array]]:
        inside = own & (block == place % num_blocks) & ~comma & (place < repeats * num_blocks)
        radix = jnp.sum(inside & dot, dtype=jnp.int32) + 1
        chosen = inside & ~dot & (jnp.cumsum(inside & dot) == rest % radix)
        return rest // radix, (jnp.where(chosen, description, 0), rest % radix == radix - 1)

    pieces, at_end = lax.scan(choose, count, index[:_MOST_BLOCKS])[1]
    return _compact(pieces.ravel(), _TEXT), at_end.all(), repeats * num_blocks < _MOST_BLOCKS


@stored("Verdict", "cost spread found description")
class Evaluation(NamedTuple):
    """The score of one candidate, in any layer."""

    cost: Array
    spread: Array  # what counts inside a loop
    found: Best  # at the bottom layer, with the evaluations that this evaluation took
    description: Array  # the bottom layer's


@stored("_Greedy", "turn repeats reading text ends cost best")
class _State(NamedTuple):
    row: Array  # of `_gaps`
    repeats: Array  # of the structure; 0 tries the text as it stands
    counter: Array  # which of its texts is next
    text: Array  # what has been committed
    ends: Array  # of each gap in it
    cost: Array
    best: Evaluation


def _start(description: Array) -> _State:
    zero, endless = jnp.int32(0), jnp.float32(jnp.inf)
    best = Evaluation(endless, endless, Best.none(_PROGRAM), description)
    text, ends = jnp.zeros(_TEXT, jnp.uint8), jnp.zeros(_GAPS, jnp.int32)
    return _State(zero, zero, zero, text, ends, endless, best)


def _is_searching(state: _State) -> Array:
    return (state.best.found.error > 0) & (state.row < len(_gaps().gap))


@stored("LayeredSearch", "goal layers description patience")
@dataclasses.dataclass(frozen=True)
class LayeredSearch(Search):
    """A search whose step is one candidate of the top layer. Its params are its budget.

    Args:
        description: the bottom layer's. Those above have the default.
        patience: the evaluations that a lower layer gets, for each candidate of the one above.
    """

    goal: Goal
    layers: int = 2
    description: str = DEFAULT
    patience: int = 20_000

    def __post_init__(self) -> None:
        check_count("layers", self.layers, 1, 3)
        check_count("patience", self.patience, 1, 2**30)
        check_program(self.description, True, "the description")
        padded(self.description.encode(), _DESCRIPTION, "the description")
        self.goal.machine(reflective=True)

    @property
    def chunk_steps(self) -> int:  # type: ignore[override]
        return max(1, 20_000 // self.batch_size)

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        return self.patience if self.layers > 1 else 1

    @property
    def machine(self) -> TapeMachine:
        return self.goal.machine(reflective=True)

    def setting(self, params: None, evaluations: int) -> Setting:
        """Returns a setting with spare steps, since a candidate may cost less than `patience`."""
        job = dataclasses.replace(self, patience=min(self.patience, evaluations))
        room = min(evaluations * job.batch_size, evaluations * _SPARE_STEPS)
        return Search.setting(job, evaluations, room)

    def _description(self, layer: int) -> Array:
        text = DEFAULT if layer else self.description
        return jnp.asarray(padded(text.encode(), _DESCRIPTION, "the description"))

    def init(self, params: None, key: Array) -> tuple[Best, _State]:
        return Best.none(_PROGRAM), _start(self._description(0))

    def step(self, params: Array, state: tuple[Best, Any]) -> tuple[tuple[Best, Any], Outputs]:
        due = _is_searching(state[1]) & (state[0].evaluations < params)
        return run_if(due, self.advance, state, params), {}

    def advance(self, state: tuple[Best, _State], params: Array) -> tuple[Best, _State]:
        top = self.layers - 1
        greedy = self._try_one(top, self._description(top), state[1])
        return greedy.best.found, greedy

    def _try_one(self, layer: int, description: Array, state: _State) -> _State:
        """Puts the next fragment in the current gap, and keeps it if that lowers the cost."""
        row = _Gaps(*(jnp.asarray(rows)[state.row] for rows in _gaps()))
        gaps, index = jnp.arange(_GAPS, dtype=jnp.int32), jnp.arange(_TEXT, dtype=jnp.int32)
        fresh = row.is_first & (state.repeats == 0)
        text, ends = select(fresh, (row.brackets, 2 * gaps), (state.text, state.ends))
        piece, is_last, can_lengthen = fragment(description, row.gap, state.repeats, state.counter)
        end, size = ends[row.gap], jnp.sum(piece > 0, dtype=jnp.int32)
        after = jnp.where(index < end + size, jnp.roll(piece, end), jnp.roll(text, size))
        longer = jnp.where(index < end, text, after), ends + size * (gaps >= row.gap)

        program = _WRITER.run(longer[0]).tape
        evaluation = self._edit(layer - 1, program) if layer else self._run(program, description)
        cost = jnp.where(row.in_loop, evaluation.spread, evaluation.cost)
        commits = (state.repeats == 0) | ((cost < state.cost) & (jnp.sum(text > 0) + size <= _TEXT))
        (text, ends), cost = select(commits, (longer, cost), ((text, ends), state.cost))
        moves_on = ~commits & is_last & ~can_lengthen
        repeats = jnp.where(commits, 1, jnp.where(moves_on, 0, state.repeats + is_last))
        count = jnp.where(commits | is_last, 0, state.counter + 1)

        evaluations = state.best.found.evaluations + evaluation.found.evaluations
        wins = (evaluation.cost < state.best.cost) | (evaluation.found.error == 0)
        best = select(wins, evaluation, state.best)
        best = best._replace(found=best.found._replace(evaluations=evaluations))
        return _State(state.row + moves_on, repeats, count, text, ends, cost, best)

    def _run(self, program: Array, description: Array) -> Evaluation:
        errors, steps = self.goal.evaluate(self.machine, program)
        penalty = _PENALTY * (steps + jnp.sum(program > 0)).astype(jnp.float32)
        cost, failed = jnp.mean(errors + penalty), jnp.any(errors == FAILURE)
        spread = jnp.std(errors.astype(jnp.float32)) + jnp.mean(penalty)
        spread = jnp.where(failed | (len(errors) == 1), cost, spread)
        found = Best(program, errors.sum(dtype=jnp.int32), jnp.int32(1))
        return Evaluation(cost, spread, found, description)

    def _edit(self, layer: int, program: Array) -> Evaluation:
        """Scores a program by the search in `layer`, once it has edited that one's description."""
        original = self._description(layer)
        edit = _EDITOR.run(program, original, jnp.sum(original > 0))
        edited = _compact(edit.tape, _DESCRIPTION)
        best = lax.while_loop(
            lambda s: edit.halted & _is_searching(s) & (s.best.found.evaluations < self.patience),
            functools.partial(self._try_one, layer, edited),
            _start(edited),
        ).best
        cost = best.cost + _PENALTY * (edit.steps + jnp.sum(program > 0))
        return best._replace(cost=cost, spread=cost)

    def probe(self, params: None, state: tuple[Best, _State]) -> Outputs:
        return state[0]._asdict() | {"description": state[1].best.description}

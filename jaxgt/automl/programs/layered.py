"""Greedy generation from a description, and upper layers whose programs edit that description.

A description is text: structures between `;`, of blocks between `,`, of alternatives between `.`.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable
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
_SPARE = 20
_PRICE = 0.3 / 1000  # of a step, or of a character


class _Gap(NamedTuple):
    """Each array has a row for each gap of each skeleton, in the order that they are filled."""

    brackets: Array  # the text that writes the skeleton
    gap: Array
    in_loop: Array
    is_first: Array


@functools.cache
def _gaps() -> _Gap:
    """Small skeletons first, and in each the deepest gaps first."""
    rows = []
    for loops in range(_MOST_LOOPS + 1):
        for skeleton in itertools.product("[]", repeat=2 * loops):
            depths = np.cumsum([0, *(1 if bracket == "[" else -1 for bracket in skeleton)])
            if depths.min() == 0 == depths[-1]:
                text = padded("".join(f"{b}'" for b in skeleton).encode(), _TEXT, "")
                for turn, gap in enumerate(np.argsort(-depths, kind="stable")):
                    rows.append((text, np.int32(gap), depths[gap] > 0, turn == 0))
    return _Gap(*map(np.array, zip(*rows, strict=True)))  # type: ignore[arg-type]


def _compact(values: Array, size: int) -> Array:
    """Those that are not 0, moved to the front."""
    places = jnp.where(values > 0, jnp.cumsum(values > 0, dtype=jnp.int32) - 1, size)
    return jnp.zeros(size, values.dtype).at[places].set(values, mode="drop")


def fragment(description: Array, gap: Array, repeats: Array, count: Array) -> tuple[Array, ...]:
    """The text at a reading of the odometer; whether that is the last; whether it can lengthen."""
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
    cost: Array
    spread: Array  # what counts inside a loop
    found: Best  # at the bottom layer, with the evaluations that this evaluation took
    description: Array  # the bottom layer's


@stored("_Greedy", "turn repeats reading text ends cost best")
class _GreedyState(NamedTuple):
    turn: Array
    repeats: Array  # of the structure; 0 tries the text as it stands
    reading: Array
    text: Array  # what has been committed
    ends: Array  # of each gap in it
    cost: Array
    best: Evaluation


Evaluator = Callable[[Array], Evaluation]


def _start(description: Array) -> _GreedyState:
    zero, endless = jnp.int32(0), jnp.float32(jnp.inf)
    best = Evaluation(endless, endless, Best.none(_PROGRAM), description)
    text, ends = jnp.zeros(_TEXT, jnp.uint8), jnp.zeros(_GAPS, jnp.int32)
    return _GreedyState(zero, zero, zero, text, ends, endless, best)


def _try_one(state: _GreedyState, description: Array, evaluate: Evaluator) -> _GreedyState:
    turn = _Gap(*(jnp.asarray(rows)[state.turn] for rows in _gaps()))
    gaps, index = jnp.arange(_GAPS, dtype=jnp.int32), jnp.arange(_TEXT, dtype=jnp.int32)
    fresh = turn.is_first & (state.repeats == 0)
    text, ends = select(fresh, (turn.brackets, 2 * gaps), (state.text, state.ends))
    piece, is_last, can_lengthen = fragment(description, turn.gap, state.repeats, state.reading)
    end, size = ends[turn.gap], jnp.sum(piece > 0, dtype=jnp.int32)
    after = jnp.where(index < end + size, jnp.roll(piece, end), jnp.roll(text, size))
    longer = jnp.where(index < end, text, after), ends + size * (gaps >= turn.gap)

    evaluation = evaluate(_WRITER.run(longer[0]).tape)
    cost = jnp.where(turn.in_loop, evaluation.spread, evaluation.cost)
    commits = (state.repeats == 0) | ((cost < state.cost) & (jnp.sum(text > 0) + size <= _TEXT))
    (text, ends), cost = select(commits, (longer, cost), ((text, ends), state.cost))
    moves_on = ~commits & is_last & ~can_lengthen
    repeats = jnp.where(commits, 1, jnp.where(moves_on, 0, state.repeats + is_last))
    count = jnp.where(commits | is_last, 0, state.reading + 1)

    evaluations = state.best.found.evaluations + evaluation.found.evaluations
    wins = (evaluation.cost < state.best.cost) | (evaluation.found.error == 0)
    best = select(wins, evaluation, state.best)
    best = best._replace(found=best.found._replace(evaluations=evaluations))
    return _GreedyState(state.turn + moves_on, repeats, count, text, ends, cost, best)


def _goes_on(state: _GreedyState) -> Array:
    return (state.best.found.error > 0) & (state.turn < len(_gaps().gap))


@stored("LayeredSearch", "goal layers description patience")
@dataclasses.dataclass(frozen=True)
class LayeredSearch(Search):
    """A step is one candidate of the top layer. Its params are its budget, and it is not random.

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
        self._description(0)
        self.goal.machine(reflective=True)

    @property
    def chunk_steps(self) -> int:  # type: ignore[override]
        return max(1, 20_000 // self.batch)

    @property
    def batch(self) -> int:
        return self.patience if self.layers > 1 else 1

    @property
    def machine(self) -> TapeMachine:
        return self.goal.machine(reflective=True)

    def setting(self, params: None, evaluations: int) -> Setting:
        """An upper layer's candidate may cost far less than `patience`, so it gets more steps."""
        job = dataclasses.replace(self, patience=min(self.patience, evaluations))
        room = min(evaluations * job.batch, evaluations * _SPARE)
        return Search.setting(job, evaluations, room)

    def _description(self, layer: int) -> Array:
        text = DEFAULT if layer else self.description
        return padded(text.encode(), _DESCRIPTION, "the description")  # type: ignore[return-value]

    def init(self, params: None, key: Array) -> tuple[Best, _GreedyState]:
        return Best.none(_PROGRAM), _start(jnp.asarray(self._description(0)))

    def step(self, params: Array, state: tuple[Best, Any]) -> tuple[tuple[Best, Any], Outputs]:
        due = _goes_on(state[1]) & (state[0].evaluations < params)
        return run_if(due, self.advance, state, params), {}

    def advance(self, state: tuple[Best, _GreedyState], params: Array) -> tuple[Best, _GreedyState]:
        top, greedy = self.layers - 1, state[1]
        description = jnp.asarray(self._description(top))
        greedy = _try_one(greedy, description, self._evaluator(top, description))
        return greedy.best.found, greedy

    def _evaluator(self, layer: int, description: Array) -> Evaluator:
        def on_examples(program: Array) -> Evaluation:
            errors, steps = self.goal.evaluate(self.machine, program)
            price = _PRICE * (steps + jnp.sum(program > 0)).astype(jnp.float32)
            cost, failed = jnp.mean(errors + price), jnp.any(errors == FAILURE)
            spread = jnp.std(errors.astype(jnp.float32)) + jnp.mean(price)
            spread = jnp.where(failed | (len(errors) == 1), cost, spread)
            found = Best(program, errors.sum(dtype=jnp.int32), jnp.int32(1))
            return Evaluation(cost, spread, found, description)

        def on_the_layer_below(program: Array) -> Evaluation:
            original = jnp.asarray(self._description(layer - 1))
            edit = _EDITOR.run(program, original, jnp.sum(original > 0))
            edited = _compact(edit.tape, _DESCRIPTION)
            evaluate = self._evaluator(layer - 1, edited)
            best = lax.while_loop(
                lambda s: edit.halted & _goes_on(s) & (s.best.found.evaluations < self.patience),
                lambda s: _try_one(s, edited, evaluate),
                _start(edited),
            ).best
            cost = best.cost + _PRICE * (edit.steps + jnp.sum(program > 0))
            return best._replace(cost=cost, spread=cost)

        return on_the_layer_below if layer else on_examples

    def probe(self, params: None, state: tuple[Best, _GreedyState]) -> Outputs:
        return state[0]._asdict() | {"description": state[1].best.description}

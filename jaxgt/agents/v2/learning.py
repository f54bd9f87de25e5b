"""The work that `Agent.v2` does at the end of a block of steps, and of a round of blocks.

A block's end updates the weights. A round's end also tests the features and proposes new ones.
"""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.compiled import broadcasting
from jaxgt._xla.control import in_turn, run_heavy, select, settled
from jaxgt.agents.v2.params import LeastSquaresParams
from jaxgt.features.history import Columns, Past
from jaxgt.features.preprocessing import Preprocessor
from jaxgt.features.recipes import Kind, Recipes, SlotMemory
from jaxgt.io.names import stored
from jaxgt.learners.extent import Interval, empty_interval, widened
from jaxgt.learners.least_squares import Fit, Steps
from jaxgt.search.guided.proposals import STEPS, Proposer
from jaxgt.search.guided.starters import starters
from jaxgt.search.schedule import Pace
from jaxgt.search.selection import Constraints, review

NOTES = "cumulant", "discount", "teaches"
"""What the history keeps of each step for the learner, a column for each prediction."""

_SLOT_FLOOR = 0.01  # slots are made to be near 1, so one that is far smaller gets no huge weight
_FOR_CANDIDATES = 0.2  # of the slots, at least


def _is_slot(columns: Columns) -> Array:
    return jnp.asarray(np.arange(columns.features.stop) < columns.slots)


def floor(columns: Columns) -> Array:
    """Returns the least deviation that the learner takes each feature to have."""
    return _SLOT_FLOOR * _is_slot(columns).astype(jnp.float32)


@stored("Learned", "recipes born seen fit proposer pace")
class Learned(NamedTuple):
    """The part of the agent's state that changes only at the end of a block."""

    recipes: Recipes
    born: Array  # for each slot, the count of steps learned from when it was filled
    seen: Interval  # the range of each slot's values since then
    fit: Fit
    proposer: Proposer
    pace: Pace

    @classmethod
    def start(cls, columns: Columns, period: int, key: Array) -> "Learned":
        slots, predictions = columns.slots, columns.num_notes // len(NOTES)
        return cls(
            recipes=columns.empty_recipes(),
            born=jnp.zeros(slots, jnp.float32),
            seen=empty_interval(slots),
            fit=Fit.start(jnp.arange(columns.features.stop) >= slots, predictions),
            proposer=Proposer.start(columns, predictions, key),
            pace=Pace.start(period),
        )


class BlockState(NamedTuple):
    """All that the end of a block may change."""

    learned: Learned
    memory: SlotMemory
    stable_steps: Array  # since any slot last changed


class BlockInputs(NamedTuple):
    """What the end of a block reads and does not change."""

    params: LeastSquaresParams
    past: Past
    preprocessor: Preprocessor
    length: Array  # of the block
    search: Array


@dataclasses.dataclass(frozen=True)
class Learning:
    """The static sizes of the work at a block's end, and that work."""

    columns: Columns
    period: int
    searches: bool  # false if `search` is statically false, so the generator need not be compiled

    def _steps(self, given: BlockInputs, count: int, wanted: Array) -> Steps:
        """Returns the latest `count` transitions, of which only the latest `wanted` teach."""
        columns = self.columns
        notes = given.past.latest(columns, count + 1, columns.notes)
        cumulant, discount, teaches = jnp.split(notes, len(NOTES), axis=1)
        is_wanted = wanted > np.arange(count, -1, -1, dtype=np.int32)[:, None]
        features = given.past.latest(columns, count + 1, columns.features)
        teaches = settled(is_wanted & (teaches > 0))
        return Steps(features, cumulant, discount, teaches, given.preprocessor.cumulants)

    @broadcasting
    def end_block(self, block: BlockState, given: BlockInputs) -> BlockState:
        """Learns from the block's steps, and ends the round if that is due."""
        old, slots = block.learned, self.columns.slots
        steps = self._steps(given, self.period, given.length)
        discount, readout = steps.usual_discount, old.fit.readout
        level = jnp.where(
            old.pace.has_learned, readout.level, given.preprocessor.first_guess(discount)
        )
        fit = old.fit._replace(readout=readout._replace(level=level))
        fit = fit.absorbed(steps, given.params.bootstrap).solved(floor(self.columns))
        counted = jnp.append(steps.counted, False)[:, None]
        seen = widened(old.seen, steps.features[:, :slots], counted)
        pace, due = old.pace.advance(self.period, given.length, fit.past.count, fit.round.count)

        block = block._replace(learned=old._replace(seen=seen, fit=fit, pace=pace))
        block = run_heavy(due, in_turn(self._end_round), block, given, discount)
        new = block.learned
        recipes = new.recipes.limited(new.fit.admitted[:slots], *new.seen)
        return block._replace(learned=new._replace(recipes=recipes))

    @broadcasting
    def _end_round(self, block: BlockState, given: BlockInputs, discount: Array) -> BlockState:
        """Tests the features, and fills the slots of those that are not admitted."""
        (old, born, seen, fit, proposer, pace), memory, stable_steps = block
        columns, params, search = self.columns, given.params, given.search
        slots, inputs = columns.slots, (0, columns.num_inputs)
        constraints = Constraints(
            candidates=search & jnp.pad(old.kind != Kind.EMPTY, inputs),
            removable=search & _is_slot(columns),
            reads=jnp.pad(old.reads(columns.features.stop), (inputs, (0, 0))),
            capacity=columns.features.stop - int(np.ceil(_FOR_CANDIDATES * slots)),
        )
        fit = review(fit, params, discount, floor(columns), constraints).solved(floor(columns))
        if not self.searches:
            return block._replace(learned=block.learned._replace(fit=fit))

        steps = self._steps(given, STEPS, stable_steps - 1)
        proposer, new = proposer.propose(params, columns, old, fit, given.past, steps)
        is_first = search & jnp.all(old.kind == Kind.EMPTY)
        first = starters(columns, steps.features[:, slots:], steps.counted, params.starters * slots)
        trusted, free = is_first & (first.kind != Kind.EMPTY), search & ~fit.admitted[:slots]
        trusted, free, first = settled((trusted, free, first))
        fit = fit._replace(
            admitted=fit.admitted | jnp.pad(trusted, inputs),
            past=fit.past.faded(1 - is_first.astype(jnp.float32)),  # it predates the starters
        )
        zeros = jnp.zeros_like(born)
        filled = (
            select(trusted, first, new),
            fit.steps + zeros,
            empty_interval(slots),
            (zeros, zeros),
        )
        recipes, born, seen, memory = select(free, filled, (old, born, seen, memory))
        learned = Learned(recipes, born, seen, fit, proposer, pace)
        return BlockState(learned, memory, jnp.where(search, 0, stable_steps))

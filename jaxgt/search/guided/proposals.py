"""A round of the generator: it measures the latest steps, and proposes a feature for each slot."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.control import select, settled
from jaxgt._xla.fusion import one_function
from jaxgt._xla.random import Stream
from jaxgt.base import Params
from jaxgt.features.history import Columns, Past
from jaxgt.features.recipes import LONGEST_LAG, Bend, Kind, Recipes
from jaxgt.io.names import stored
from jaxgt.learners.least_squares import Fit, Steps
from jaxgt.learners.moments import dot, ratio
from jaxgt.search.guided import fresh, terms
from jaxgt.search.guided.auxiliary import AuxiliaryNetwork
from jaxgt.search.guided.context import ProposalContext, taken
from jaxgt.search.guided.draws import Draws
from jaxgt.search.guided.events import Events
from jaxgt.search.guided.units import UNITS, Units, random_units
from jaxgt.search.guided.variation import varied

STEPS = 2048  # the latest of a round, which guide the proposals
HISTORY = STEPS + LONGEST_LAG + 2
_FITTED_PATTERNS = 8
_PREDICTION, _TERMS, _SEEDS, _CHOICES, _OF_TERMS, _OF_PATTERNS, _VARIED, _UNITS = range(8)
_UPDATES = 32, 96  # of the auxiliary network: always, and more if its units have all the merit
_EARNED = 1.5  # the weight of the families' merits in their odds, against that of the table
_UNDERRATED = 20  # random units stand in for one another, so their worths sum to far too little

# What can be proposed afresh: a kind, whether it is bent, the param that weighs it, and its odds.
_FAMILIES = [
    (Kind.SUM, False, "filters", 1.8),
    (Kind.TRACE, False, "filters", 1),
    (Kind.WAVE, False, "filters", 0.7),
    (Kind.PRODUCT, False, "products", 4),
    (Kind.SUM, True, "thresholds", 2.2),
    (Kind.LATCH, False, "latches", 1.5),
    (Kind.TALLY, False, "latches", 0.7),
    (Kind.PEAK, False, "latches", 0.3),
    (Kind.IMPRINT, False, "timers", 0.5),
    (Kind.TIMER, False, "timers", 1.5),
    (Kind.COUNTDOWN, False, "timers", 1.5),
    (Kind.FITTED, False, "fitted", 4),
    (Kind.RANDOM, False, "random", 2),
]


@stored("Proposer", "scout events stream")
class Proposer(NamedTuple):
    """The generator's state."""

    auxiliary: AuxiliaryNetwork
    events: Events
    stream: Stream

    @classmethod
    def start(cls, columns: Columns, predictions: int, key: Array) -> "Proposer":
        stream = Stream.from_key(key)
        auxiliary = AuxiliaryNetwork.start(columns.window, predictions, stream)
        return cls(auxiliary, Events.empty(columns.num_inputs), stream.advance())

    def propose(
        self, params: Params, columns: Columns, old: Recipes, fit: Fit, past: Past, steps: Steps
    ) -> tuple["Proposer", Recipes]:
        """Returns a proposal for each slot that is not admitted. `steps` are `STEPS` + 1."""
        stream, readout, counted = self.stream, fit.readout, steps.counted
        worth = ratio(fit.worth, fit.noise[:, None]).mean(axis=0)
        merit = settled(jnp.where(fit.admitted, worth**0.25 + 1e-6, 0))
        values = steps.values(readout)
        errors = settled(steps.errors(readout, values, params.bootstrap))

        # The auxiliary network learns mostly what the other kinds of feature leave unexplained.
        is_fitted = jnp.pad(old.kind == Kind.FITTED, (0, columns.num_inputs))
        its_part = steps.values(readout._replace(weight=is_fitted * readout.weight))
        targets = errors + (0.9 * its_part + 0.1 * values)[:-1]
        updates = _UPDATES[0] + _UPDATES[1] * ratio(jnp.sum(merit * is_fitted), merit.sum())
        updates = jnp.where(params.fitted > 0, updates, 0).astype(jnp.int32)
        entries = past.latest(columns, STEPS + 1, columns.entries)[:-1]
        auxiliary, spread, fitted = self.auxiliary.trained(
            columns.window, entries, targets, counted, updates
        )
        random = random_units(columns.window, spread, stream, _UNITS)
        units = Units(
            *(jnp.nan_to_num(jnp.hstack(pair)) for pair in zip(fitted, random, strict=True))
        )

        # One prediction guides each round. An event's outcome is late, so it takes whole returns.
        guide = stream.integer(_PREDICTION, 0, errors.shape[1] - 1)
        whole = steps.errors(readout, values, jnp.float32(0))
        errors, whole = settled([_standardised(each[:, guide]) for each in (errors, whole)])
        on = past.latest(columns, STEPS + 2, columns.on)[:-1]
        events = self.events.extended(on, whole)
        credit = merit + dot(merit[: columns.slots], old.reads(len(merit)))
        seeds, reads = one_function(_first_draws, stream, events, old, merit, credit)
        drawn, their_values = terms.measure(reads, columns, past, counted)
        context = ProposalContext(
            merit=merit,
            centre=readout.centre,
            scale=readout.scale,
            discount=steps.usual_discount[guide],
            errors=errors,
            features=steps.features,
            on=on[1:],
            terms=drawn,
            values=their_values,
            pair_scores=terms.pair_scores(their_values, errors),
            lag_scores=terms.lag_scores(drawn, their_values, errors),
            events=events,
            patterns=events.patterns(seeds),
            units=units,
        )
        new = one_function(functools.partial(_proposals, columns), params, old, context, stream)
        return Proposer(auxiliary, events, stream.advance()), new


def _standardised(errors: Array) -> Array:
    return ratio(errors, jnp.sqrt(jnp.mean(errors**2)))


def _first_draws(
    stream: Stream, events: Events, old: Recipes, merit: Array, credit: Array
) -> tuple[Array, terms.Reads]:
    seeds = Draws(stream, _SEEDS, _FITTED_PATTERNS).pick(events.surprise)
    return seeds, terms.draw_reads(Draws(stream, _TERMS, 2 * terms.TERMS), old, merit, credit)


def _families(draw: Draws, params: Params, old: Recipes, merit: Array) -> tuple[Array, Array]:
    """Draws a kind, and whether it is bent. Those that have earned a place are tried more often."""
    kinds, bends, names, odds = (np.array(column) for column in zip(*_FAMILIES, strict=True))
    weights = jnp.stack([getattr(params, name) for name in names])
    prior = weights * odds.astype(np.float32)
    is_threshold = (old.kind == Kind.SUM) & (old.bend != Bend.NONE)
    members = (old.kind == kinds[:, None]) & (is_threshold == bends[:, None])
    earned = (weights > 0) * jnp.sum(members * merit**2, axis=1) ** 0.75
    earned *= np.where(kinds == Kind.RANDOM, _UNDERRATED, 1).astype(np.float32)
    family = draw.pick(ratio(prior, prior.sum()) + _EARNED * ratio(earned, earned.sum()))
    return jnp.asarray(kinds, jnp.int32)[family], jnp.asarray(bends)[family]


def _proposals(
    columns: Columns, params: Params, old: Recipes, context: ProposalContext, stream: Stream
) -> Recipes:
    draw, of_terms, of_patterns, of_parents = (
        Draws(stream, purpose, columns.slots)
        for purpose in (_CHOICES, _OF_TERMS, _OF_PATTERNS, _VARIED)
    )
    empty, merit = columns.empty_recipes(), context.merit[: columns.slots]
    kind, bends = settled(_families(draw, params, old, merit))
    guided = draw.chance(params.guidance)
    new = select(
        kind < Kind.IMPRINT,
        fresh.of_terms(of_terms, empty, kind, bends, context, guided),
        fresh.of_patterns(of_patterns, columns, kind, old, context, guided),
    )
    parent = draw.pick(jnp.where(old.has_filter, 0.5 * merit, merit) ** 2)
    varies = draw.chance(params.variation) & (merit[parent] > 0)
    new = select(
        settled(varies),
        settled(varied(of_parents, params, columns, old, parent, context)),
        settled(new),
    )

    # The units take turns, so that none is offered twice.
    is_random, filtering = kind == Kind.RANDOM, (kind >= Kind.FITTED) & (merit == 0)
    turns = (jnp.cumsum(filtering & each, dtype=jnp.int32) for each in (is_random, ~is_random))
    turn = jnp.where(is_random, next(turns), next(turns))
    unit = settled((turn + draw.below(UNITS)[0]) % UNITS + UNITS * is_random)
    filters, offsets, bends = taken(context.units, unit)
    offset = jnp.stack([offsets, empty.offset[1]])
    frozen = empty._replace(kind=kind, offset=offset, filter=filters, bend=bends)
    new = select(settled(filtering), frozen, new)
    typed: Recipes = jax.tree.map(lambda made, like: made.astype(like.dtype), new, empty)
    return typed

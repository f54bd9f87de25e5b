"""Variations of useful features. Every function varies one for every slot."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.control import select, settled
from jaxgt.base import Params
from jaxgt.features.history import Columns
from jaxgt.features.recipes import LONGEST_LAG, Bend, Kind, Recipes, is_among
from jaxgt.search.guided.context import (
    ProposalContext,
    imprints_of,
    reading,
    scaled,
    signals_of,
    taken,
)
from jaxgt.search.guided.draws import Draws
from jaxgt.search.guided.fresh import stops, surprising_steps
from jaxgt.search.guided.terms import TERMS


def _bent(draw: Draws, old: Recipes, parent: Array, context: ProposalContext) -> Recipes:
    """Bends a feature, at its mean or at its value on a surprising step."""
    other = jnp.where(draw.chance(0.8), Bend.HINGE, Bend.SQUARE)
    bend = jnp.where(draw.chance(0.5), Bend.STEP, other)
    slope = context.scale[parent] * draw.sign()
    slope *= jnp.where(bend == Bend.STEP, draw.log_uniform(0.5, 10), 1)
    surprising = context.features[surprising_steps(draw, context), parent]
    knee = jnp.where(draw.chance(0.4), context.centre[parent], surprising)
    return old._replace(bend=bend, slope=slope, shift=-slope * knee)


def _shifted(draw: Draws, old: Recipes) -> Recipes:
    """Reads p, q or both a step earlier or later."""
    is_p = np.array([[True], [True], [False], [False]])
    moves = draw.chance(0.6) | (is_p == draw.chance(0.5))
    lag = old.lag + moves * draw.sign().astype(jnp.int32)
    return old._replace(lag=jnp.clip(lag, old.column < draw.size, LONGEST_LAG))


def _paired(draw: Draws, old: Recipes, context: ProposalContext) -> Recipes:
    """Pairs p with another term. A p that was alone is multiplied by it."""
    alone = old.gain[2] == 0
    product = old._replace(kind=Kind.PRODUCT, bend=Bend.NONE, slope=1, shift=0)  # type: ignore[arg-type]
    term = taken(context.terms, draw.below(TERMS))
    return reading(select(alone, product, old), signals_of(old)[0], term)


def _tuned(draw: Draws, old: Recipes) -> Recipes:
    """Changes each of a feature's numbers a little, or else not at all."""

    def nudge(size: float) -> Array:
        draws = draw.uniform(-2, 2)
        return jnp.where(jnp.abs(draws) < 1, size * draws, 0)

    (p, q), kind = signals_of(old), old.kind
    has_q = old.gain[2] != 0
    steeper = jnp.exp2(has_q * nudge(1.5) * jnp.where(kind == Kind.SUM, 0.3, 1))
    p = scaled(p, jnp.float32(1), nudge(0.3) * is_among(kind, Kind.PRODUCT, Kind.TALLY))
    q = scaled(q, steeper, has_q * nudge(0.5) * jnp.maximum(1, jnp.abs(q.offset) / 2))
    span = old.span * jnp.exp2(nudge(0.3)) * jnp.where(kind == Kind.LATCH, steeper, 1)
    sharper = jnp.exp2((old.bend == Bend.STEP) * nudge(2))
    return reading(old, p, q)._replace(
        rate=jnp.minimum(old.rate * jnp.exp2(nudge(1)), 1),
        span=jnp.where(kind == Kind.WAVE, jnp.minimum(span, 1.4), span),
        slope=sharper * old.slope,
        shift=sharper * old.shift + (old.bend != Bend.NONE) * nudge(0.5),
    )


def _retimed(draw: Draws, columns: Columns, old: Recipes) -> Recipes:
    """Changes a clock's time or its stop, or one input of a pattern."""
    how, step, is_timer = draw.uniform(), draw.sign(), old.kind == Kind.TIMER
    width = jnp.where(is_timer, 1 / jnp.where(is_timer, old.rate, 1), 0.1 * old.span)
    far = jnp.round(draw.uniform(-1, 1) * (width + 1))
    delay = jnp.maximum(old.span + jnp.where(is_timer | draw.chance(0.3), far, step), 0)
    rate = jnp.clip(old.rate * jnp.exp2(is_timer * draw.uniform(-1, 1)), 1e-6, 1)

    pattern = old.imprint.patterns(columns.num_inputs).T
    other = jnp.where(pattern == 0, step, jnp.where(draw.chance(0.7), 0, -pattern))
    # The parents are useful features, so the inputs that they read are the likeliest to matter.
    usage = jnp.sum(jnp.abs(pattern), axis=1, dtype=jnp.float32)
    which = np.arange(columns.num_inputs)[:, None] == draw.pick(usage + 0.1 * usage.mean() + 1e-9)
    changed = old._replace(imprint=imprints_of(jnp.where(which, other, pattern)))
    stopped = reading(old, signals_of(old)[0], stops(draw, columns, 0.8))
    timed = select(draw.chance(0.8), old._replace(span=delay, rate=rate), stopped)
    return select(
        old.is_clocked & (how > jnp.where(jnp.sum(pattern > 0, axis=0) > 1, 0.7, 0.3)),
        timed,
        changed,
    )


def varied(
    draw: Draws,
    params: Params,
    columns: Columns,
    recipes: Recipes,
    parent: Array,
    context: ProposalContext,
) -> Recipes:
    """Returns each parent with one thing changed."""
    old, how = settled(taken(recipes, parent)), draw.uniform()
    fitted = recipes.has_filter[parent]
    multiplies = is_among(old.kind, Kind.SUM, Kind.FITTED, Kind.RANDOM) & (params.products > 0)
    pairable = (old.gain[2] != 0) | multiplies
    bendable = (old.bend == Bend.NONE) & (params.thresholds > 0)
    new = select((how < 0.25) & ~fitted, _shifted(draw, old), _tuned(draw, old))
    new = select(pairable & (how > jnp.where(fitted, 0.3, 0.85)), _paired(draw, old, context), new)
    new = select(bendable & draw.chance(0.3), _bent(draw, old, parent, context), new)
    return select(old.has_imprint, _retimed(draw, columns, old), new)

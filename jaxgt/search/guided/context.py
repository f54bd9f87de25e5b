"""The statistics of a round that guide proposals, and helpers that write a recipe."""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt.features.imprints import Imprints, pack
from jaxgt.features.recipes import Recipes
from jaxgt.search.guided.events import Events
from jaxgt.search.guided.terms import Terms
from jaxgt.search.guided.units import Units

T = TypeVar("T")


class ProposalContext(NamedTuple):
    """What the generator knows of the latest round."""

    merit: Array  # float32[features], a root of each one's worth; 0 if it is not admitted
    centre: Array  # each admitted feature's mean
    scale: Array  # and 1 ÷ its deviation
    discount: Array
    errors: Array  # float32[steps], in units of the usual; 0 at a step that does not count
    features: Array  # float32[steps, features]
    on: Array  # float32[steps, inputs]
    terms: Terms
    values: Array  # float32[steps, terms]
    pair_scores: Array
    lag_scores: Array
    events: Events
    patterns: Array  # float32[inputs, a few], fitted to the events
    units: Units  # the auxiliary network's, and then random ones


def taken(arrays: T, chosen: Array) -> T:
    """Indexes the last axis of every array in a pytree, which runs over terms, units or slots."""
    picked: T = jax.tree.map(lambda x: x.at[..., chosen].get(mode="promise_in_bounds"), arrays)
    return picked


def scaled(terms: Terms, gain: Array, shift: Array | float = 0) -> Terms:
    """Returns gain·term + shift for each term."""
    return terms._replace(gain=gain * terms.gain, offset=gain * terms.offset + shift)


def signals_of(recipes: Recipes) -> tuple[Terms, Terms]:
    """Returns p, without its filter, and q."""
    column, lag, gain, offset = recipes.column, recipes.lag, recipes.gain, recipes.offset
    p = Terms(column[:2], lag[:2], gain[:2], offset[0])
    return p, Terms(column[2:], lag[2:], gain[2:], offset[1])


def reading(recipes: Recipes, p: Terms, q: Terms) -> Recipes:
    """Returns the recipes with these signals."""
    column, lag, gain, offset = (jnp.vstack(pair) for pair in zip(p, q, strict=True))
    return recipes._replace(column=column, lag=lag, gain=gain, offset=offset)


def imprints_of(patterns: Array) -> Imprints:
    """Returns imprints from patterns [inputs, slots], with +1 for on, −1 for off, 0 for unread."""
    return Imprints(*(jax.vmap(pack, 1, 1)(flags) for flags in (patterns != 0, patterns > 0)))

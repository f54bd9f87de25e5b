"""Terms: the signals from which new features are made, and how each goes with the errors."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.control import settled, unfused
from jaxgt._xla.gather import gather
from jaxgt.features.history import Columns, Past
from jaxgt.features.recipes import LONGEST_LAG, Kind, Recipes
from jaxgt.learners.moments import dot, ratio
from jaxgt.search.guided.draws import Draws

TERMS = 48
PLAIN = 8  # the first terms are of inputs as they are now
_LAGGED = 16  # the first terms are also tried at every further lag
_USUAL_LAG = 24


class Reads(NamedTuple):
    """Two columns for each term, each at a lag."""

    column: Array  # int32[2, terms]
    lag: Array
    sign: Array  # float32[terms], of the second; 0 if it is not used


class Terms(NamedTuple):
    """Each is gain[0]·column[0] + gain[1]·column[1] + offset, at their lags, standardised."""

    column: Array
    lag: Array
    gain: Array
    offset: Array


def draw_reads(draw: Draws, recipes: Recipes, merit: Array, credit: Array) -> Reads:
    """Draws a feature, its change, or a sum or difference of two. Useful ones are likelier.

    A feature's `credit` is its merit, plus that of the slots that read it.
    """
    slots = len(recipes.kind)
    is_input = np.asarray(np.arange(len(merit)) >= slots, np.float32)
    credit = credit * is_input
    inputs, made = ratio(credit, credit.sum()) + is_input / is_input.sum(), merit * (1 - is_input)
    odds = inputs + 1.3 * ratio(made, made.sum())
    plain = np.arange(2 * TERMS) % TERMS < PLAIN

    column = draw.pick(odds)
    lag = draw.below(jnp.where(draw.chance(0.5), _USUAL_LAG, 3))
    lag = jnp.where(draw.chance(jnp.where(column < slots, 0.6, 0.2)), 0, lag)
    # A slot's own source may be read in its place, since reading a slot adds a step of delay.
    slot = jnp.minimum(column, slots - 1)
    which = jnp.where(recipes.gain[2, slot] != 0, 2 * draw.below(2), 0)
    lends = (column < slots) & (recipes.gain[which, slot] != 0)
    lends &= (recipes.kind[slot] == Kind.SUM) | draw.chance(0.3)
    lag = jnp.where(lends, recipes.lag[which, slot] + draw.below(3) // 2, lag)
    column = jnp.where(
        plain, draw.pick(inputs), jnp.where(lends, recipes.column[which, slot], column)
    )
    lag = jnp.where(plain, 0, jnp.clip(lag, column < slots, LONGEST_LAG - 1))
    column, lag = settled((column.reshape(2, -1), lag.reshape(2, -1)))

    form, sign = draw.uniform()[:TERMS], draw.sign()[:TERMS]
    changes, sums = form < np.where(plain[:TERMS], 0.1, 0.2).astype(np.float32), form > 0.88
    return Reads(
        jnp.where(sums, column, column[0]),
        jnp.where(sums, lag, lag[0] + np.array([[0], [1]], np.int32)),
        jnp.where(changes, -1, jnp.where(sums, sign, 0)),
    )


def measure(reads: Reads, columns: Columns, past: Past, counted: Array) -> tuple[Terms, Array]:
    """Returns the terms, and their values at the steps before the latest: 0 if not counted."""
    ago = np.arange(len(counted), 0, -1, dtype=np.int32)[:, None]
    indices = past.locate(columns, reads.column.ravel(), reads.lag.ravel() + ago)
    read = unfused(gather, past.ring, settled(indices).ravel()).reshape(indices.shape)
    shares = ratio(counted.astype(jnp.float32), counted.sum(dtype=jnp.float32))

    def units(centred: Array, least: Array | float) -> Array:
        deviation = jnp.sqrt(dot(shares, centred**2))
        return ratio(jnp.float32(1), jnp.where(deviation > least, deviation, 0))

    means = dot(shares, read)
    centred = jnp.where(counted[:, None], read - means, 0)
    own = units(centred, 1e-5 * jnp.abs(means)).reshape(2, -1)
    is_change = reads.column[0] == reads.column[1]
    gain = jnp.stack([own[0], reads.sign * jnp.where(is_change, own[0], own[1])])
    values = gain[0] * centred[:, :TERMS] + gain[1] * centred[:, TERMS:]
    unit = units(values, 1e-5)
    offset = -unit * jnp.sum(gain * means.reshape(2, -1), axis=0)
    return Terms(reads.column, reads.lag, unit * gain, offset), unit * values


def pair_scores(values: Array, errors: Array) -> Array:
    """Returns how well the product of each two terms goes with the errors."""
    sizes = dot(jnp.ones_like(errors), values**4) ** 0.25
    return ratio(dot((values * errors[:, None]).T, values) ** 2, jnp.outer(sizes, sizes))


def lag_scores(terms: Terms, values: Array, errors: Array) -> Array:
    """Returns how well each of the first terms goes with the errors, at each further lag."""
    spectra = jnp.fft.rfft(jnp.vstack([errors, values[:, :_LAGGED].T]))
    correlations = jnp.fft.irfft(spectra[0] * jnp.conj(spectra[1:]))[:, :LONGEST_LAG]
    reach = terms.lag[:, :_LAGGED].max(axis=0)[:, None] + np.arange(LONGEST_LAG, dtype=np.int32)
    return jnp.where(reach <= LONGEST_LAG, correlations**2, 0)

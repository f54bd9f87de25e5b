"""The state of `Agent.v2`, as the table that `inspect` returns."""

import dataclasses
import functools
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.compiled import broadcasting
from jaxgt.agents.v2.learning import Learned, floor
from jaxgt.features.history import Columns, History
from jaxgt.features.preprocessing import Preprocessor
from jaxgt.features.recipes import Kind, Recipes
from jaxgt.features.table import (
    Features,
    FeaturesWithLayer,
    FeaturesWithWords,
    LayerTable,
    ages,
    column,
    count_dependants,
)
from jaxgt.features.words import Wording
from jaxgt.learners.moments import dot, ratio
from jaxgt.search.selection import worths


def _sources(columns: Columns, recipes: Recipes, patterns: Array, deviations: Array) -> Array:
    """Returns the row that each slot reads first, or reads most."""
    filters = recipes.filter.reshape(-1, columns.num_inputs, columns.slots)
    by_lag = jnp.tensordot(columns.window.responses, filters * deviations[:, None], axes=1)
    filtered = jnp.argmax(jnp.sum(by_lag**2, axis=0), axis=0)
    read = recipes.column[0]
    read = jnp.where(read >= columns.on.start, read - columns.window.size, read)
    read = jnp.where(recipes.has_filter, columns.slots + filtered, read)
    return jnp.where(recipes.has_imprint, columns.slots + jnp.argmax(patterns, axis=1), read)


@broadcasting
def reliance(columns: Columns, learned: Learned) -> Array:
    """Returns, for each input, the worth of the features that read it, relative to the error."""
    recipes, fit, slots = learned.recipes, learned.fit, columns.slots
    worth = fit.admitted * ratio(fit.worth, fit.noise[:, None]).max(axis=0)
    reads = recipes.reads(len(worth))
    for _ in range(2):  # slots read slots
        worth += dot(worth[:slots], reads)
    filters = recipes.filter.reshape(-1, columns.num_inputs, slots)
    energy = jnp.sum(ratio(filters, fit.readout.scale[slots:, None]) ** 2, axis=0)
    patterns = recipes.imprint.patterns(columns.num_inputs).T * recipes.has_imprint
    return worth[slots:] + dot(ratio(energy, energy.sum(axis=0)) + (patterns != 0), worth[:slots])


@broadcasting
def tabulate(
    columns: Columns,
    shape: tuple[int, ...],
    learned: Learned,
    history: History,
    preprocessor: Preprocessor,
) -> Features:
    """Returns a row for each feature. `shape` is the cumulant's."""
    recipes, fit, size = learned.recipes, learned.fit, columns.features.stop + 1
    readout, rows = fit.readout, functools.partial(column, size)
    filled, clocked = recipes.kind != Kind.EMPTY, recipes.is_clocked
    deviations = ratio(jnp.float32(1), readout.scale)
    weight = jnp.column_stack([readout.weight * deviations, readout.level]).reshape(*shape, size)
    worth = worths(fit, floor(columns))
    shares = ratio(worth, worth.sum(axis=1, keepdims=True))
    latest = history.past.latest(columns, 1, columns.features)[0]
    patterns = recipes.imprint.patterns(columns.num_inputs) * recipes.has_imprint[:, None]
    source = _sources(columns, recipes, patterns, deviations[columns.slots :])
    source = rows(jnp.where(filled, source, -1).astype(jnp.int32), fill=-1)
    age = ages(fit.steps + fit.round.count - learned.born)
    stops = jnp.where(clocked, jnp.sign(recipes.gain[2]), 0).astype(jnp.int8)
    table = Features(
        live=rows(filled, fill=True),
        admitted=rows(fit.admitted, fill=True),
        activation=rows((latest - readout.centre) * readout.scale, fill=1),
        weight=weight,
        eligibility=jnp.zeros_like(weight),
        step_size=jnp.zeros_like(weight),
        utility=rows(shares.mean(axis=0)),
        utilities=jnp.pad(shares, ((0, 0), (0, 1))).reshape(*shape, size),
        age=rows(jnp.where(filled, age, 0)),
        dependants=count_dependants(source),
        source=source,
        decay=rows(jnp.where(recipes.kind == Kind.TRACE, 1 - recipes.rate, 0)),
        edge=rows(clocked * (1 - 2 * recipes.falling.astype(jnp.int8))),
        delay=rows(clocked * recipes.span),
        width=rows(ratio((recipes.kind == Kind.TIMER).astype(jnp.float32), recipes.rate)),
        stop=rows(jnp.where(stops != 0, recipes.column[2] - columns.window.size, -1), fill=-1),
        stop_edge=rows(stops),
        pattern=jnp.pad(patterns, ((0, size - columns.slots), (0, 0))),
    )
    origins = preprocessor.guard.origin[: columns.num_inputs]
    wording = Wording(columns, recipes, origins, deviations[columns.slots :])
    return FeaturesWithWords(*table, wording)  # type: ignore[call-arg]


def with_layer(head: Any, layer: LayerTable, centres: Array, gains: Array) -> Features:
    """Returns a head's table with the `layer` added, and its words in the wide inputs' units.

    The head reads each of its inputs as gain·(input − centre).
    """
    wording, slots = head.wording, head.wording.columns.slots
    origins = centres + ratio(wording.origins, gains)
    recipes, gains = wording.recipes, jnp.pad(gains, (slots, 1), constant_values=1)
    recipes = recipes._replace(gain=recipes.gain * gains.at[recipes.column].get(mode="clip"))
    head = head._replace(
        live=head.live & ((gains > 0) | (head.dependants > 0)),
        wording=dataclasses.replace(wording, recipes=recipes, origins=origins),
    )
    return FeaturesWithLayer(*head, layer)  # type: ignore[call-arg]

"""A memory's bank, as the table that `inspect` returns."""

import functools

import jax.numpy as jnp
from jax import Array

from jaxgt.agents.memory.bank import Bank
from jaxgt.features.history import Columns
from jaxgt.features.recipes import Kind
from jaxgt.features.table import Features, FeaturesWithWords, ages, column, count_dependants
from jaxgt.features.words import Episodic, Wording
from jaxgt.learners.moments import ratio
from jaxgt.search.guided.context import taken


def tabulate(bank: Bank, bar: Array, num_inputs: int, num_actions: int) -> Features:
    """Returns a row for each feature that the host sees. The weights are the host's, so 0 here."""
    shown, now = bank._rows.shown, bank._round
    slots, signals = len(shown), len(now.low)
    size, recipes = slots + signals + 1, taken(bank._recipes, shown)
    recipes = recipes._replace(column=recipes.column - len(bank._merit) + slots)
    rows, zeros = functools.partial(column, size), jnp.zeros(size, jnp.float32)
    merit = jnp.maximum(bank._merit[shown] - bar, 0)
    utility = rows(ratio(merit, merit.sum()))
    source = rows(jnp.where(recipes.gain[0] != 0, recipes.column[0], -1), fill=-1)
    table = Features(
        live=zeros == 0,
        admitted=zeros == 0,
        activation=zeros,
        weight=zeros,
        eligibility=zeros,
        step_size=zeros,
        utility=utility,
        utilities=utility,
        age=rows(ages(now.steps + now.evidence.sums.count - bank._born[shown])),
        dependants=count_dependants(source),
        source=source,
        decay=rows(jnp.where(recipes.kind == Kind.TRACE, 1 - recipes.rate, 0)),
        edge=zeros.astype(jnp.int8),
        delay=zeros,
        width=zeros,
        stop=zeros.astype(jnp.int32) - 1,
        stop_edge=zeros.astype(jnp.int8),
        pattern=jnp.zeros((size, signals), jnp.int8),
    )
    episodic, plain = Episodic(num_inputs, num_actions), zeros[:signals]
    wording = Wording(Columns(slots, signals, 0), recipes, plain, plain + 1, episodic)
    return FeaturesWithWords(*table, wording)  # type: ignore[call-arg]

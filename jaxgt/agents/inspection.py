"""`Agent.v1`'s state, as the table that `inspect` returns."""

import functools

import jax.numpy as jnp
from jax import Array

from jaxgt.agents.generating import Slots
from jaxgt.base import FeatureScores
from jaxgt.features.layout import Layout
from jaxgt.features.table import Features, FeaturesWithPools, column, count_dependants
from jaxgt.search.kinds import count_readers
from jaxgt.search.stats import OLDEST


def tabulate(
    layout: Layout, slots: Slots, report: dict[str, Array], scores: FeatureScores, period: int
) -> Features:
    """Returns a row for each feature, from the bank and from what the learner reports."""
    activations, bank, stats = slots
    size, traces = layout.num_features, bank.traces
    rows = functools.partial(column, size)

    def edge(signal: Array) -> Array:
        sign = 1 - 2 * layout.is_offset(signal).astype(jnp.int8)
        return rows(jnp.where((signal >= layout.num_rows) & (signal < layout.never), sign, 0))

    filled = stats.live[: layout.num_traces]
    timed = traces.source >= layout.num_rows
    gates = jnp.where(bank.gates < layout.num_traces, bank.gates, -1)
    source = rows(jnp.where(filled, layout.row_of(traces.source), -1), gates, fill=-1)
    dependants = count_dependants(source)
    for index, pool in enumerate(bank.pools):
        if pool.sources.size:
            first = jnp.where(pool.live, pool.sources[:, 0], -1)
            source = source.at[layout.rows_of_kind(index)].set(first)
    rounds = rows(stats.age.at[layout.num_slots :].set(0), *(pool.age for pool in stats.pools))
    live = rows(stats.live, *(pool.live for pool in bank.pools), fill=True)
    patterns = bank.imprints.patterns(layout.num_inputs)
    table = Features(
        live=live,
        admitted=live & rows(scores.admitted, fill=True),
        activation=activations.features,
        weight=report["weight"],
        eligibility=report["eligibility"],
        step_size=report["step_size"],
        utility=rows(scores.utility),
        utilities=report["utility"],
        age=jnp.where(live, period * jnp.minimum(rounds, OLDEST // period), 0),
        dependants=dependants + rows(count_readers(bank.pools, layout.num_rows)),
        source=source,
        decay=rows(jnp.where(filled & ~timed, traces.decay, 0)),
        edge=edge(traces.source),
        delay=rows(jnp.where(timed, traces.delay, 0)),
        width=rows(jnp.where(timed, traces.width, 0)),
        stop=rows(layout.row_of(traces.stop), fill=-1),
        stop_edge=edge(traces.stop),
        pattern=jnp.pad(patterns, ((layout.num_traces, size - layout.num_slots), (0, 0))),
    )
    return FeaturesWithPools(*table, bank.pools) if bank.pools else table  # type: ignore[call-arg]

"""The default agent's state, as arrays with a row for each feature."""

import jax.numpy as jnp
from jax import Array

from jaxgt.agent_types import Features
from jaxgt.features.bank import Bank, Layout
from jaxgt.search.renewal import Ledger, Verdict

_OLDEST = 2**31 - 2


def lay_open(
    layout: Layout,
    bank: Bank,
    ledger: Ledger,
    activation: Array,
    report: dict[str, Array],
    verdict: Verdict,
    period: int,
) -> Features:
    size, traces = layout.num_rows + 1, bank.traces

    def rows(*parts: Array, fill: int = 0) -> Array:
        values = jnp.concatenate(parts)
        return jnp.pad(values, (0, size - len(values)), constant_values=fill)

    def edge(signal: Array) -> Array:
        sign = 1 - 2 * layout.is_offset(signal).astype(jnp.int8)
        return rows(jnp.where((signal >= layout.num_rows) & (signal < layout.never), sign, 0))

    filled = ledger.live[: layout.num_traces]
    timed = traces.source >= layout.num_rows
    gates = jnp.where(bank.gates < layout.num_traces, bank.gates, -1)
    source = rows(jnp.where(filled, layout.row_of(traces.source), -1), gates, fill=-1)
    age = period * jnp.minimum(ledger.age[: layout.num_slots], _OLDEST // period)
    live = rows(ledger.live, fill=True)
    return Features(
        live=live,
        admitted=live & rows(verdict.admitted, fill=True),
        activation=activation,
        weight=report["weight"],
        eligibility=report["eligibility"],
        step_size=report["step_size"],
        utility=rows(verdict.utility),
        utilities=report["utility"],
        age=jnp.where(live, rows(age), 0),
        dependants=jnp.zeros(size + 1, jnp.int32).at[source].add(1)[:size],
        source=source,
        decay=rows(jnp.where(filled & ~timed, traces.decay, 0)),
        edge=edge(traces.source),
        delay=rows(jnp.where(timed, traces.delay, 0)),
        width=rows(jnp.where(timed, traces.width, 0)),
        stop=rows(layout.row_of(traces.stop), fill=-1),
        stop_edge=edge(traces.stop),
        pattern=jnp.pad(
            bank.imprints.patterns(layout.num_inputs),
            ((layout.num_traces, layout.num_inputs + 1), (0, 0)),
        ),
    )

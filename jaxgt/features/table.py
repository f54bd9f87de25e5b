"""The default agent's state, as arrays with a row for each feature."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt.features.bank import Bank, Layout
from jaxgt.io.names import stored
from jaxgt.search.renewal import FeatureStats, Verdict

_OLDEST = 2**31 - 2


@stored("Features")
class Features(NamedTuple):
    """A state laid open by `Agent.inspect`: a row a feature (traces, imprints, inputs, bias).

    Attributes:
        live: false for an empty slot, whose other entries are 0, −1 or the initial step-size.
        admitted: whether it takes part in a prediction, and is no longer a candidate.
        activation: the feature's value, which the next step starts from.
        weight: w. With `num_predictions`, this and the next two have a leading axis.
        eligibility: z.
        step_size: α.
        utility: what the tester ranks by. For `Agent`, the variance that the feature adds to the
            prediction, as a share of the sum over features; for the thesis's, an average of |w|.
        utilities: the same for each prediction, with `weight`'s shape; `utility` is their mean.
        age: steps since the slot was filled, at most 2³¹ − 2; 0 for inputs and the bias. `Agent`
            counts only whole rounds of search.
        dependants: how many features have this one as their source.
        source: the row that a trace or timer reads, or that must be active for an imprint to be
            on; otherwise −1.
        decay: for a deep trace, ψ; otherwise 0.
        edge: int8; for a timer, +1 if its source's onset starts it and −1 if the offset does.
        delay: for a timer, the steps from its start to its peak.
        width: for a timer, the steps from its peak to 0.
        stop, stop_edge: the row and edge that end a timer early; −1 and 0 if none does.
        pattern: int8[features, inputs]; for an imprint, +1 where an input must be on and −1 where
            it must be off; otherwise 0.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent.thesis(num_inputs=2, max_traces=3, fixed=True)
    >>> params = agent.params(discount=0.9)
    >>> features = agent.inspect(params, agent.init(params, jax.random.key(0)))
    >>> print(features.live, features.dependants.sum())
    [ True  True  True  True  True  True] 3
    """

    live: Array
    admitted: Array
    activation: Array
    weight: Array
    eligibility: Array
    step_size: Array
    utility: Array
    utilities: Array
    age: Array
    dependants: Array
    source: Array
    decay: Array
    edge: Array
    delay: Array
    width: Array
    stop: Array
    stop_edge: Array
    pattern: Array


def tabulate(
    layout: Layout,
    bank: Bank,
    ledger: FeatureStats,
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

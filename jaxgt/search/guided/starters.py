"""The first features: plain taps and traces, which serve a stream too short for any search."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt.features.history import Columns
from jaxgt.features.recipes import LONGEST_LAG, Kind, Recipes
from jaxgt.learners.moments import ratio

_RATES = np.array([0.2, 0.05, 0.01, 0.5, 0.1, 0.003], np.float32)


def starters(columns: Columns, inputs: Array, counted: Array, count: Array) -> Recipes:
    """Fills the first `count` slots, with the inputs in turn. `inputs` starts a step early."""
    shares = ratio(counted.astype(jnp.float32), counted.sum(dtype=jnp.float32))[:, None]
    place = np.arange(columns.slots, dtype=np.int32)
    turn, source = np.divmod(place, columns.num_inputs)
    mean = jnp.sum(shares * inputs[1:], axis=0)
    deviation, change = (
        jnp.sqrt(jnp.sum(shares * gaps**2, axis=0))[source]
        for gaps in (inputs[1:] - mean, inputs[1:] - inputs[:-1])
    )
    traces = (turn % 4 == 1) & (turn < 4 * len(_RATES))
    lag = np.where(traces, 0, np.cumsum(~traces & (source == 0))).astype(np.int32)
    # The taps of a smooth input are nearly alike, so they are given as differences from it.
    smooth = (change < 0.5 * deviation) & ~traces
    gap = jnp.minimum(change * np.sqrt(lag, dtype=np.float32), deviation)
    gain = ratio(jnp.float32(1), jnp.where(smooth, gap, deviation))
    gain = jnp.where((place < count) & (lag <= LONGEST_LAG), gain, 0)
    empty = columns.empty_recipes()
    return empty._replace(
        kind=jnp.where(
            gain > 0, np.where(traces, Kind.TRACE, Kind.SUM).astype(np.int32), Kind.EMPTY
        ),
        column=empty.column + columns.slots + source,
        lag=jnp.vstack([np.minimum(lag, LONGEST_LAG), empty.lag[1:]]),
        gain=jnp.vstack([gain, -gain * smooth, empty.gain[2:]]),
        offset=jnp.vstack([jnp.where(smooth, 0, -gain * mean[source]), empty.offset[1:]]),
        rate=jnp.asarray(traces * _RATES[turn // 4 % len(_RATES)]),
    )

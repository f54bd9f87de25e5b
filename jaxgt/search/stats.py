"""What the search knows of each feature, and its choice of the slot to fill next."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.reductions import NONE, first_lowest
from jaxgt.base import FeatureTester, Params
from jaxgt.checks import check_returned
from jaxgt.features.layout import Layout
from jaxgt.io.names import stored

OLDEST = 2**31 - 2
FILLS_PER_ROUND = 8  # while a pool has empty slots


def saturating_add(count: Array, more: Array | int = 1) -> Array:
    """Returns the count raised by 0 or 1, but never so far that it wraps."""
    return jnp.minimum(count + jnp.asarray(more, jnp.int32), OLDEST)


@stored("PoolStats", "age tenure dropped")
class PoolStats(NamedTuple):
    """The same as `FeatureStats`, for the slots of an added kind."""

    age: Array
    tenure: Array
    dropped: Array

    @classmethod
    def empty(cls, slots: int) -> "PoolStats":
        return cls(jnp.zeros(slots, jnp.int32), jnp.zeros(slots, jnp.int32), jnp.int32(0))


@stored(
    "FeatureStats",
    "live age tenure holds root descendants next_credited dropped_traces dropped_imprints pools",
)
class FeatureStats(NamedTuple):
    """What the search knows of each built-in row."""

    live: Array  # bool
    age: Array  # int32, in rounds
    tenure: Array  # int32, the rounds since it was admitted
    holds: Array  # int32, the traces that read this trace, and the gates that rest on this row
    root: Array  # int32[traces], the condition from which each descends, or NONE
    descendants: Array  # float32, the utility of the traces that have this root
    next_credited: Array  # int32[], a condition
    dropped_traces: Array  # int32[], proposals that were out of range
    dropped_imprints: Array
    pools: tuple[PoolStats, ...]

    @classmethod
    def empty(cls, layout: Layout) -> "FeatureStats":
        zeros, zero = jnp.zeros(layout.num_rows, jnp.int32), jnp.int32(0)
        live = jnp.arange(layout.num_rows) >= layout.num_slots
        root = jnp.full(layout.num_traces, NONE, jnp.int32)
        pools = tuple(PoolStats.empty(kind.slots) for kind in layout.kinds)
        return cls(
            live, zeros, zeros, zeros, root, zeros.astype(jnp.float32), zero, zero, zero, pools
        )


class SlotStats(NamedTuple):
    """What a tester is told of each slot of one pool. Times are in rounds."""

    live: Array
    admitted: Array  # to any prediction
    utility: Array  # as in `FeatureScores`, but an imprint's includes its traces' and timers'
    evidence: Array  # a candidate's t², for the prediction that it suits best
    age: Array
    tenure: Array  # since it was admitted

    def ranked_by(self, tester: FeatureTester, params: Params) -> Array:
        """Returns the tester's ranks as float32, above the −inf that marks an empty slot."""
        times = {name: getattr(self, name).astype(jnp.float32) for name in ("age", "tenure")}
        ranks = tester.rank(params, self._replace(**times))
        check_returned("the tester's ranks", ranks, self.live.shape)
        lowest = np.finfo(np.float32).min  # −inf is for empty slots
        return jnp.maximum(jnp.asarray(ranks, jnp.float32), lowest)


def next_slot(ranks: Array, live: Array, kept: Array, capacity: Array | int) -> tuple[Array, Array]:
    """Returns the slot to fill next, or NONE, and whether it is empty.

    It is an empty slot if there is one, and otherwise the lowest ranked that is not `kept`.
    """
    in_use = jnp.arange(len(live), dtype=jnp.float32) + 0.5 < capacity
    barred = jnp.where(live, kept | jnp.isnan(ranks), ~in_use)
    ranks = jnp.where(barred, jnp.inf, jnp.where(live, ranks, -jnp.inf))
    slot = first_lowest(ranks)
    found = ranks[slot] < jnp.inf
    return jnp.where(found, slot, NONE), found & ~live[slot]

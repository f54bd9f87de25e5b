"""A pool: a fixed array of slots, some of which hold a feature."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.reductions import NONE, positions
from jaxgt.io.names import stored
from jaxgt.search.stats import saturating_add

Slots = tuple[Array, ...]
"""A few int32 scalars, each a slot or NONE."""


def no_slots(count: int) -> Slots:
    return tuple(jnp.full((), NONE, jnp.int32) for _ in range(count))


def mask_of(slots: Sequence[Array], size: int) -> Array:
    """Returns bool[size], which is true at each of the slots."""
    hits = (positions(size) == slot for slot in slots)
    return functools.reduce(jnp.logical_or, hits, jnp.zeros(size, bool))


@stored("Occupancy", "reach holes")
class Occupancy(NamedTuple):
    """The set of live slots: those below `reach`, but for a few holes.

    Slots fill from the lowest, and only a full pool is tested, so there are never more holes than
    one test makes. Finding a free slot, or the n-th live one, then takes no pass over the pool.
    """

    reach: Array  # int32[], one past the last slot ever filled
    holes: Slots

    @property
    def num_live(self) -> Array:
        return self.reach - sum((hole != NONE).astype(jnp.int32) for hole in self.holes)

    def free_slot(self, capacity: Array) -> Array:
        """Returns the first empty slot below the capacity, or NONE."""
        slot = self.reach
        for hole in self.holes:
            slot = jnp.where(hole == NONE, slot, jnp.minimum(slot, hole))
        return jnp.where(slot < capacity, slot, NONE)

    def nth_live(self, rank: Array) -> Array:
        slot = rank
        for _ in self.holes:  # each pass steps over at least one more hole
            slot = rank + sum(((h != NONE) & (h <= slot)).astype(jnp.int32) for h in self.holes)
        return slot

    def filled(self, slot: Array) -> "Occupancy":
        holes = tuple(jnp.where(hole == slot, NONE, hole) for hole in self.holes)
        return Occupancy(jnp.maximum(self.reach, slot + 1), holes)


@stored("Pool", "occupancy utility age dependants median cutoff")
class Pool(NamedTuple):
    """The statistics that the search keeps of each slot, and of the pool as a whole."""

    occupancy: Occupancy
    utility: Array  # float32[size]; 0 in an empty slot
    age: Array  # int32[size], steps since the slot was last filled
    dependants: Array  # int32[size], the traces whose source this is
    median: Array  # float32[], as of the latest test
    cutoff: Array  # float32[], the highest utility exposed by the latest test

    @classmethod
    def empty(cls, size: int, remove_per_round: int) -> "Pool":
        return cls(
            occupancy=Occupancy(jnp.zeros((), jnp.int32), no_slots(remove_per_round)),
            utility=jnp.zeros(size, jnp.float32),
            age=jnp.zeros(size, jnp.int32),
            dependants=jnp.zeros(size, jnp.int32),
            median=jnp.zeros((), jnp.float32),
            cutoff=jnp.zeros((), jnp.float32),
        )

    @property
    def size(self) -> int:
        return len(self.utility)

    @property
    def live(self) -> Array:
        reach, holes = self.occupancy
        return (positions(self.size) < reach) & ~mask_of(holes, self.size)

    def capacity(self, wanted: Array) -> Array:
        """Returns the capacity, which never falls below the slots that traces may be reading."""
        rounded = (lax.clamp(np.float32(0), wanted, np.float32(self.size)) + 0.5).astype(jnp.int32)
        return jnp.maximum(rounded, self.occupancy.reach)

    def fill(self, slot: Array) -> "Pool":
        here = positions(self.size) == slot
        return self._replace(
            occupancy=self.occupancy.filled(slot),
            utility=jnp.where(here, self.median, self.utility),
            age=jnp.where(here, 0, self.age),
        )

    def vacate(self, slots: Slots) -> "Pool":
        """Returns the pool with `slots` emptied. They must all be NONE unless it is full."""
        holes = tuple(map(jnp.maximum, self.occupancy.holes, slots))
        utility = jnp.where(mask_of(slots, self.size), 0, self.utility)
        return self._replace(occupancy=self.occupancy._replace(holes=holes), utility=utility)

    def count_dependant(self, slot: Array, change: int) -> "Pool":
        """Adds `change` to a slot's dependants. A position outside the pool changes nothing."""
        here = positions(self.size) == slot
        return self._replace(dependants=self.dependants + change * here.astype(jnp.int32))

    def track(self, weights: Array, utility_decay: Array) -> "Pool":
        """Returns the pool a step older, with each utility moved towards its |weight|."""
        utility = utility_decay * self.utility + (1 - utility_decay) * jnp.abs(weights)
        return self._replace(utility=lax.stop_gradient(utility), age=saturating_add(self.age))

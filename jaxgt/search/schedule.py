"""The schedule of rounds, at whose ends the learner reviews and the search renews."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt.io.names import stored


@stored("Schedule", "phase learned searched")
class Schedule(NamedTuple):
    phase: Array  # steps since the last round ended
    learned: Array  # whether each flag has been on since then
    searched: Array

    @classmethod
    def start(cls) -> "Schedule":
        return cls(jnp.zeros((), jnp.int32), jnp.zeros((), bool), jnp.zeros((), bool))

    def advance(
        self, period: int, learn: Array | bool, search: Array | bool
    ) -> tuple["Schedule", Array]:
        """Returns the next schedule, and whether this step ends a round.

        A flag that has been on must be on again for that, or one that is off at every hundredth
        step would undo every round. The wait lasts another period at most.
        """
        steps = self.phase + 1
        waits = (self.learned & jnp.logical_not(learn)) | (self.searched & jnp.logical_not(search))
        due = ((steps >= period) & ~waits) | (steps >= 2 * period)
        learned = jnp.logical_or(self.learned, learn)
        searched = jnp.logical_or(self.searched, search)
        return Schedule(jnp.where(due, 0, steps), learned & ~due, searched & ~due), due

"""The schedule of rounds, at whose ends the learner reviews and the search renews."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt.io.names import stored

_TICKS = 8  # in a period
_USUAL_ROUND, _LONGEST_ROUND = 64, 128  # ticks


@stored("Schedule", "phase learned searched")
class Schedule(NamedTuple):
    """The clock of a round, which waits for the `learn` and `search` flags."""

    phase: Array  # steps since the last round ended
    learned: Array  # whether each flag has been on since then
    searched: Array

    @classmethod
    def start(cls) -> "Schedule":
        return cls(jnp.zeros((), jnp.int32), jnp.zeros((), bool), jnp.zeros((), bool))

    def advance(
        self, period: Array | int, learn: Array | bool, search: Array | bool
    ) -> tuple["Schedule", Array]:
        """Returns the next schedule, and whether this step ends a round.

        A round ends only at a step where each flag that was on during it is on again. Otherwise a
        flag that is off at every hundredth step could cancel the work of every round. The wait
        lasts one more period at most.
        """
        steps = self.phase + 1
        waits = (self.learned & jnp.logical_not(learn)) | (self.searched & jnp.logical_not(search))
        due = ((steps >= period) & ~waits) | (steps >= 2 * period)
        learned = jnp.logical_or(self.learned, learn)
        searched = jnp.logical_or(self.searched, search)
        return Schedule(jnp.where(due, 0, steps), learned & ~due, searched & ~due), due


@stored("Pace", "clock wait has_learned")
class Pace(NamedTuple):
    """When `Agent.v2` solves, which ends a block, and when it searches, which ends a round.

    Both come often while its sums hold few steps. Their lengths are powers of two, in eighths of
    the period, and end on one clock, so that under `vmap` the lanes do their heavy work together.
    """

    clock: Array  # steps, modulo the longest round
    wait: Array  # the length of this block
    has_learned: Array

    @classmethod
    def start(cls, period: int) -> "Pace":
        return cls(jnp.int32(0), jnp.int32(period // _TICKS), jnp.zeros((), bool))

    def advance(self, period: int, steps: Array, past: Array, new: Array) -> tuple["Pace", Array]:
        """Ends a block of so many steps. Returns the next pace, and whether a round ends too.

        `past` and `new` count the steps in the sums: of earlier rounds, and of this one.
        """
        tick, clock = period // _TICKS, self.clock + steps

        def length(wanted: Array, shortest: int, longest: int) -> Array:
            ticks = jnp.clip(wanted / tick, shortest, longest)
            return tick << jnp.floor(jnp.log2(ticks) + 1e-3).astype(jnp.int32)

        # A newcomer's weight rests on one round, so rounds grow as the other weights firm up.
        wanted = jnp.maximum(jnp.minimum(past, _USUAL_ROUND * tick), past / 25)
        round_, block = length(wanted, 2, _LONGEST_ROUND), length((past + new) / 2, 1, _TICKS)
        due = (clock % round_ < steps) & (new > tick)
        wrapped, wait = clock % (_LONGEST_ROUND * tick), block - clock % block
        return Pace(wrapped, wait, self.has_learned | (new > 0)), due

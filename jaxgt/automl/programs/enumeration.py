"""Breadth-first search: every balanced program, shortest first."""

import dataclasses
import functools
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from jaxgt.automl.programs.goals import Goal, Print
from jaxgt.automl.programs.searching import Best, Search
from jaxgt.io.names import stored


@functools.cache
def completions(num_plain: int) -> NDArray[np.int32]:
    """Returns [length, depth]: how many ways end a program with so many loops open, to 2³¹."""
    rows = [np.eye(1, 16, dtype=np.int64)[0]]
    while sum(row[0] for row in rows) < 2**31:
        around = np.pad(rows[-1], 1)
        rows.append(num_plain * rows[-1] + around[2:] + around[:-2])
    return np.minimum(rows[:-1], 2**31 - 1).astype(np.int32)


def unrank(ranks: Array, plain: str) -> Array:
    """Returns the program at each rank, as uint8[ranks, longest]. `plain` has no brackets."""
    table = completions(len(plain))
    firsts = np.cumsum(table[:, 0], dtype=np.int32) - table[:, 0]
    length = jnp.sum(ranks[:, None] >= firsts[None], axis=1, dtype=jnp.int32) - 1
    ways, symbols = jnp.asarray(table), jnp.asarray(np.frombuffer(f"{plain}[]".encode(), np.uint8))

    def write(carry: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], Array]:
        rank, left, depth = carry
        level, deeper = ways[left - 1, depth], ways[left - 1, depth + 1]
        flat = jnp.minimum(rank // jnp.maximum(level, 1) + len(plain) * (level == 0), len(plain))
        rank -= flat * level
        closes = (flat == len(plain)) & (rank >= deeper)
        symbol = jnp.where(left > 0, symbols[flat + closes], 0)
        depth += jnp.where(flat < len(plain), 0, 1 - 2 * closes.astype(jnp.int32))
        return (rank - closes * deeper, left - 1, depth), symbol

    start: tuple[Array, ...] = ranks - jnp.asarray(firsts)[length], length, jnp.zeros_like(ranks)
    return lax.scan(write, start, length=len(table) - 1)[1].T


@stored("Enumeration", "goal members")
@dataclasses.dataclass(frozen=True)
class Enumeration(Search):
    """Tries a batch of programs at each step. It takes no params, and is not random."""

    goal: Goal
    batch_size: int = 1000
    chunk_steps: ClassVar[int] = 50

    @property
    def _plain(self) -> str:
        return "+-<>." if isinstance(self.goal, Print) else "+-<>"

    def init(self, params: None, key: Array) -> tuple[Best, None]:
        return Best.none(len(completions(len(self._plain))) - 1), None

    def advance(self, state: tuple[Best, None], params: None) -> tuple[Best, None]:
        ranks = state[0].evaluations + jnp.arange(self.batch_size, dtype=jnp.int32)
        last = completions(len(self._plain))[:, 0].sum(dtype=np.int32) - 1
        programs = unrank(jnp.minimum(ranks, last), self._plain)
        return state[0].after(programs, self.errors(programs)), None

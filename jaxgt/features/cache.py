"""A cache that keeps recently active sparse inputs in adjacent rows, for a dense update.

It is set-associative, like a processor's cache. An input that comes on is assigned to one *column*
of rows, and evicts the least recently active input there to a backing table.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import settled
from jaxgt._xla.gather import gather
from jaxgt._xla.reductions import magnitude_bits
from jaxgt._xla.varying import varying_as
from jaxgt.io.names import stored

Rows = tuple[Array, ...]
"""Arrays whose last axes run over the rows."""
_MOST_COLUMNS, _SPARE_ROWS = 64, 4096


def _columns(max_active: int) -> int:
    return min(max_active, _MOST_COLUMNS)


def count_rows(num_inputs: int, max_active: int, wanted: int | None = None) -> int:
    """Returns the rows of a cache. By default it has some thousands for inputs that went off."""
    columns = _columns(max_active)
    return columns * min(num_inputs, (wanted or 3 * max_active // 2 + _SPARE_ROWS) // columns + 1)


def _set(values: Array, places: Array, new: Array | float) -> Array:
    """Writes along the last axis, and drops the places that are past its end."""
    return values.at[..., places].set(new, mode="drop", wrap_negative_indices=False)


class _Admission(NamedTuple):
    """The carry of the loop that gives rows to new inputs."""

    cache: "Cache"
    persistent: Rows
    transient: Rows
    priority: Array  # infinite for a row whose input is on
    waiting: Array  # int32[places, columns]: the inputs that have no row yet, and −1


@stored("Cache", "row_of owner resting turn")
class Cache(NamedTuple):
    """Which input each row holds, and the saved numbers of the inputs that have no row."""

    row_of: Array  # int32[inputs + 1]: −1 if it has none; the last, for padding, is past the rows
    owner: Array  # int32[rows]; past `row_of` if it has none
    backing: Array  # float32[inputs, numbers]
    turn: Array  # the column that the observation's first place is assigned to

    @classmethod
    def start(cls, num_inputs: int, persistent: Rows) -> "Cache":
        numbers, num_rows = _stacked(persistent).shape
        return cls(
            jnp.full(num_inputs + 1, -1, jnp.int32).at[-1].set(num_rows),
            jnp.full(num_rows, num_inputs + 1, jnp.int32),
            jnp.zeros((num_inputs, numbers), jnp.float32),
            jnp.int32(0),
        )

    def admitted(
        self, indices: Array, priority: Array, persistent: Rows, transient: Rows
    ) -> tuple["Cache", Rows, Array]:
        """Gives each of these inputs a row, evicting the inputs with the least `priority`.

        An input that gets a row has its own `persistent` numbers back, and `transient` ones of 0.
        Returns the cache, the persistent and then the transient arrays, and which rows are on.
        """
        num_rows, padding, columns = len(self.owner), len(self.backing), _columns(len(indices))
        indices = jnp.pad(indices, (0, -len(indices) % columns), constant_values=padding)
        found = settled(gather(self.row_of, indices))
        priority = _set(jnp.nan_to_num(priority), jnp.where(found < 0, num_rows, found), jnp.inf)
        waiting = jnp.where(found < 0, indices, -1).reshape(-1, columns)
        start = varying_as(_Admission(self, persistent, transient, priority, waiting))
        end = lax.while_loop(lambda each: each.waiting.max() >= 0, _admit_one_a_column, start)
        return end.cache, end.persistent + end.transient, jnp.isinf(end.priority)

    def everywhere(self, persistent: Rows) -> Rows:
        """Returns `persistent` for every input, and not just those with rows."""
        return _unstacked(_set(self.backing.T, self.owner, _stacked(persistent)), persistent)


def _stacked(arrays: Rows) -> Array:
    return jnp.concatenate([x.reshape(-1, x.shape[-1]) for x in arrays])


def _unstacked(numbers: Array, like: Rows) -> Rows:
    parts = jnp.split(numbers, np.cumsum([math.prod(x.shape[:-1]) for x in like])[:-1])
    return tuple(part.reshape(*x.shape[:-1], -1) for part, x in zip(parts, like, strict=True))


def _stalest(priority: Array) -> tuple[Array, Array]:
    """Returns each column's way with the least claim, and whether that is finite."""
    # Claims are not negative, so their bits are in their order, and a plain minimum vectorises.
    low = (1 << (len(priority) - 1).bit_length()) - 1
    bits = magnitude_bits(priority)
    least = jnp.min((bits & ~low) | lax.broadcasted_iota(jnp.int32, priority.shape, 0), axis=0)
    return least & low, least < 0x7F800000


def _admit_one_a_column(admission: _Admission) -> _Admission:
    (row_of, owner, backing, turn), persistent, transient, priority, waiting = admission
    columns, nobody = waiting.shape[1], len(row_of)
    newcomer = waiting.max(axis=0)
    column = (np.arange(columns, dtype=np.int32) + turn) % columns
    way, is_free = (each[column] for each in settled(_stalest(priority.reshape(-1, columns))))
    is_repeat = jnp.tril(newcomer[:, None] == newcomer[None], -1).any(axis=1)
    is_placed = row_of[jnp.maximum(newcomer, 0)] >= 0
    comes = (newcomer >= 0) & is_free & ~is_repeat & ~is_placed
    row, comes, done = settled((way * columns + column, comes, comes | is_repeat | is_placed))
    # An input whose column has no free row waits, and tries the next column.
    waiting = jnp.where(done[None] & (waiting == newcomer[None]), -1, waiting)
    leaving = _stacked(tuple(x[..., row] for x in persistent))
    evicted, incoming = jnp.where(comes, owner[row], nobody), jnp.where(comes, newcomer, nobody)
    leaving, evicted, incoming, row = settled(
        (leaving, evicted, incoming, jnp.where(comes, row, len(owner)))
    )
    backing = backing.at[evicted].set(leaving.T, mode="drop")
    coming = _unstacked(settled(backing[incoming].T), persistent)
    row_of = _set(_set(row_of, evicted, -1), incoming, row)
    return _Admission(
        Cache(row_of, _set(owner, row, incoming), backing, (turn + 1) % columns),
        tuple(_set(old, row, new) for old, new in zip(persistent, coming, strict=True)),
        tuple(_set(old, row, 0) for old in transient),
        _set(priority, row, jnp.inf),
        waiting,
    )

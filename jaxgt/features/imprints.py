"""Imprints: detectors of one on/off pattern in some of the inputs (thesis, section 5.1)."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from jaxgt._xla.reductions import largest, positions
from jaxgt.io.names import stored

_WORD = 32
_NEVER = np.uint32(2**32 - 1)


def pack(flags: Array | NDArray[np.bool_]) -> Array:
    """Packs bool[inputs] into a bit set, uint32[words]."""
    words = []
    for start in range(0, len(flags), _WORD):
        part = flags[start : start + _WORD]
        bits = np.uint32(1) << np.arange(len(part), dtype=np.uint32)
        words.append(jnp.sum(jnp.where(part, bits, np.uint32(0)), dtype=jnp.uint32))
    return jnp.stack(words)


def inputs_on(events: Array) -> Array:
    """Returns which inputs are on, as a bit set. A real-valued one is on from one half."""
    return pack(events >= 0.5)


@stored("Imprints", "selected required")
class Imprints(NamedTuple):
    """For each slot, the inputs it reads and which of them must be on, as bit sets.

    An empty slot reads none and requires all, so it never matches.
    """

    selected: Array  # uint32[words, size]
    required: Array  # uint32[words, size]

    @classmethod
    def empty(cls, size: int, num_inputs: int) -> "Imprints":
        shape = (-(-num_inputs // _WORD), size)
        return cls(jnp.zeros(shape, jnp.uint32), jnp.full(shape, _NEVER))

    def activations(self, on: Array, exact: bool) -> Array:
        """Returns 1 where the selected inputs are exactly as stored.

        Eq. 5.1 as printed does not say this. It forgives any number of wrong inputs below the
        number that must be off, which is the rule without `exact`.
        """
        wrong = (on[:, None] & self.selected) ^ self.required
        if exact:
            return _in_every_word(wrong == 0).astype(jnp.float32)
        num_off = sum(lax.population_count(self.selected & ~self.required))
        return jnp.asarray(sum(lax.population_count(wrong)) < num_off, jnp.float32)

    def holds(self, selected: Array, on: Array, among: Array | bool = True) -> Array:
        """Returns whether a slot that is `among` those given has this very imprint."""
        same = (self.selected == selected[:, None]) & (self.required == (selected & on)[:, None])
        return largest((_in_every_word(same) & among).astype(jnp.int32)) > 0

    def put(self, slot: Array, selected: Array, on: Array) -> "Imprints":
        here = (positions(self.selected.shape[1]) == slot)[None, :]
        return Imprints(
            jnp.where(here, selected[:, None], self.selected),
            jnp.where(here, (selected & on)[:, None], self.required),
        )

    def clear(self, slots: Array) -> "Imprints":
        here = slots[None, :]
        return Imprints(jnp.where(here, 0, self.selected), jnp.where(here, _NEVER, self.required))

    def patterns(self, num_inputs: int) -> Array:
        """Returns int8[size, inputs]: +1 must be on, -1 must be off, 0 is not read."""
        inputs = jnp.arange(num_inputs, dtype=jnp.uint32)

        def unpack(words: Array) -> Array:
            return ((words[inputs // _WORD] >> (inputs % _WORD)[:, None]) & 1).astype(jnp.int8).T

        return unpack(self.selected) * (2 * unpack(self.required) - 1)


def _in_every_word(flags: Array) -> Array:
    everywhere: Array = functools.reduce(jnp.logical_and, flags)
    return everywhere

"""The memory of a differentiable neural computer (Graves et al. 2016): a write, then reads."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_EPSILON = 1e-6


class Memory(NamedTuple):
    """The memory matrix and its bookkeeping. A weighting is a soft choice among the slots."""

    contents: Array  # [slots, width]
    usage: Array  # [slots], from 0 (free) to 1
    links: Array  # [i, j]: how far slot i was written just after slot j
    precedence: Array  # [slots]: how far each was the last one written
    written: Array  # [slots]: the last write weighting
    read: Array  # [heads, slots]: the last read weightings

    @staticmethod
    def shapes(slots: int, width: int, heads: int) -> list[tuple[int, ...]]:
        return [(slots, width), (slots,), (slots, slots), (slots,), (slots,), (heads, slots)]


class Interface(NamedTuple):
    """The controller's interface vector, before each part is squashed into its range."""

    read_keys: Array
    read_strengths: Array
    write_key: Array
    write_strength: Array
    erase: Array
    value: Array
    free: Array  # each head's gate that frees the slots it last read
    allocate: Array  # the gate between a free slot and one that matches `write_key`
    write: Array  # the gate on writing at all
    modes: Array  # each head's choice among reading backwards, by content and forwards

    @staticmethod
    def shapes(width: int, heads: int) -> list[tuple[int, ...]]:
        keys = [(heads, width), (heads,), (1, width), (1,)]
        return [*keys, (width,), (width,), (heads,), (), (), (3, heads)]


def content_weighting(contents: Array, keys: Array, strengths: Array) -> Array:
    """Returns a softmax over the slots for each key, of its cosine with their contents."""

    def norms(rows: Array) -> Array:
        return jnp.sqrt(jnp.sum(rows**2, axis=1) + _EPSILON)

    products = keys @ contents.T
    cosines = products / (norms(keys)[:, None] * norms(contents)[None])
    return jax.nn.softmax(cosines * (1 + jax.nn.softplus(strengths))[:, None], axis=1)


def allocation(usage: Array) -> Array:
    """Returns the weighting that favours the least used slots.

    The paper sorts the slots by usage. Comparing all pairs gives the same result, faster.
    """
    usage, index = _EPSILON + (1 - _EPSILON) * usage, jnp.arange(len(usage))
    mine, other = usage[:, None], usage[None]
    earlier = (other < mine) | ((other == mine) & (index[None] < index[:, None]))
    return (1 - usage) * jnp.exp(jnp.sum(jnp.where(earlier, jnp.log(other), 0), axis=1))


def access(memory: Memory, interface: Interface) -> tuple[Memory, Array]:
    """Writes and then reads. Returns the next memory and the read vectors, [heads, width]."""
    contents, usage, links, precedence, written, read = memory
    erase, free, allocate, write = map(
        jax.nn.sigmoid, (interface.erase, interface.free, interface.allocate, interface.write)
    )
    retention = jnp.prod(1 - free[:, None] * read, axis=0)
    usage = jnp.maximum((usage + written - usage * written) * retention, 0)
    similar = content_weighting(contents, interface.write_key, interface.write_strength)[0]
    written = write * (allocate * allocation(usage) + (1 - allocate) * similar)
    later, earlier = written[:, None], written[None]
    contents += later * (interface.value[None] - contents * erase[None])
    links = (1 - later - earlier) * links + later * precedence[None]
    links = jnp.where(jnp.eye(len(links), dtype=bool), 0, links)
    precedence = (1 - written.sum()) * precedence + written

    similar = content_weighting(contents, interface.read_keys, interface.read_strengths)
    weightings = read @ links, similar, read @ links.T
    read = jnp.sum(
        jax.nn.softmax(interface.modes, axis=0)[..., None] * jnp.stack(weightings), axis=0
    )
    return Memory(contents, usage, links, precedence, written, read), read @ contents

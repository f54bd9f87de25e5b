"""The memory of a differentiable neural computer (Graves et al. 2016): a write, then reads."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_EPSILON = 1e-6


class Memory(NamedTuple):
    contents: Array  # [slots, width]
    usage: Array
    links: Array  # [later slot, earlier slot]
    precedence: Array
    written: Array  # the last write weighting
    read: Array  # [heads, slots]

    @staticmethod
    def shapes(slots: int, width: int, heads: int) -> list[tuple[int, ...]]:
        return [(slots, width), (slots,), (slots, slots), (slots,), (slots,), (heads, slots)]


class Interface(NamedTuple):
    """The controller's orders, before each is squashed into its range."""

    read_keys: Array
    read_strengths: Array
    write_key: Array
    write_strength: Array
    erase: Array
    value: Array
    free: Array
    allocate: Array
    write: Array
    modes: Array  # backwards, by content, forwards

    @staticmethod
    def shapes(width: int, heads: int) -> list[tuple[int, ...]]:
        keys = [(heads, width), (heads,), (1, width), (1,)]
        return [*keys, (width,), (width,), (heads,), (), (), (3, heads)]


def by_content(contents: Array, keys: Array, strengths: Array) -> Array:
    def norms(rows: Array) -> Array:
        return jnp.sqrt(jnp.sum(rows**2, axis=1) + _EPSILON)

    products = keys @ contents.T
    cosines = products / (norms(keys)[:, None] * norms(contents)[None])
    return jax.nn.softmax(cosines * (1 + jax.nn.softplus(strengths))[:, None], axis=1)


def allocation(usage: Array) -> Array:
    """Each slot's room, times the usages of those less used. Comparing is faster than sorting."""
    usage, index = _EPSILON + (1 - _EPSILON) * usage, jnp.arange(len(usage))
    mine, other = usage[:, None], usage[None]
    earlier = (other < mine) | ((other == mine) & (index[None] < index[:, None]))
    return (1 - usage) * jnp.exp(jnp.sum(jnp.where(earlier, jnp.log(other), 0), axis=1))


def access(memory: Memory, orders: Interface) -> tuple[Memory, Array]:
    """The next memory, and what the heads read, [heads, width]."""
    contents, usage, links, precedence, written, read = memory
    erase, free, allocate, write = map(
        jax.nn.sigmoid, (orders.erase, orders.free, orders.allocate, orders.write)
    )
    kept = jnp.prod(1 - free[:, None] * read, axis=0)
    usage = jnp.maximum((usage + written - usage * written) * kept, 0)
    similar = by_content(contents, orders.write_key, orders.write_strength)[0]
    written = write * (allocate * allocation(usage) + (1 - allocate) * similar)
    later, earlier = written[:, None], written[None]
    contents += later * (orders.value[None] - contents * erase[None])
    links = (1 - later - earlier) * links + later * precedence[None]
    links = jnp.where(jnp.eye(len(links), dtype=bool), 0, links)
    precedence = (1 - written.sum()) * precedence + written

    similar = by_content(contents, orders.read_keys, orders.read_strengths)
    ways = read @ links, similar, read @ links.T
    read = jnp.sum(jax.nn.softmax(orders.modes, axis=0)[..., None] * jnp.stack(ways), axis=0)
    return Memory(contents, usage, links, precedence, written, read), read @ contents

"""Random numbers from a hashed counter.

One Threefry call would cost as much as half an agent-step. So a JAX key only chooses where a 64-bit
counter starts, and each draw is a hash of (counter, purpose, index). That also makes draws
independent of the order in which they are asked for, and of whether they are asked for at all.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.reductions import positions
from jaxgt.checks import check_key
from jaxgt.io.names import stored

# 2⁶⁴ divided by the golden ratio. It is odd, so the counter visits every value.
_STRIDE_HIGH, _STRIDE_LOW = np.uint32(0x9E3779B9), np.uint32(0x7F4A7C15)


def _mix(word: Array) -> Array:
    """MurmurHash3's finaliser: a bijection in which each bit flips half of the others."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)


@stored("Stream", "high low")
class Stream(NamedTuple):
    """A source of random numbers. `purpose` is a small number that tells a step's draws apart."""

    high: Array
    low: Array

    @classmethod
    def from_key(cls, key: Array) -> "Stream":
        check_key(key)
        return cls(*jax.random.bits(key, (2,), jnp.uint32))

    def advance(self) -> "Stream":
        low = self.low + _STRIDE_LOW
        return Stream(self.high + _STRIDE_HIGH + (low < _STRIDE_LOW).astype(jnp.uint32), low)

    def bits(self, purpose: int, size: int | None = None) -> Array:
        """Returns random bits: one 32-bit word, or `size` of them."""
        word = _mix(_mix(self.low) ^ (self.high + np.uint32(purpose * 0x632BE5AB % 2**32)))
        if size is None:
            return word
        return _mix(word + positions(size).astype(jnp.uint32) * _STRIDE_HIGH)

    def key(self, purpose: int) -> Array:
        return as_key(self.bits(purpose, 2))

    def uniform(self, purpose: int, size: int | None = None) -> Array:
        """Draws uniformly from (0, 1), ends excluded, so its logarithm is finite and non-zero."""
        whole = (self.bits(purpose, size) >> 9).astype(jnp.int32)
        return (whole.astype(jnp.float32) + 0.5) * 2.0**-23

    def normal(self, purpose: int, size: int) -> Array:
        return lax.erf_inv(2 * self.uniform(purpose, size) - 1) * 2**0.5

    def integer(self, purpose: int, low: Array | int, high: Array | int) -> Array:
        """Draws uniformly from low..high, ends included."""
        return low + below(self.uniform(purpose), high - low + 1)


def as_key(words: Array) -> Array:
    """Wraps two random words as a JAX key, which users' code expects."""
    key: Array = jax.random.wrap_key_data(words, impl="threefry2x32")
    return key


def below(uniform: Array, count: Array | int) -> Array:
    """Turns a uniform draw into one of 0..count − 1."""
    return jnp.minimum((uniform * jnp.asarray(count, jnp.float32)).astype(jnp.int32), count - 1)

"""Towers of powers with a real height, and the fractional exponential that they give."""

import math

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

_LOWEST, _HIGHEST = -2 + 1e-6, 3.2  # beyond them, a tower of e leaves float32
_LEVELS = 4


def tetration(base: float, height: ArrayLike) -> Array:
    """Returns a tower of powers, T(h) = base ** T(h − 1), for a real height h in (−2, 4].

    On (−1, 0], T is the parabola of Vaccaro et al.'s Eq. 2, which rises from 0 to 1.
    """
    height, log = jnp.asarray(height, jnp.float32), math.log(base)
    levels = jnp.maximum(jnp.ceil(height), -1)
    rest = height - levels
    tower = 1 + 2 * log / (1 + log) * rest - (1 - log) / (1 + log) * rest**2
    # Each unused branch gets a harmless argument, or its gradient would be 0 × ∞.
    below = levels < 0
    tower = jnp.where(below, jnp.log(jnp.where(below, tower, 1)) / log, tower)
    for level in range(_LEVELS):
        rises = levels > level
        tower = jnp.where(rises, jnp.exp(log * jnp.where(rises, tower, 0)), tower)
    return jnp.where(levels > _LEVELS, jnp.nan, tower)


def superlogarithm(value: Array) -> Array:
    """Inverts tetration in base e. Four logarithms bring any float32 below 1."""
    levels = jnp.zeros_like(value)
    for _ in range(_LEVELS):
        falls = value > 1
        value, levels = jnp.where(falls, jnp.log(jnp.maximum(value, 1)), value), levels + falls
    return levels + jnp.where(value > 0, value - 1, jnp.exp(jnp.minimum(value, 0)) - 2)


def iterated_exp(times: ArrayLike, value: Array, clamped: bool = True) -> Array:
    """Applies exp to the value a number of times, which may be a fraction or negative.

    So −1 gives the logarithm. If `clamped`, the result stays finite in float32.
    """
    height = superlogarithm(value) + times
    return tetration(math.e, jnp.clip(height, _LOWEST, _HIGHEST) if clamped else height)

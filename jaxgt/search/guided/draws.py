"""Random choices, made for many proposals at once."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.control import settled
from jaxgt._xla.random import Stream, below

_MOST_DRAWS = 64


class Draws:
    """Each call returns a new, independent draw for each of `size` proposals."""

    def __init__(self, stream: Stream, purpose: int, size: int) -> None:
        table = settled(stream.uniform(purpose, _MOST_DRAWS * size))
        self.size = size
        self._rows = (table[row * size :][:size] for row in range(_MOST_DRAWS))

    def uniform(self, low: Array | float = 0, high: Array | float = 1) -> Array:
        return low + (high - low) * next(self._rows)

    def log_uniform(self, low: float, high: float) -> Array:
        return low * jnp.exp(self.uniform() * jnp.log(jnp.float32(high / low)))

    def chance(self, probability: Array | float) -> Array:
        return self.uniform() < probability

    def sign(self, up: float = 0.5) -> Array:
        return 2 * self.chance(up).astype(jnp.float32) - 1

    def below(self, count: Array | int) -> Array:
        return below(self.uniform(), count)

    def pick(self, odds: Array) -> Array:
        """Returns positions, drawn in proportion to the odds; 0 if all are 0."""
        # Sums and searches written so that each is one small loop, which compiles quickly.
        bounds = jnp.dot(np.tri(len(odds), dtype=np.float32), odds, precision="highest")
        passed = bounds[:-1, None] < self.uniform(0, bounds[-1])
        return settled(jnp.sum(passed, axis=0, dtype=jnp.int32))

"""Hand-designed codes for the time since each stimulus began (Rafiee et al. 2020).

Each reads a fading memory y of each stimulus: 1 at its onset, and shrinking after.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

_MICROSTIMULUS_WIDTH = 0.08
_TILINGS = 2


def presence(memory: Array, count: int) -> Array:
    return jnp.zeros((len(memory), 0), jnp.float32)


def microstimulus(memory: Array, count: int) -> Array:
    """Gaussian bumps at y = 1/count, 2/count, …, 1."""
    centres = np.arange(1, count + 1, dtype=np.float32) / count
    return jnp.exp(-((memory[:, None] - centres[None, :]) ** 2) / (2 * _MICROSTIMULUS_WIDTH**2))


def tile_coded(memory: Array, count: int) -> Array:
    """One active tile in each of two tilings of [0, 1], which are half a tile apart."""
    tiles = count // _TILINGS
    tiling, tile = np.divmod(np.arange(count, dtype=np.float32), tiles)
    place = memory[:, None] * (tiles - 1) + (tiling / _TILINGS - tile)[None, :]
    return ((place >= 0) & (place < 1)).astype(jnp.float32)


CODES: dict[str, Callable[[Array, int], Array]] = {
    code.__name__: code for code in (presence, microstimulus, tile_coded)
}

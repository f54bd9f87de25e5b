"""Which inputs a new imprint reads."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxgt._xla.control import run_if
from jaxgt.agents.thesis.draws import Draws
from jaxgt.features.imprints import pack


def select_inputs(
    weights: Array,
    imprintable: NDArray[np.bool_],
    noise: Array,
    fallback: int,
    draws: Draws,
    attempt: int,
) -> Array:
    """Eq. 5.2, as a bit set: the inputs whose share of |weight| is above average, with noise.

    If that selects none, `fallback` inputs are taken at random, as in the author's code.
    """
    magnitudes = jnp.where(imprintable, jnp.abs(weights), 0)
    bar = (1 + noise * draws.selection_noise(attempt, len(weights))) * jnp.sum(magnitudes)
    selected = pack(imprintable & (magnitudes * int(imprintable.sum()) > bar))

    def at_random(_: Array, draws: Draws) -> Array:
        lots = draws.fallback_lots(attempt, len(weights))
        ahead = imprintable[None, :] & (lots[None, :] > lots[:, None])
        return pack(imprintable & (jnp.sum(ahead, axis=1, dtype=jnp.int32) < fallback))

    return run_if(~jnp.any(selected), at_random, selected, draws)

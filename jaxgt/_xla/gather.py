"""Indexing a vector, in a form that stays fast under `vmap`.

XLA's own batched gather builds a pair of indices for each element, at three times the cost.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap

from jaxgt._xla.control import unfused


def _plain(values: Array, indices: Array) -> Array:
    return values.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


@custom_vmap
def _flattening(values: Array, indices: Array) -> Array:
    return _plain(values, indices)


@_flattening.def_vmap
def _(size: int, batched: list[bool], values: Array, indices: Array) -> tuple[Array, bool]:
    # Kept apart, since a reshape that is fused into a loop costs a division for each element.
    if batched[0]:
        starts = values.shape[1] * jnp.arange(size, dtype=indices.dtype)
        indices = unfused(lambda indices: jnp.atleast_2d(indices) + starts[:, None], indices)
    return unfused(_flattening, values.ravel(), indices.ravel()).reshape(indices.shape), True


@jax.custom_jvp
def gather(values: Array, indices: Array) -> Array:
    """Returns `values[indices]` for two vectors; the indices must be in range."""
    gathered: Array = _flattening(values, indices)
    return gathered


@gather.defjvp
def _(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    # A custom batching rule has no reverse mode, so derivatives take the plain path.
    return _plain(*primals), _plain(tangents[0], primals[1])

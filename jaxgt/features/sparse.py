"""Sparse observations: the indices of the inputs that are 1, with −1 for padding."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt.checks import JaxgtError, check_count, check_one_stream

MOST_INPUTS = 2**24


def check_sizes(num_inputs: int, max_active: int | None) -> None:
    check_count("num_inputs", num_inputs, 1, MOST_INPUTS)
    if max_active is not None:
        check_count("max_active", max_active, 1, num_inputs)


def read_indices(observation: ArrayLike, num_inputs: int, max_active: int) -> tuple[Array, Array]:
    """Returns the indices, with `num_inputs` for padding, and which of them were too large."""
    remedy = f"with max_active, pass {max_active} whole indices, padded with -1"
    try:
        indices = jnp.asarray(observation)
    except (TypeError, ValueError):
        raise JaxgtError(f"observation is a {type(observation).__name__}; {remedy}") from None
    if not jnp.issubdtype(indices.dtype, jnp.integer):
        raise JaxgtError(f"observation holds {indices.dtype}; {remedy}")
    check_one_stream("observation", indices, (max_active,), remedy)
    indices = indices.astype(jnp.int32) if indices.dtype.itemsize < 4 else indices
    beyond = indices >= num_inputs
    return jnp.where((indices < 0) | beyond, num_inputs, indices).astype(jnp.int32), beyond

"""λ-returns over a block of steps, for the learners that solve once a block."""

import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.varying import varying_as


def return_errors(td_errors: Array, fades: Array) -> Array:
    """Returns each step's λ-return less its prediction: eₜ = δₜ + fadeₜ·eₜ₊₁, and 0 past the end.

    Time is the first axis. A fade is γλ, or 0 where the next step teaches nothing.
    """

    def look_back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        error = step[0] + step[1] * later
        return error, error

    last = varying_as(jnp.zeros_like(td_errors[0]), td_errors, fades)
    return lax.scan(look_back, last, (td_errors, fades), reverse=True)[1]

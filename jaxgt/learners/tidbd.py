"""TIDBD(λ): linear TD(λ) with a learned step-size for each feature (thesis, Eqs. 2.2 to 2.7)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt.kernels.reductions import largest, magnitude_bits, total

_LARGEST_SANE_WEIGHT = 1e10


class Tidbd(NamedTuple):
    """The learner's state: float32[features] each. A feature that is new has zeros throughout."""

    weights: Array
    eligibility: Array
    log_gain: Array  # β − ln α₀: unlike β it allows α₀ = 0, and does not round small updates away
    meta_trace: Array

    @classmethod
    def zeros(cls, size: int) -> "Tidbd":
        return cls(*(jnp.zeros(size, jnp.float32) for _ in cls._fields))

    def predict(self, features: Array) -> Array:
        # Not `dot`, which `vmap` can turn into a low-precision matrix product on an accelerator.
        return total(self.weights * features)

    def step_sizes(self, initial_step_size: Array) -> Array:
        return initial_step_size * jnp.exp(self.log_gain)

    def update(
        self,
        features_tm1: Array,
        td_error: Array,
        *,
        eligibility_decay: Array,
        step_size: Array,
        meta_step_size: Array,
        learn: Array | bool,
    ) -> "Tidbd":
        """One update. With `meta_step_size` 0 it is TD(λ). Without `learn`, only z moves on."""
        td_error = jnp.where(learn, td_error, 0)
        log_gain = self.log_gain + meta_step_size * td_error * self.eligibility * self.meta_trace
        eligibility = eligibility_decay * self.eligibility + features_tm1
        direction = jnp.where(learn, step_size, 0) * jnp.exp(log_gain) * eligibility
        change = direction * td_error
        meta_trace = self.meta_trace * jnp.maximum(0, 1 - direction * features_tm1) + change
        return Tidbd(self.weights + change, eligibility, log_gain, meta_trace)

    def forget(self, slots: Array) -> "Tidbd":
        return Tidbd(*(jnp.where(slots, 0, values) for values in self))


def has_diverged(weights: Array) -> Array:
    limit = magnitude_bits(jnp.float32(_LARGEST_SANE_WEIGHT))
    return largest(magnitude_bits(weights)) > limit

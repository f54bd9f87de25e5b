"""How far to trust averaged weights, which are less noisy than the latest but slower to follow.

The share is the least-squares slope of the latest weights' return error on the gap between the two
predictions. A return error is a discounted sum of TD errors, so a trace of the gap gives it online.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt.io.names import stored

_RATE = 1e-4
_TINY = 1e-18  # its square is still a float32, which the gradient of a quotient needs


@stored("Blend", "value trace covariance variance")
class Blend(NamedTuple):
    """The sums from which the averaged weights' share in the prediction is fitted."""

    value: Array  # what the latest weights predicted a step ago
    trace: Array
    covariance: Array
    variance: Array

    @classmethod
    def zeros(cls) -> "Blend":
        return cls(*(jnp.zeros((), jnp.float32) for _ in cls._fields))

    def share(self) -> Array:
        """Returns the averaged weights' share in the prediction, in [0, 1]."""
        known = self.variance > _TINY
        slope = self.covariance / jnp.where(known, self.variance, 1)
        return jnp.where(known, jnp.clip(slope, 0, 1), 0)

    def adapt(
        self,
        target: Array,
        value: Array,
        gap: Array,
        discount: Array,
        continuing: Array,
        learn: Array,
    ) -> "Blend":
        """Returns the sums after a step. `gap` is the averaged weights' value less `value`."""
        trace = continuing * self.trace
        covariance = (1 - _RATE) * self.covariance + (target - self.value) * trace
        return Blend(
            value,
            discount * trace + gap,
            jnp.where(learn, covariance, self.covariance),
            jnp.where(learn, (1 - _RATE) * self.variance + gap**2, self.variance),
        )

"""The mean return, which is kept out of the weights, so that an offset costs no learning."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt.features.scaling import MEMORY
from jaxgt.io.names import stored


@stored("Level", "seen origin cumulant ending")
class Level(NamedTuple):
    """Running means of the cumulant and of 1 − γ, whose ratio is the mean return."""

    seen: Array  # steps, up to MEMORY
    origin: Array  # the first cumulant
    cumulant: Array  # its mean, less the origin
    ending: Array  # the mean of 1 − γ

    @classmethod
    def zeros(cls) -> "Level":
        return cls(*(jnp.zeros((), jnp.float32) for _ in cls._fields))

    def adapt(self, cumulant: Array, discount: Array) -> "Level":
        seen = jnp.minimum(self.seen + 1, MEMORY)
        origin = jnp.where(self.seen > 0, self.origin, cumulant)
        mean = self.cumulant + (cumulant - origin - self.cumulant) / seen
        return Level(seen, origin, mean, self.ending + (1 - discount - self.ending) / seen)

    def value(self) -> Array:
        ends = self.ending > 0
        return jnp.where(ends, (self.origin + self.cumulant) / jnp.where(ends, self.ending, 1), 0)

    def centre(self, cumulant: Array, discount: Array) -> Array:
        """Returns c − (1 − γ)·value, grouped so that an offset cancels before it is rounded."""
        centred = cumulant - self.origin - self.cumulant
        return jnp.where(
            self.ending > 0, centred + (self.ending - (1 - discount)) * self.value(), cumulant
        )

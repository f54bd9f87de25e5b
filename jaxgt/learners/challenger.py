"""A test of whether the world has changed: does the last round's own fit beat the long one?"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxgt.io.names import stored
from jaxgt.learners.moments import dot, ratio

_ALARM = 16  # the t² above which the world is taken to have changed
_KEPT = 0.7  # of the evidence, each round
_MOST_TRUST = 0.99


@stored("Challenger", "rise change agreement size spread")
class Challenger(NamedTuple):
    """The last round's own fit, as a correction u = rise + change·(x − centre) to the long fit.

    The sums compare u with the long fit's error e on new steps, both in units of the usual error.
    """

    rise: Array  # float32[predictions]
    change: Array  # float32[predictions, rows]
    agreement: Array  # Σeu
    size: Array  # Σu²
    spread: Array  # Σ(eu)²

    def updated(self, centred: Array, errors: Array, teaches: Array, noise: Array) -> "Challenger":
        """Adds some steps to the sums. `centred` has one more than the errors."""
        unit = lax.rsqrt(jnp.where(noise > 0, noise, 1))
        corrections = jnp.where(teaches, unit * (self.rise + dot(centred, self.change.T)[:-1]), 0)
        gains = corrections * (unit * errors)
        return self._replace(
            agreement=self.agreement + gains.sum(axis=0),
            size=self.size + jnp.sum(corrections**2, axis=0),
            spread=self.spread + jnp.sum(gains**2, axis=0),
        )

    def trust(self, correlation: Array, vigilance: Array) -> Array:
        """Returns the share of u that would have cut the error most, or 0 if not significant."""
        variance = _ALARM * correlation * jnp.maximum(self.spread, self.size)
        evidence = jnp.maximum(vigilance * ratio(self.agreement, variance) * self.agreement, 1)
        share = ratio(self.agreement, self.size) * (1 - evidence**-2)
        return jnp.where(share > 0, jnp.minimum(share, _MOST_TRUST), 0).max()

    def next_round(self, rise: Array, change: Array, acted_on: Array) -> "Challenger":
        """Returns the next round's challenger. Evidence that has been acted on is discarded."""
        sums = _KEPT * self.agreement, _KEPT * self.size, _KEPT**2 * self.spread
        return Challenger(
            rise, change, *(jnp.where(acted_on | ~jnp.isfinite(x), 0, x) for x in sums)
        )

"""The weighted mean of some predictions that has lately been nearest to the return."""

import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt.io.names import stored
from jaxgt.learners.moments import ratio

_MEMORY = 5000  # steps
_RIDGE = 0.01  # towards equal shares


@stored("Mixture", "shares scatter slope trace prediction")
class Mixture(NamedTuple):
    """Least squares on the simplex. f is each prediction less their plain mean.

    A return that is not complete ends in the latest mixed prediction, so nothing waits for it.
    """

    shares: Array
    scatter: Array  # Σffᵀ
    slope: Array  # Σf·(return − the plain mean)
    trace: Array  # of f
    prediction: Array

    @classmethod
    def start(cls, shape: tuple[int, ...], count: int) -> "Mixture":
        zeros = jnp.zeros((*shape, count), jnp.float32)
        scatter = jnp.zeros((*shape, count, count), jnp.float32)
        return cls(zeros + 1 / count, scatter, zeros, zeros, zeros[..., 0])

    def step(
        self,
        predictions: Array,
        cumulant: Array,
        discount: Array,
        continues: Array,
        teaches: Array,
    ) -> tuple["Mixture", Array]:
        """Returns the next mixture, which has the prediction, and the TD error."""
        count, mean = len(predictions), predictions.mean()
        gaps = predictions - mean
        lead = jnp.sum(self.shares * gaps)
        td_error = cumulant + discount * (mean + lead) - jnp.where(continues, self.prediction, 0)
        kept, new = jnp.where(teaches, jnp.float32(1 - 1 / _MEMORY), 1), jnp.where(teaches, gaps, 0)
        scatter = kept * self.scatter + jnp.outer(new, new)
        slope = kept * self.slope + jnp.where(teaches, self.trace * td_error, 0) + new * lead
        trace = jnp.where(teaches, discount * self.trace, 0) + new

        shares, unit = self.shares, np.eye(count, dtype=np.float32)
        curvature = scatter + _RIDGE * jnp.sum(scatter * unit) / count * unit
        for gains, loses in itertools.combinations(range(count), 2):
            way = unit[gains] - unit[loses]
            bend = curvature[gains] - curvature[loses]
            best = ratio(jnp.sum(way * slope - bend * (shares - 1 / count)), jnp.sum(way * bend))
            shares += way * jnp.clip(jnp.nan_to_num(best), -shares[gains], shares[loses])
        shares = jnp.where(teaches, shares / shares.sum(), self.shares)
        return Mixture(shares, scatter, slope, trace, mean + lead), td_error

"""The link function: a learned curve from the linear prediction to the return, as in a GLM.

It finds a saturation or a staircase on the whole weighted sum, which no one feature can read. The
weights and the search never see it.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.control import settled
from jaxgt.io.names import stored
from jaxgt.learners.extent import Interval
from jaxgt.learners.moments import ratio

_KNOTS = 32
_REMEMBERED = 1 / 8  # of the steps so far; the weights move, and the curve must follow
_PRIOR = 8  # steps of no error at each knot


def _hats(values: Array, span: Interval) -> Array:
    """Returns each knot's share in each value, on a new last axis. Knots divide the span evenly."""
    low, high = span
    place = jnp.where(high > low, ratio(values - low, high - low), 0).clip(0, 1) * (_KNOTS - 1)
    return jnp.maximum(1 - jnp.abs(settled(place)[..., None] - np.arange(_KNOTS, dtype="f4")), 0)


@stored("Link", "heights counts agreement size")
class Link(NamedTuple):
    """A piecewise-linear correction u to each prediction, whose error before it is e."""

    heights: Array  # float32[predictions, knots]
    counts: Array
    agreement: Array  # float32[predictions]: Σeu, on steps that u had not yet learned from
    size: Array  # Σu²

    @classmethod
    def start(cls, predictions: int) -> "Link":
        knots = jnp.zeros((predictions, _KNOTS), jnp.float32)
        return cls(knots, knots, knots[:, 0], knots[:, 0])

    def correction(self, values: Array, span: Interval) -> Array:
        """Returns u, shrunk by how well it fitted unseen steps, so noise adds nothing."""
        trust = ratio(self.agreement, self.size).clip(0, 1)
        return trust * jnp.sum(_hats(values, span) * self.heights, axis=-1)

    def learned(
        self, values: Array, errors: Array, teaches: Array, span: Interval, steps: Array
    ) -> "Link":
        """Returns the link after a block of [steps, predictions]. `steps` counts earlier ones."""
        hats = settled(jnp.where(teaches[..., None], _hats(values, span), 0))
        corrections, count = settled(jnp.sum(hats * self.heights, axis=-1)), hats.sum(axis=0)
        kept = jnp.exp(-ratio(count.sum(axis=1), _REMEMBERED * steps + 1))
        counts = kept[:, None] * self.counts + count
        missed = jnp.sum(hats * (errors - corrections)[..., None], axis=0)
        link = Link(
            self.heights + missed / (counts + _PRIOR),
            counts,
            kept * self.agreement + jnp.sum(errors * corrections, axis=0),
            kept * self.size + jnp.sum(corrections**2, axis=0),
        )
        return Link(*(jnp.where(jnp.isfinite(sums), sums, 0) for sums in link))

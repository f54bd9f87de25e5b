"""Which of a wide stream's inputs the head reads, so that it can make features of them."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.control import select
from jaxgt.io.names import stored
from jaxgt.learners.moments import ratio

_ENERGY_SPAN, _LARGEST_RELATIVE_ERROR = 12, 10.0
_SETTLING = 500  # steps, in which all inputs and errors seem large, as their scales are growing
_ADVANTAGE = 1.5  # an input needs this many times a pick's score to replace it
_MARGIN = 6  # above the best score that chance would give
_CROWD = 40  # inputs that vary; among fewer none can stand out so far, and the bar is lowered


@stored("Unrest", "energy agreement spread")
class VarianceTest(NamedTuple):
    """A test of whether errors are large after an input has been large.

    A factor of a product shows up this way, although it is not correlated with the error itself.
    """

    energy: Array  # a trace of the input's square, less its mean
    agreement: Array  # Σ energy·relative_error
    spread: Array  # the same, of squares

    def advance(self, excess: Array, relative_error: Array, kept: Array) -> "VarianceTest":
        """Adds a step. Takes each input's square and the squared error, each less its mean."""
        both = self.energy * relative_error
        energy = self.energy + (excess - self.energy) / _ENERGY_SPAN
        return VarianceTest(energy, kept * self.agreement + both, kept * self.spread + both**2)

    @property
    def t_squared(self) -> Array:
        """Each input's t², after removing the part that a trend in the errors gives them all."""
        t, varies = ratio(self.agreement, jnp.sqrt(self.spread)), self.spread > 0
        return jnp.where(varies, t - ratio(t.sum(), varies.sum(dtype=jnp.float32)), 0) ** 2


@stored("Noise", "power loudness")
class ErrorScale(NamedTuple):
    """The usual size of each prediction's errors."""

    power: Array
    relative_error: Array

    def updated(self, errors: Array, rate: Array) -> tuple["ErrorScale", Array]:
        """Returns the next scale, and by how much these squared errors exceed the usual."""
        power = self.power + rate * (errors**2 - self.power)
        relative_error = jnp.minimum(ratio(errors**2, power), _LARGEST_RELATIVE_ERROR).mean()
        usual = self.relative_error + rate * (relative_error - self.relative_error)
        has_settled = (rate > 0) & (rate < 1 / _SETTLING)
        return ErrorScale(power, usual), jnp.where(has_settled, relative_error - usual, 0)


def prominence(squares: Array) -> Array:
    """Returns each input's best row of `squares`, scaled so that chance seldom gives over 1.

    Most inputs are taken to be of no use, so their usual square is that of chance.
    """
    count = jnp.sum(squares > 0, axis=1, keepdims=True, dtype=jnp.float32)
    usual = math.pi / 2 * ratio(jnp.sqrt(squares).sum(axis=1, keepdims=True), count) ** 2
    bar = (2 * jnp.log(count + 1) + _MARGIN) * jnp.minimum(count / _CROWD, 1) ** 2
    return ratio(squares, usual * bar).max(axis=0)


@stored("Picks", "index centre gain")
class Picks(NamedTuple):
    """The inputs that the head reads, each as gain·(input − centre), which has a size near 1."""

    index: Array  # type: ignore[assignment]  # int32; −1 for none, whose gain is 0
    centre: Array
    gain: Array

    @classmethod
    def none(cls, count: int) -> "Picks":
        zeros = jnp.zeros(count, jnp.float32)
        return cls(jnp.full(count, -1, jnp.int32), zeros, zeros)

    def renewed(self, offered: "Picks", scores: Array, own: Array) -> "Picks":
        """Replaces the picks with the lowest `own` scores by the best of those `offered`."""
        count = len(self.index)
        is_new = ~jnp.any(offered.index[:, None] == self.index, axis=1)
        best, rows = lax.top_k(jnp.pad(jnp.where(is_new, scores, 0), (0, count)), count)
        rank = jnp.argsort(jnp.argsort(own))
        newcomers = Picks(*(each[rows[rank]] for each in offered))
        stayers = select(_ADVANTAGE * own > 1, self, Picks.none(count))
        return select(best[rank] > jnp.maximum(_ADVANTAGE * own, 1), newcomers, stayers)

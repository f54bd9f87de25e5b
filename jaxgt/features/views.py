"""The *views* of a wide agent's inputs: each is centred, scaled, and traced at two speeds."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import settled
from jaxgt.io.names import stored

SPANS = 1, 8, 48  # steps; the first view is the input itself
_GAINS = tuple(span**0.2 for span in SPANS)  # a trace is smaller than what it smooths
_MEAN_STEPS, _SUMMED_STEPS = 10_000, 33_000
_IGNORED, _EARLY = 32, 64  # an input's first 32 values are ignored; the next 32 set its range
_EARLY_GROWTH, _GROWTH = 2.0, 1.1  # of a range, at most, in a step


@stored("Ranges", "seen reach")
class Ranges(NamedTuple):
    """What scales dense inputs. Sparse ones are 0 or 1, and need none."""

    seen: Array  # values, up to a limit
    reach: Array  # the largest distance from the mean so far

    def scaled(
        self, mean: Array, values: Array, adapts: Array, tolerance: Array
    ) -> tuple["Ranges", Array, Array]:
        """Returns the next ranges, the next means, and the values centred and divided by `reach`.

        Outliers are clipped first.
        """
        seen = jnp.minimum(self.seen + adapts, _MEAN_STEPS)
        count = jnp.where(seen > _IGNORED, seen - _IGNORED, seen)
        restarts, is_known = count <= 1, self.reach > 0
        growth = jnp.where(seen > _EARLY, jnp.float32(_GROWTH), _EARLY_GROWTH)
        limit = jnp.where(is_known, (1 + tolerance) * self.reach, 1e30)
        gap = settled(jnp.where(restarts, 0, jnp.clip(values - mean, -limit, limit)))
        step = jnp.where(adapts, gap / jnp.maximum(count, 1), 0)
        wider = jnp.minimum(jnp.abs(gap - step), jnp.where(is_known, growth * self.reach, jnp.inf))
        reach = jnp.where(adapts, jnp.maximum(self.reach, wider), self.reach)
        reach = settled(jnp.where(restarts, 0, reach))
        shares = jnp.where(reach > 0, (gap - step) / jnp.where(reach > 0, reach, 1), 0)
        return Ranges(seen, reach), jnp.where(restarts, values, mean + step), shares


def kept(adapts: Array) -> Array:
    """Returns the factor by which a wide layer's running sums decay in this step."""
    return jnp.where(adapts, jnp.float32(1 - 1 / _SUMMED_STEPS), 1)


@stored("Views", "mean values squares steps")
class Views(NamedTuple):
    """The current value of each view, and the running sums that set the learners' step-sizes."""

    mean: Array  # of each input, in its own units
    values: tuple[Array, ...]
    squares: tuple[Array, ...]  # of the values, summed
    steps: Array  # that those sums hold

    @classmethod
    def zeros(cls, rows: int) -> "Views":
        zeros = jnp.zeros(rows, jnp.float32)
        return cls(zeros, (zeros,) * len(SPANS), (zeros,) * len(SPANS), jnp.float32(0))

    def rate(self, adapts: Array) -> Array:
        """Returns the share of the next step in a running mean."""
        return jnp.where(adapts, 1 / jnp.minimum(self.steps + 1, _MEAN_STEPS), 0)

    @property
    def recency(self) -> Array:
        """How much each sparse input has lately been on."""
        return jnp.abs(self.values[-1] / _GAINS[-1] + self.mean)

    @property
    def excess(self) -> Array:
        """Each input's square, less its mean square."""
        return self.values[0] ** 2 - self.squares[0] / jnp.maximum(self.steps, 1)

    def advance(self, mean: Array, inputs: Array, adapts: Array, reset: Array) -> "Views":
        """Takes in the next mean, and the inputs once they are centred and scaled."""
        slower = (
            jnp.where(reset, 0, jnp.float32(1 - 1 / span)) * view + gain / span * inputs
            for view, span, gain in zip(self.values[1:], SPANS[1:], _GAINS[1:], strict=True)
        )
        values, share = settled((inputs, *slower)), kept(adapts)
        pairs = zip(self.squares, values, strict=True)
        squares = settled(tuple(share * old + adapts * view**2 for old, view in pairs))
        return Views(mean, values, squares, share * self.steps + adapts)

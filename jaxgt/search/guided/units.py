"""Units, each a non-linearity on a linear filter of the window, and how random ones are drawn."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.random import Stream
from jaxgt.features.recipes import Bend
from jaxgt.features.window import Window
from jaxgt.learners.moments import Moments, dot, ratio

UNITS = 32  # of each sort, in a round
_REACH = 50  # steps
_CUT = 0.01  # a component with less than this share of the largest variance is mostly noise
_DRIVE, _BIAS = 0.8, 0.7  # deviations


class Units(NamedTuple):
    """Each is a bend of offset + filter·window."""

    filters: Array  # float32[window, units]
    offsets: Array
    bends: Array


class WindowStats(NamedTuple):
    """The moments of the window, standardised."""

    mean: Array
    unit: Array  # 1 ÷ the deviation
    correlation: Array

    @classmethod
    def of(cls, moments: Moments) -> "WindowStats":
        unit = jnp.sqrt(ratio(jnp.float32(1), ratio(moments.squares, moments.count)))
        return cls(moments.mean, unit, unit[:, None] * ratio(moments.scatter, moments.count) * unit)

    def first(self, size: int) -> "WindowStats":
        return WindowStats(self.mean[:size], self.unit[:size], self.correlation[:size, :size])

    def units(self, filters: Array, biases: Array, bends: Array) -> Units:
        """Returns the units that have these filters on the standardised window."""
        filters = self.unit[:, None] * filters
        return Units(filters, biases - dot(self.mean, filters), bends)


def random_units(window: Window, spread: WindowStats, stream: Stream, purpose: int) -> Units:
    """Returns gentle steps on random mixes of the window's main components, as a reservoir has.

    Where the errors are already small, many of these do what no few trained units can.
    """
    envelope = np.exp(-((np.repeat(window.delays, window.num_inputs) / _REACH) ** 2))[:, None]
    variances, components = jnp.linalg.eigh(envelope * spread.correlation * envelope.T)
    shares = jnp.maximum(ratio(variances, variances[-1]), 1e-9)[:, None]
    draws = stream.normal(purpose, (1 + window.size) * UNITS).reshape(-1, UNITS)
    mixes = dot(components, draws[1:] * shares**-0.25 / (1 + (_CUT / shares) ** 2))
    filters = jnp.multiply(envelope, mixes)
    sizes = jnp.sqrt(jnp.abs(jnp.sum(filters * dot(spread.correlation, filters), axis=0)))
    bends = jnp.full(UNITS, Bend.STEP, jnp.int32)
    return spread.units(ratio(_DRIVE * filters, sizes), _BIAS * draws[0], bends)

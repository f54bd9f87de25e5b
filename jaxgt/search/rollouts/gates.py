"""The inputs' scales, and gates: the events at which a latch or a snapshot takes a value."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt.io.names import stored
from jaxgt.learners.moments import ratio
from jaxgt.search.guided.context import taken
from jaxgt.search.guided.draws import Draws

_STEEP = 1e3  # a gate is shut or open


class Scales(NamedTuple):
    """The statistics of each input, to which new features are scaled."""

    mean: Array
    deviation: Array
    low: Array
    high: Array

    @classmethod
    def assumed(cls, num_inputs: int) -> "Scales":
        """Returns the scales assumed before any data, in which each input runs from 0 to 1."""
        zeros = jnp.zeros(num_inputs, jnp.float32)
        return cls(zeros, zeros + 1, zeros, zeros + 1)

    @classmethod
    def of(cls, inputs: Array) -> "Scales":
        """Returns the scales of a rollout's inputs, ignoring values that are not finite."""
        inputs = jnp.where(jnp.isfinite(inputs), inputs, jnp.nan).reshape(-1, inputs.shape[-1])
        found = (how(inputs, axis=0) for how in (jnp.nanmean, jnp.nanstd, jnp.nanmin, jnp.nanmax))
        mean, deviation, low, high = map(jnp.nan_to_num, found)
        return cls(mean, jnp.where(high > low, deviation, 0), low, high)

    @property
    def rest(self) -> Array:
        """The value that is taken to mean nothing: 0 if that is in range, or else the mean."""
        return jnp.where((self.low <= 0) & (self.high >= 0), 0, self.mean)

    @property
    def unit(self) -> Array:
        return ratio(jnp.float32(1), self.deviation)

    @property
    def flag_odds(self) -> Array:
        """The odds that each input marks events: highest if it has two values, and one is rare."""
        spread = (self.high - self.mean) * (self.mean - self.low)
        two_valued = jnp.minimum(ratio(self.deviation**2, spread), 1) ** 2
        rarity = jnp.minimum((self.high - self.low) * self.unit, 8)
        return (self.deviation > 0) * (0.5 + two_valued * rarity)


@stored("Gates", "source lag gain offset band")
class Gates(NamedTuple):
    """With q = gain·input + offset, each is open while q > 0, or if it has a band, |q| > band."""

    source: Array
    lag: Array
    gain: Array
    offset: Array
    band: Array

    @classmethod
    def on(cls, source: Array, lag: Array, scales: Scales, side: Array, share: Array) -> "Gates":
        """Opens where an input has gone some share of the way from its rest to its end.

        `side` is 1 for upwards, −1 for downwards, and 0 for either way.
        """
        own = taken(scales, source)
        up, down = own.high - own.rest, own.rest - own.low
        side = jnp.where(down <= 0, 1, jnp.where(up <= 0, -1, side))
        steep = ratio(jnp.float32(_STEEP), up + down)
        bar = steep * share * jnp.where(side < 0, down, up)
        gain = jnp.where(side < 0, -steep, steep)
        return cls(source, lag, gain, -gain * own.rest - bar * (side != 0), bar * (side == 0))

    @classmethod
    def drawn(cls, draw: Draws, source: Array, scales: Scales, either: Array | bool) -> "Gates":
        """Returns random gates on these inputs. Some open a step after their event."""
        side = draw.sign() * ~(either & draw.chance(0.5))
        lag = draw.chance(0.25).astype(jnp.int32)
        return cls.on(source, lag, scales, side, draw.uniform(0.2, 0.8))

    def are_open(self, inputs: Array) -> Array:
        """Takes [time, …, inputs], from a step early, and returns bool[time, …, gates]."""
        read = inputs[..., self.source]
        q = self.gain * jnp.where(self.lag > 0, read[:-1], read[1:]) + self.offset
        return jnp.where(self.band > 0, jnp.abs(q) > self.band, q > 0)

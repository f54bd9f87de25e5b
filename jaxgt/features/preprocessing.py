"""How `Agent.v2` reads a step: it holds missing and wild values, and reads inputs as on or off.

Inputs keep their units, since a scale that moved would blur what least squares has summed.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import unfused
from jaxgt.base import Params
from jaxgt.features.guard import Guard
from jaxgt.features.inputs import Inputs
from jaxgt.features.recipes import LONGEST_LAG
from jaxgt.features.scaling import Scaler
from jaxgt.io.names import stored

_EARNED, _MOST_PATIENCE = 0.1, 2048.0  # so outages never cost more than a tenth of the steps


class Preprocessed(NamedTuple):
    """One step's inputs and cumulant, with missing and wild values replaced by the last good."""

    inputs: Array  # less their origins
    cumulant: Array  # float32[predictions]
    teaches: Array  # bool[predictions], whether the cumulant can be learned from
    held_inputs: Array
    held_cumulant: Array
    paused: Array


@stored("Senses", "inputs guard scaler on shaken outage patience")
class Preprocessor(NamedTuple):
    """The statistics of the raw signals, and the clocks that pause learning after a bad input."""

    inputs: Inputs
    guard: Guard  # of the inputs, and then the cumulants
    scaler: Scaler
    on: Array
    cooldown: Array  # steps until learning resumes, as a tap may still read a wild or lost input
    outage: Array  # the steps in a row in which some input that once worked was held
    patience: Array  # the steps that may still be spent waiting for a lost input to return

    @classmethod
    def start(cls, num_inputs: int, shape: tuple[int, ...]) -> "Preprocessor":
        inputs, off = Inputs.zeros(num_inputs, shape), jnp.zeros(num_inputs, bool)
        guard = Guard.start(num_inputs + inputs.cumulant.size)
        counts = jnp.int32(0), jnp.float32(0), jnp.float32(0)
        return cls(inputs, guard, Scaler.zeros(num_inputs), off, *counts)

    def first_guess(self, discount: Array) -> Array:
        """Returns what to predict before any learning: the return of the first cumulants' mean."""
        ends = discount < 1
        return jnp.where(
            ends, self.guard.mean[len(self.on) :] / jnp.where(ends, 1 - discount, 1), 0
        )

    @property
    def cumulants(self) -> tuple[Array, Array]:
        """The range of each cumulant so far."""
        return self.guard.low[len(self.on) :], self.guard.high[len(self.on) :]

    def read(
        self, params: Params, observation: Array, cumulant: Array, learn: Array, reset: Array
    ) -> tuple["Preprocessor", Preprocessed]:
        """Returns the next preprocessor, and this step's cleaned values."""
        count, values = len(self.on), jnp.append(observation, cumulant)
        guard = unfused(Guard.judge, self.guard, values, params.tolerance)
        values = jnp.where(guard.wild, jnp.nan, values)
        tame = values[:count], values[count:].reshape(cumulant.shape)
        inputs, held_inputs, held_cumulant = self.inputs.read(*tame)
        centred = jnp.where(guard.ready[:count], inputs.observation - guard.origin[:count], 0)
        scaler = unfused(Scaler.adapt, self.scaler, centred, learn & ~held_inputs)
        on = scaler.read(centred, self.on & ~reset)[1]
        outage = jnp.where((held_inputs & guard.ready[:count]).any(), self.outage + 1, 0)
        is_out = outage > params.max_gap
        spoiled = guard.wild[:count].any() | (is_out & (self.patience >= LONGEST_LAG))
        cooldown = jnp.where(spoiled, LONGEST_LAG, jnp.maximum(self.cooldown - 1, 0))
        patience = self.patience + jnp.where(cooldown > 0, -1, _EARNED * ~is_out)
        patience = jnp.clip(patience, 0, _MOST_PATIENCE)
        paused = inputs.is_stale(params.max_gap)
        teaches = learn & (cooldown == 0) & guard.ready[count:] & ~(held_cumulant | paused).ravel()
        clean = Preprocessed(
            centred, inputs.cumulant.ravel(), teaches, held_inputs, held_cumulant, paused
        )
        return Preprocessor(inputs, guard, scaler, on, cooldown, outage, patience), clean

"""Parts as a user would write them, with nothing but the public names."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp


@dataclasses.dataclass(frozen=True)
class Latch:
    """On from when one row is high until another is."""

    slots: int = 6
    shift: int = 0  # to make proposals that are out of range

    def propose(self, key, context):
        rows = self.shift + jax.random.randint(key, (2,), 0, context.inputs.stop)
        return rows, {"bar": jnp.float32(0.3)}

    def init(self, numbers):
        return 0.0

    def step(self, numbers, held, sources):
        high = sources > numbers["bar"]
        held = jnp.where(high[0], 1, jnp.where(high[1], 0, held))
        return held, held

    def describe(self, numbers, names):
        return f"on from {names[0]} until {names[1]}"


@dataclasses.dataclass(frozen=True)
class Averager:
    """A learner that predicts `gain` times a running mean of the cumulant."""

    defaults: ClassVar = {"gain": 2.0, "step_size": 0.5}

    def init(self, params, trusted):
        return jnp.zeros(()), jnp.zeros(len(trusted))

    def step(self, params, state, features_tm1, features, cumulant, learn):
        mean = state[0] + params.step_size * (cumulant - state[0])
        return (mean, state[1]), params.gain * mean, cumulant - mean

    def review(self, params, state):
        return state

    def report(self, params, state):
        return {"weight": state[1], "utility": state[1]}

    def forget(self, state, slots):
        return state

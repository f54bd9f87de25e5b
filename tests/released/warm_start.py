"""A job that holds states and a preset. At fab1046, `study().run` wrote `format1/warm_start/`."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

import jaxgt


@dataclasses.dataclass(frozen=True, eq=False)
class WarmStart(jaxgt.Job):
    states: Any
    preset: Any = jaxgt.Agent.thesis

    def init(self, params, key):
        return jnp.zeros(())

    def step(self, params, state):
        return state, {"value": state}


def study(seed=0):
    owners = jaxgt.Agent(2, 3, 1), jaxgt.LinearAgent(2), jaxgt.StateBuilder(2, 3)
    job = WarmStart([owner.init(owner.params(), jax.random.key(seed)) for owner in owners])
    return jaxgt.Study(lambda: jaxgt.Setting(job, 0.0, 2), seeds=1)

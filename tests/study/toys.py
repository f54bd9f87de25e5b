"""Small jobs, agents and problems whose results can be worked out by hand."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

import jaxgt

SMALL = jaxgt.Agent.thesis(12, 16)


def small_study(grid=None, **options):
    options = {"seeds": 3, "steps": 3000} | options
    return jaxgt.prediction_study(SMALL, jaxgt.TraceConditioning(), grid, **options)


def echo_study(grid=None, **options):
    """Like `small_study`, but it compiles far sooner, and never takes the kernel."""
    options = {"seeds": 3, "steps": 3000, "settings": {"discount": 0.5}} | options
    return jaxgt.prediction_study(Echo(), Ramp(), grid, **options)


@dataclasses.dataclass(frozen=True)
class Counter(jaxgt.Job):
    """Puts out 1, 2, 3, … and diverges at `limit`. With `log`, tells the host of each step."""

    log: object = None

    def init(self, limit, key):
        return jnp.zeros((), jnp.int32), jnp.asarray(limit)

    def step(self, limit, state):
        if self.log:
            jax.debug.callback(self.log)
        return (state[0] + 1, limit), {"count": state[0] + 1}

    def has_diverged(self, state):
        return state[0] >= state[1]


class Info(NamedTuple):
    prediction: jax.Array


@dataclasses.dataclass(frozen=True)
class Echo:
    """Someone else's agent, with dict params and a typed key: it predicts level + noise."""

    def params(self, discount, level=0.0, noise=0.1):
        return {"level": jnp.float32(level), "noise": jnp.float32(noise)}

    def init(self, params, key):
        return key

    def step(self, params, key, observation, cumulant):
        key, draw = jax.random.split(key)
        return key, Info(params["level"] + params["noise"] * jax.random.normal(draw))


@dataclasses.dataclass(frozen=True)
class Ramp:
    num_inputs: int = 1

    def params(self, slope=0.001):
        return {"slope": jnp.float32(slope)}

    def init(self, params, key):
        return jnp.float32(0)

    def step(self, params, height):
        return height + params["slope"], (jnp.full(self.num_inputs, height), height)


@dataclasses.dataclass(frozen=True)
class Shifted:
    """Someone else's problem: trace conditioning with an offset cumulant."""

    def params(self, offset=0.0):
        return {"offset": jnp.float32(offset), "inner": jaxgt.TraceConditioning().params()}

    def init(self, params, key):
        return jaxgt.TraceConditioning().init(params["inner"], key)

    def step(self, params, state):
        state, (observation, cumulant) = jaxgt.TraceConditioning().step(params["inner"], state)
        return state, (observation, cumulant + params["offset"])

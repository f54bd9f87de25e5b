"""A user's own parts, job and probe, as they were when `format1/` was written.

Never edit this file: version 1 hashed these names and fields, and the probe's bytecode.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import jaxgt

SCALE = 2.0


def _scaled(values):
    return SCALE * jnp.sum(jnp.abs(values))


def probe(snapshot):
    linear = snapshot.agent.linear(snapshot.params, snapshot.state)
    return {"size": _scaled(linear.weights), "bias": linear.bias}


class Td(NamedTuple):
    weights: Any
    trace: Any


@dataclasses.dataclass(frozen=True)
class PlainTd:
    def init(self, params, trusted):
        return Td(jnp.zeros(len(trusted)), jnp.zeros(len(trusted)))

    def step(self, params, state, features_tm1, features, cumulant, learn):
        prediction = state.weights @ features
        td_error = cumulant + params.discount * prediction - state.weights @ features_tm1
        trace = features_tm1[-1] * state.trace + features_tm1
        weights = state.weights + jnp.where(learn, params.step_size * td_error, 0) * trace
        return Td(weights, params.discount * params.lambda_ * trace), prediction, td_error

    def review(self, params, state):
        return state

    def report(self, params, state):
        return {"weight": state.weights, "utility": jnp.abs(state.weights)}

    def forget(self, state, slots):
        return Td(*(jnp.where(slots, 0, values) for values in state))


@dataclasses.dataclass(frozen=True)
class ShortTimers(jaxgt.Generator):
    longest: int = 8

    def trace(self, key, outlook):
        # Not `jax.random`, whose integers may change with JAX.
        first, second = (jax.random.key_data(key) >> 8).astype(jnp.int32)
        row = outlook.inputs.start + first % len(outlook.inputs)
        return outlook.timer(outlook.edge(row), second % self.longest, width=3)

    def imprint(self, key, outlook):
        return outlook.imprint(jnp.where(outlook.inputs_on, 1, -1))


@dataclasses.dataclass(frozen=True)
class WeakestMature:
    rounds: int = 3

    def rank(self, params, standing):
        return jnp.where(standing.age < self.rounds, jnp.inf, standing.utility)


class WaveParams(NamedTuple):
    speed: Any = 0.3


@dataclasses.dataclass(frozen=True)
class Wave:
    num_inputs: int = 2

    def params(self, **values):
        return WaveParams(**values)

    def discount(self, params):
        return 0.5

    def init(self, params, key):
        return {"key": key, "time": jnp.zeros((), jnp.int32)}

    def step(self, params, state):
        key, noise = jax.random.split(state["key"])
        phases = params.speed * state["time"] + jnp.arange(self.num_inputs)
        observation = jnp.sin(phases) + 0.1 * jax.random.uniform(noise)
        return {"key": key, "time": state["time"] + 1}, (observation, observation[0])


class LmsParams(NamedTuple):
    discount: Any
    rate: Any = 0.01


class LmsState(NamedTuple):
    # Names that jaxgt's own states had, which a migration must leave alone here.
    inputs: Any
    rows: Any


class LmsInfo(NamedTuple):
    prediction: Any


@dataclasses.dataclass(frozen=True)
class Lms:
    num_inputs: int = 2

    def params(self, **values):
        return LmsParams(**values)

    def init(self, params, key):
        zeros = jnp.zeros(self.num_inputs)
        return {"_learner": LmsState(zeros, zeros)}

    def step(self, params, state, observation, cumulant):
        before, weights = state["_learner"]
        prediction = weights @ observation
        error = cumulant + params.discount * prediction - weights @ before
        learned = LmsState(observation, weights + params.rate * error * before)
        return {"_learner": learned}, LmsInfo(prediction)


class HostState(NamedTuple):
    world: Any
    built: Any
    critics: Any


@dataclasses.dataclass(frozen=True)
class Host(jaxgt.Job):
    """Its state holds two of jaxgt's, in places that jaxgt does not know."""

    builder: Any
    critic: Any
    world: Any = Wave()

    def params(self):
        return {"builder": self.builder.params(), "critic": self.critic.params(discount=0.5)}

    def init(self, params, key):
        world = self.world.init(WaveParams(), key)
        critics = [{"main": self.critic.init(params["critic"], key)}]
        return HostState(world, self.builder.init(params["builder"], key), critics)

    def step(self, params, state):
        world, (observation, cumulant) = self.world.step(WaveParams(), state.world)
        action = world["time"] // 7 % self.builder.num_actions
        built, features = self.builder.step(params["builder"], state.built, observation, action)
        critic = state.critics[0]["main"]
        critic, info = self.critic.step(params["critic"], critic, features, cumulant)
        weights = self.critic.linear(params["critic"], critic).weights
        built, replaced = self.builder.search(params["builder"], built, weights)
        critics = [{"main": self.critic.forget(critic, replaced)}]
        outputs = {"prediction": info.prediction, "replaced": replaced}
        return HostState(world, built, critics), outputs

    def final(self, params, state):
        return state

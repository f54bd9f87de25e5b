"""The features of a trained agent, frozen, for a `Memory` to start from."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import select
from jaxgt.agents.v1 import Agent
from jaxgt.agents.v2.agent import LeastSquaresAgent
from jaxgt.base import State
from jaxgt.checks import check_state
from jaxgt.features import bank as v1
from jaxgt.features.history import Columns, History
from jaxgt.features.recipes import LONGEST_LAG, Recipes
from jaxgt.features.scaling import Scaler
from jaxgt.io.names import stored

SourceAgent = Agent | LeastSquaresAgent


@stored("FromV2", "recipes origin scaler centre scale")
class FromV2(NamedTuple):
    """What is needed to compute the features of a `LeastSquaresAgent`."""

    recipes: Recipes
    origin: Array
    scaler: Scaler
    centre: Array
    scale: Array

    def blank(self, agent: Any) -> tuple[History, Array]:
        history = History.blank(Columns(agent.slots, agent.num_inputs, 0), LONGEST_LAG + 1)
        return history, jnp.zeros(agent.num_inputs, bool)

    def advance(self, agent: Any, before: Any, observation: Array) -> tuple[Any, Array]:
        columns, inputs = Columns(agent.slots, agent.num_inputs, 0), observation - self.origin
        on = self.scaler.read(inputs, before[1])[1]
        history, values = before[0].advance(columns, self.recipes, inputs, on, inputs[:0])
        return (history, on), ((values - self.centre) * self.scale)[: agent.slots]


@stored("FromV1", "bank scaler")
class FromV1(NamedTuple):
    """What is needed to compute the features of an `Agent.v1`."""

    bank: v1.Bank
    scaler: Scaler

    def blank(self, agent: Any) -> v1.Activations:
        return v1.Activations.blank(agent._layout, self.bank)

    def advance(self, agent: Any, before: Any, observation: Array) -> tuple[Any, Array]:
        layout = agent._layout
        values, on = self.scaler.read(observation, before.on[layout.num_imprints :] > 0)
        now = v1.advance(layout, self.bank, before, values, on)
        return now, jnp.append(now.features[: layout.num_slots], now.features[layout.num_rows : -1])


def count(agent: SourceAgent | None) -> int:
    """Returns how many features an agent hands on: all but its inputs and its bias."""
    return 0 if agent is None else agent.num_features - agent.num_inputs - 1


def untrained(agent: Any) -> State:
    """Returns a new state of the agent, which gives the shapes of a trained one."""
    return agent.init(agent.params(discount=0.9), jax.random.key(0))


def taken_from(agent: SourceAgent, state: State) -> FromV1 | FromV2:
    """Returns the part of an agent's state that defines its features."""
    check_state(agent, state, jax.eval_shape(lambda: untrained(agent)))
    if isinstance(agent, Agent):
        return FromV1(state._features.slots.bank, state._features.scaler)
    preprocessor, learned = state._per_step.preprocessor, state._learned
    origin, readout = preprocessor.guard.origin[: agent.num_inputs], learned.fit.readout
    return FromV2(learned.recipes, origin, preprocessor.scaler, readout.centre, readout.scale)


def advance(
    agent: SourceAgent, frozen: FromV1 | FromV2, before: Any, observation: Array, starts: Array
) -> tuple[Any, Array]:
    """Returns the frozen features' next activations and values. `starts` clears them first."""
    return frozen.advance(agent, select(starts, frozen.blank(agent), before), observation)

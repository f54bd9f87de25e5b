"""What a forecaster predicts, from what, and with which agent."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax

from jaxgt.agents.v1 import Agent
from jaxgt.base import Params, State
from jaxgt.forecasting.regressors import CALENDAR, Layout, layouts
from jaxgt.io.names import ADDED, stored

AGENTS = "v2", "v1"


@stored("Setup", "inputs targets discount max_traces max_imprints seed agent dated series")
@dataclasses.dataclass(frozen=True)
class Config:
    """A forecaster's settings, which stay the same when it resumes on a later log."""

    inputs: Sequence[str]
    targets: Sequence[str]
    discount: float
    max_traces: int | None
    max_imprints: int | None
    seed: int
    agent: str = dataclasses.field(default="v1", metadata=ADDED)
    dated: bool = dataclasses.field(default=False, metadata=ADDED)  # whether the log has dates
    series: str | None = dataclasses.field(default=None, metadata=ADDED)  # the column that names it

    @functools.cached_property
    def columns(self) -> list[int]:
        """The targets' places among the inputs."""
        return list(map(self.inputs.index, self.targets))

    @functools.cached_property
    def layouts(self) -> list[Layout]:
        """Where each target's regressors are."""
        return layouts(len(self.inputs), self.columns)

    @property
    def observed(self) -> list[str]:
        """The names of all that the agent sees."""
        changes = [f"the change in {name}" for name in self.targets]
        return [*self.inputs, *(changes + CALENDAR * self.dated if self.agent == "v2" else ())]

    @functools.cached_property
    def agents(self) -> list[tuple[Any, Params]]:
        """The agents and their params. Each predicts the targets' levels, and then their changes.

        `v1` comes with a second agent that has no slots, for the baseline without features.
        """
        inputs, predictions = len(self.observed), 2 * len(self.targets)
        agents: list[Any]
        if self.max_traces is None or self.max_imprints is None:
            agents = [Agent.v2(inputs, num_predictions=predictions)]
        else:
            sizes = (self.max_traces, self.max_imprints), (0, 0)
            agents = [Agent.v1(inputs, *slots, num_predictions=predictions) for slots in sizes]
        return [(agent, agent.params(discount=self.discount)) for agent in agents]

    def init(self) -> list[State]:
        return [agent.init(params, jax.random.key(self.seed)) for agent, params in self.agents]

"""The rows of the AutoML paper's Table 1, then some of ours, and the agent that each names."""

import csv
from functools import partial
from importlib import resources
from typing import Any, NamedTuple

import jaxgt
from jaxgt.automl.control.actor_critic import ActorCritic
from jaxgt.automl.control.agent import ControlAgent, Rules
from jaxgt.automl.control.buffer import Preprocessor
from jaxgt.automl.control.dqn import Dqn, PeriodicDqn
from jaxgt.automl.control.network import Network
from jaxgt.base import Environment
from jaxgt.envs.cartpole import CloseUpCartPole
from jaxgt.envs.pong import Pong

# The paper has rules for CartPole alone. The others use Gymnasium's threshold, and winning.
WORLDS: dict[str, tuple[Environment, Rules]] = {
    "CartPole": (jaxgt.CartPole(max_steps=200), Rules()),
    "Close-up": (CloseUpCartPole(max_steps=200), Rules()),
    "MountainCar": (jaxgt.MountainCar(), Rules(-110, -110, -200)),
    "Pong": (Pong(), Rules(1, 0, -21)),
}


def _agent(kind: Any = ActorCritic, view: str = "state", **network: Any) -> partial[ControlAgent]:
    return partial(kind, preprocessor=Preprocessor(view), network=Network(**network))


_CAPSULE_DQN = partial(
    _agent, encoder="capsules", hidden=False, head="action_capsules", decoder="next"
)
_SMALL_DQN, _AMPLIFIED = partial(PeriodicDqn, batch=32), "amplified difference"
AGENTS = {
    "plain": _agent(),
    "capsule policy": _agent(head="capsule"),
    "one iteration": _agent(head="capsule", iterations=1),
    "one capsule": _agent(head="capsule", capsules=(1,)),
    "action capsules": _agent(head="action_capsules"),
    "dense actor": _agent(head="dense_actor", decoder="present"),
    # A dot-routed score is its pose's length, so that pose cannot also be the logits.
    "dense actor with dot routing": _agent(head="dense_actor", decoder="present", routing="dot"),
    "corrections": _agent(head="capsule", decoder="next"),
    "memory": _agent(view="memory"),
    "without policy": _agent(head="no_policy"),
    "without policy or its gradient": _agent(head="no_policy", policy_gradient=False),
    "vision": _agent(view="difference", encoder="convolutions"),
    "capsule vision": _agent(view="difference", encoder="capsules"),
    "DQN": _agent(Dqn, "difference", encoder="convolutions", hidden=False),
    "capsule DQN": _CAPSULE_DQN(partial(Dqn, batch=32), "difference"),
    "capsule DQN on averages": _CAPSULE_DQN(partial(Dqn, batch=32), "average"),
    # Ours, for the close-up. Each pair is scaled down alike.
    "small vision": _agent(view=_AMPLIFIED, encoder="convolutions"),
    "small capsule vision": _agent(view=_AMPLIFIED, encoder="capsules"),
    "small DQN": _agent(_SMALL_DQN, _AMPLIFIED, encoder="convolutions", hidden=False),
    "small capsule DQN": _CAPSULE_DQN(_SMALL_DQN, _AMPLIFIED),
    "small capsule-encoder DQN": _agent(_SMALL_DQN, _AMPLIFIED, encoder="capsules", hidden=False),
}


class Experiment(NamedTuple):
    world: str
    agent: str
    optimiser: str
    step_size: float
    paper_episodes: int  # until it was solved, or given up; 0 in our own rows
    paper_solved: bool

    @property
    def job(self) -> ControlAgent:
        world, rules = WORLDS[self.world]
        return AGENTS[self.agent](world, rules=rules)

    @property
    def has_pixels(self) -> bool:
        return self.job.preprocessor.has_pixels


_LINES = resources.files(__package__).joinpath("table1.csv").read_text("utf-8").splitlines()
ROWS = {
    int(number): Experiment(world, agent, optimiser, float(size), int(episodes or 0), solved == "1")
    for number, world, agent, optimiser, size, episodes, solved in csv.reader(_LINES[1:])
}

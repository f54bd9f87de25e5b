"""The tasks and memories of the PPO studies, and the settings that are tried for each pair."""

import argparse
import itertools
import json
from collections.abc import Callable
from importlib import resources
from typing import Any, NamedTuple

import jaxgt
from jaxgt import hosts
from jaxgt.cli.terminal import one_line_errors
from sweeps._common.command import Sweep

STEPS = 409_600  # of a full run, on most tasks
UPDATE = hosts.Ppo.num_envs * hosts.Ppo.rollout
_BINS = 25


class Task(NamedTuple):
    world: Any
    length: float = 1  # of a run, as a multiple of the study's steps
    entropy: float = 0.01


TASKS = {
    "repeat-easy": Task(jaxgt.RepeatPrevious()),
    "repeat-medium": Task(jaxgt.RepeatPrevious(decks=2, k=32), length=1.5),
    "repeat-first": Task(jaxgt.RepeatFirst()),
    "cartpole": Task(jaxgt.CartPole(hidden=True, max_steps=200, reward=1 / 200)),
    "t-maze": Task(jaxgt.TMaze()),
    "memory-chain": Task(jaxgt.MemoryChain(length=30)),
    # With less entropy, PPO learns to leave at once, and never checks a rock.
    "rocksample": Task(jaxgt.RockSample(), length=2.5, entropy=0.2),
    # Harder forms of two that random features suffice for.
    "first-medium": Task(jaxgt.RepeatFirst(decks=8)),
    "chain-4-bits": Task(jaxgt.MemoryChain(length=30, bits=4)),
}
METHODS: dict[str, Callable[[Any], hosts.Ppo]] = {
    "memory": lambda w: hosts.Ppo(w, jaxgt.Memory(w.num_inputs, w.num_actions)),
    "fixed": lambda w: hosts.Ppo(w, jaxgt.Memory(w.num_inputs, w.num_actions), search=False),
    "gru": lambda w: hosts.Ppo(w, hosts.Gru()),
    "stack": lambda w: hosts.Ppo(w, hosts.FrameStack(w.num_inputs, w.num_actions)),
    "none": hosts.Ppo,
}
CANDIDATES = [
    {"step_size": step_size, "lambda_": lambda_}
    for step_size, lambda_ in itertools.product((1e-3, 3e-3, 1e-2), (0.7, 0.95))
]


def tuned(task: str, method: str) -> dict[str, float]:
    """Returns the setting that `sweeps.ppo_tuning --full` chose."""
    file = resources.files(__package__) / "ppo_tuning.json"
    chosen: dict[str, float] = json.loads(file.read_bytes())[method][task]
    return chosen


def setting(task: str, method: str, steps: int, **numbers: float) -> jaxgt.Setting:
    world, length, entropy = TASKS[task]
    ppo, updates = METHODS[method](world), -(-int(length * steps) // UPDATE)
    params = ppo.params(anneal=updates, entropy=entropy, **numbers)
    return jaxgt.Setting(ppo, params, updates, -(-updates // _BINS))


class Request(NamedTuple):
    tasks: list[str]
    methods: list[str]


def add_flags(parser: argparse.ArgumentParser) -> None:
    for flag, names in {"--tasks": [*TASKS], "--methods": [*METHODS]}.items():
        parser.add_argument(flag, nargs="+", choices=names, metavar="NAME", help=" | ".join(names))


def request(flags: argparse.Namespace) -> Request:
    """Returns what the flags name. Without --full, the default is one task and three methods."""
    tasks = flags.tasks or (TASKS if flags.full else ["repeat-medium"])
    methods = flags.methods or [*METHODS][: None if flags.full else 3]
    return Request([*dict.fromkeys(tasks)], [*dict.fromkeys(methods)])


@one_line_errors()
def main(sweep: Sweep) -> None:
    add_flags(parser := sweep.parser())
    flags = sweep.parse(parser)
    sweep.run(flags, request(flags))

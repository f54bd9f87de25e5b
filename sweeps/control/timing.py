"""The cost of an environment step, with its share of learning."""

import importlib.util
import warnings
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxgt.automl.control.actor_critic import ActorCritic
from jaxgt.automl.control.agent import ControlAgent, Params
from jaxgt.cli.terminal import Rows
from sweeps._common.stopwatch import Work, seconds_a_unit
from sweeps.control.table1 import ROWS

_PARAMS, _TURNS = Params(step_size=0.005, optimiser=0, episodes=2**30), 3
EPISODES = {"state": 200, "pixels": 3}


def _in_jax(player: ControlAgent, warm_up: int) -> Work:
    @jax.jit
    def run(state: Any, episodes: int) -> Any:
        state = state._replace(progress=state.progress.start(player.rules))
        return lax.fori_loop(0, episodes, lambda _, state: player.step(_PARAMS, state)[0], state)

    warm = jax.block_until_ready(run(jax.jit(player.init)(_PARAMS, jax.random.key(0)), warm_up))
    episodes = EPISODES["pixels" if player.preprocessor.has_pixels else "state"]
    return lambda: int(run(warm, episodes).progress.world_steps)


def _in_python(player: ActorCritic) -> Work:
    """The same compiled policy and update, around Gymnasium's CartPole."""
    import gymnasium

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that v0 is old
        world = gymnasium.make("CartPole-v0")
    act, learn, empty_buffer = (
        jax.jit(player.act),
        jax.jit(player.learn),
        jax.device_get(player.empty_buffer(201)),
    )
    start = jax.jit(player.init)(_PARAMS, jax.random.key(0)).learner

    def run() -> int:
        learner, steps, uniforms = start, 0, np.random.default_rng(0)
        for episode in range(EPISODES["state"]):
            record, at, ended = jax.tree.map(np.copy, empty_buffer), 0, False
            record.observations[0] = observation = world.reset(seed=episode)[0]
            while not ended:
                action = int(act(learner.weights, observation, np.float32(uniforms.random())))
                observation, record.rewards[at], terminated, truncated, _ = world.step(action)
                record.actions[at], record.observations[at + 1] = action, observation
                at, ended = at + 1, terminated or truncated
            learner = learn(_PARAMS, learner, record._replace(added=np.int32(at + 1)))
            steps += at
        jax.block_until_ready(learner)
        return steps

    run()
    return run


def speeds(numbers: list[int]) -> Rows:
    """The plain agent, and those of these rows that see CartPole's frames."""
    plain = ROWS[1].player
    assert isinstance(plain, ActorCritic)
    ways = {"plain": _in_jax(plain, 0)}
    if importlib.util.find_spec("gymnasium"):
        ways["plain, in a Python loop"] = _in_python(plain)
    else:
        print("Install gymnasium to time the same agent in a Python loop.")
    seeing = (ROWS[n] for n in numbers if ROWS[n].has_pixels and ROWS[n].world == "CartPole")
    for agent, player in {row.agent: row.player for row in seeing}.items():
        ways[agent] = _in_jax(player, getattr(player, "batch", 0) // 12)  # until its replay is used
    seconds = seconds_a_unit(ways, _TURNS, warm_up=0)
    medians = {name: 1 / float(np.median(own)) for name, own in seconds.items()}
    return [
        {"agent": name, "steps_per_s": rate, "time_to_plain": medians["plain"] / rate}
        for name, rate in medians.items()
    ]

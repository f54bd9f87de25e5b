"""The cost of an environment step, with its share of learning."""

import importlib.util
import warnings

import jax
import numpy as np
from jax import lax

from jaxgt.automl.control.actor_critic import ActorCritic
from jaxgt.automl.control.agent import ControlAgent, Params
from jaxgt.base import State
from sweeps._common.output import Row
from sweeps._common.stopwatch import Work, seconds_a_unit
from sweeps.control.table1 import ROWS, Experiment

_PARAMS, _TURNS = Params(step_size=0.005, optimiser=0, episodes=2**30), 3
EPISODES = {"state": 200, "pixels": 3}


def _in_jax(agent: ControlAgent, warm_up: int) -> Work:
    @jax.jit
    def run(state: State, episodes: int) -> State:
        state = state._replace(progress=state.progress.start(agent.rules))
        return lax.fori_loop(0, episodes, lambda _, state: agent.step(_PARAMS, state)[0], state)

    warm = jax.block_until_ready(run(jax.jit(agent.init)(_PARAMS, jax.random.key(0)), warm_up))
    episodes = EPISODES["pixels" if agent.preprocessor.has_pixels else "state"]
    return lambda: int(run(warm, episodes).progress.world_steps)


def _in_python(agent: ActorCritic) -> Work:
    """Returns a Python loop around Gymnasium's CartPole, with the same compiled act and learn."""
    import gymnasium

    with warnings.catch_warnings(action="ignore"):  # that v0 is old
        world = gymnasium.make("CartPole-v0")
    act, learn = jax.jit(agent.act), jax.jit(agent.learn)
    empty_buffer = jax.device_get(agent.empty_buffer(201))
    start = jax.jit(agent.init)(_PARAMS, jax.random.key(0)).learner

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


def speeds(rows: list[Experiment]) -> list[Row]:
    """Returns the speeds of the plain agent, and of these rows' agents that see frames."""
    plain = ROWS[1].job
    assert isinstance(plain, ActorCritic)
    ways = {"plain": _in_jax(plain, 0)}
    if importlib.util.find_spec("gymnasium"):
        ways["plain, in a Python loop"] = _in_python(plain)
    else:
        print("Install gymnasium to time the same agent in a Python loop.")
    for name, agent in {row.agent: row.job for row in rows if row.has_pixels}.items():
        ways[name] = _in_jax(agent, getattr(agent, "batch", 0) // 12)  # until its replay is used
    seconds = seconds_a_unit(ways, _TURNS, warm_up=0)
    medians = {name: 1 / float(np.median(own)) for name, own in seconds.items()}
    return [
        {"agent": name, "steps_per_s": rate, "time_to_plain": medians["plain"] / rate}
        for name, rate in medians.items()
    ]

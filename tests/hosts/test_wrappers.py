"""The wrappers against the real packages: their features are those of each episode alone."""

import functools

import chex
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

import jaxgt
from jaxgt.hosts.gymnasium import MemoryWrapper

pytestmark = pytest.mark.usefixtures("_quick_compiles")
MEMORY, ENVS, STEPS = jaxgt.Memory(4, 2, slots=8, candidates=2, reach=3), 2, 9
_step = jax.jit(MEMORY.step)


@functools.cache
def bank():
    return MEMORY.init(MEMORY.params(), jax.random.key(3))


def alone(observations, actions):
    """The features after one episode's observations, between which these actions came."""
    carry = MEMORY.initial_carry(bank())
    for observation, action in zip(observations, [-1, *actions], strict=True):
        carry, features = _step(bank(), carry, np.float32(observation), action)
    return features


class Counter(gymnasium.Env):
    """It counts its steps, and ends after `length`. Its actions are 1 and 2."""

    observation_space = spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 9, (1,)))
    action_space = spaces.Discrete(2, start=1)

    def __init__(self, length):
        self.length = length

    def reset(self, seed=None, options=None):
        self.time = -1
        return self.step(1)[0], {}

    def step(self, action):
        self.time += 1
        ends = self.time == self.length
        seen = {"a": self.time % 3, "b": np.float32([self.time])}
        return seen, 0.0, ends and self.length == 2, ends and self.length != 2, {}


def counted(actions):
    return alone([[*np.eye(3)[t % 3], t] for t in range(len(actions) + 1)], actions)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_gymnasium_in_each_mode_of_reset(mode, monkeypatch):
    makers = [functools.partial(Counter, length) for length in (2, 3)]
    plain = gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode)
    envs, rng = MemoryWrapper(plain, STEPS, MEMORY, bank()), np.random.default_rng(0)
    (features, _), taken, ended, acted_on, idle = envs.reset(), [[], []], [False] * ENVS, [], []
    for t in range(2 * STEPS):
        actions, was_over = rng.integers(2, size=ENVS), ended
        acted_on.append(features)
        idle.append(np.logical_and(was_over, mode == AutoresetMode.NEXT_STEP))
        features, _, terminated, truncated, info = envs.step(actions + 1)
        assert features in envs.observation_space
        ended, last = terminated | truncated, features
        if mode == AutoresetMode.DISABLED and ended.any():
            features, _ = envs.reset(options={"reset_mask": ended.copy()})
        for n in range(ENVS):
            taken[n] = [] if idle[t][n] else [*taken[n], actions[n]]
            if ended[n] and mode != AutoresetMode.NEXT_STEP:
                final = info["final_obs"] if mode == AutoresetMode.SAME_STEP else last
                np.testing.assert_allclose(final[n], counted(taken[n]), atol=1e-5)
                taken[n] = []
            np.testing.assert_allclose(features[n], counted(taken[n]), atol=1e-5)

    def search(_, params, bank, carries, observations, actions, resets, targets):
        step = jax.vmap(lambda carry, o, a, first: _step(bank, carry, o, a, reset=first))
        for t, seen in enumerate(zip(observations, actions, resets, strict=True), STEPS):
            carries, replayed = step(carries, *seen)
            np.testing.assert_allclose(replayed, acted_on[t], atol=1e-5)
        np.testing.assert_array_equal(np.isnan(targets), idle[STEPS:])
        return bank, carries, np.arange(3) > 1

    monkeypatch.setattr(jaxgt.Memory, "search", search)
    assert envs.search(np.zeros((STEPS, ENVS))).tolist() == [False, False, True]
    with pytest.raises(jaxgt.JaxgtError, match="0 steps are on record"):
        envs.search(np.zeros((STEPS, ENVS)))
    with pytest.raises(jaxgt.JaxgtError, match="num_inputs=4 and num_actions=2"):
        MemoryWrapper(plain, memory=jaxgt.Memory(4, 3))


@pytest.mark.parametrize("legacy", [False, True])
def test_gymnax_resets_within_the_step_that_ends_an_episode(legacy):
    gymnax = pytest.importorskip("gymnax")
    from gymnax.wrappers.compat import LegacyStepAPIWrapper

    from jaxgt.hosts.gymnax import MemoryWrapper

    plain, own = gymnax.make("MemoryChain-bsuite", num_bits=2)
    env = MemoryWrapper(LegacyStepAPIWrapper(plain) if legacy else plain, own, MEMORY)
    params, keys = env.params(bank()), jax.random.split(jax.random.key(0), 14)
    (features, state), (seen, inner) = env.reset(keys[0], params), plain.reset(keys[0], own)
    observations, actions, step = [seen], [], jax.jit(env.step)
    for t, key in enumerate(keys[1:]):
        features, state, *outcome, info = step(key, state, t % 2, params)
        np.testing.assert_array_equal(info["seen"].observation, observations[-1])
        seen, inner, reward, ended, _, theirs = plain.step(key, inner, t % 2, own)
        assert (outcome[:2], len(outcome)) == ([reward, ended], 3 - legacy)
        observations, actions = [*observations, theirs["final_observation"]], [*actions, t % 2]
        np.testing.assert_allclose(
            info["final_observation"], alone(observations, actions), atol=1e-5
        )
        if ended:
            observations, actions = [seen], []
        np.testing.assert_allclose(features, alone(observations, actions), atol=1e-5)
    assert len(actions) == 1
    with pytest.raises(jaxgt.JaxgtError, match="no bank"):
        env.reset(keys[0], own)


def test_a_search_reaches_the_carries_through_an_outer_wrapper(monkeypatch):
    gymnax = pytest.importorskip("gymnax")
    from jaxgt.hosts.gymnax import MemoryWrapper, WithCarry

    env = gymnax.wrappers.LogWrapper(MemoryWrapper(*gymnax.make("MemoryChain-bsuite")))
    start, end = (gymnax.wrappers.purerl.LogEnvState(WithCarry(n, n, n), *[n] * 5) for n in (1, 2))
    monkeypatch.setattr(jaxgt.Memory, "search", lambda _, p, bank, carry, *r: (-bank, -carry, 0))
    params, after, _ = env.search(None, env.params(7), start, end, (), None)
    assert (params.bank, after.env_state, after.episode_returns) == (-7, (2, -1, 2), 2)


def test_gymnax_spaces_are_flattened_and_a_world_steps_as_its_environment():
    gymnax = pytest.importorskip("gymnax")
    from gymnax.environments import spaces
    from gymnax.wrappers.purerl import GymnaxWrapper

    from jaxgt.hosts.gymnax import World

    class Nested(GymnaxWrapper):
        def observation_space(self, params):
            return spaces.Dict({"z": spaces.Discrete(3), "a": spaces.Box(0, 1, (1, 2))})

        def reset(self, key, params):
            return {"a": jnp.array([[0.5, 0.25]]), "z": 2}, None

    assert hash(World(*gymnax.make("Acrobot-v1")))  # its params hold an array
    plain, params = gymnax.make("MemoryChain-bsuite")
    world = World(Nested(plain), params)
    assert (world.num_inputs, world.num_actions) == (5, 2)
    assert world.reset(jax.random.key(0))[1].tolist() == [0, 0, 1, 0.5, 0.25]

    world, ours = World(plain, params), jaxgt.MemoryChain()
    state, _ = world.reset(jax.random.key(0))
    own = ours.reset(jax.random.key(0))[0]._replace(context=state[0].context > 0)
    outcomes = [
        jax.lax.scan(w.step, s, jnp.ones(6, int))[1] for w, s in ((world, state), (ours, own))
    ]
    chex.assert_trees_all_close(*outcomes, atol=1e-6)

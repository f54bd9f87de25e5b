"""The episodic environments."""

import gymnasium
import jax
import numpy as np
import pytest

import jaxgt


def test_cartpole_follows_gymnasium():
    real, world, ends = gymnasium.make("CartPole-v1"), jaxgt.CartPole(), 0
    real.reset(seed=0)
    step, state = jax.jit(world.step), world.reset(jax.random.key(0))[0]
    for action in np.random.default_rng(0).integers(2, size=500):
        _, outcome = step(state._replace(physics=np.float32(real.unwrapped.state)), action)
        observation, reward, terminated, _, _ = real.step(action)
        np.testing.assert_allclose(outcome.observation, observation, atol=1e-5)
        assert (outcome.reward, outcome.terminated) == (reward, terminated)
        if terminated:
            ends += 1
            real.reset()
    assert ends > 10
    assert [bool(step(state._replace(steps=n), 0)[1].truncated) for n in (498, 499)] == [0, 1]


@pytest.mark.parametrize(("turn", "prize"), [(0, 4), (2, -0.1)])
def test_a_walk_through_the_maze(turn, prize):
    world = jaxgt.TMaze(length=2)
    state = world.reset(jax.random.key(0))[0]._replace(north=np.True_)
    _, walk = jax.lax.scan(world.step, state, np.array([3, 1, 0, 1, 1, turn]))
    np.testing.assert_allclose(walk.reward, [-0.1, 0, -0.1, 0, -0.1, prize])
    assert walk.terminated.tolist() == [0, 0, 0, 0, 0, 1]
    assert walk.observation.tolist() == [[0, 0, 1, 0]] * 3 + [[0, 0, 0, 1]] * 3

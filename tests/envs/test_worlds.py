"""The episodic environments."""

import gymnasium
import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.envs.frames import car_on_hill, cart_and_pole


@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCar-v0"])
def test_a_world_follows_gymnasium(name):
    real, ends, rng = gymnasium.make(name), 0, np.random.default_rng(0)
    world, limit = getattr(jaxgt, name[:-3])(), real.spec.max_episode_steps
    observation, _ = real.reset(seed=0)
    step, state = jax.jit(world.step), jax.jit(world.reset)(jax.random.key(0))[0]
    for action in rng.integers(world.num_actions, size=1500):
        if name == "MountainCar-v0" and rng.random() < 0.9:  # swing, to reach both ends
            action = 2 * np.int64(observation[1] > 0)
        _, outcome = step(state._replace(physics=np.float32(real.unwrapped.state)), action)
        observation, reward, terminated, _, _ = real.step(action)
        np.testing.assert_allclose(outcome.observation, observation, atol=1e-5)
        assert (outcome.reward, outcome.terminated) == (reward, terminated)
        if terminated:
            ends += 1
            real.reset()
    assert ends > 5
    assert [
        bool(step(state._replace(steps=n), 0)[1].truncated) for n in (limit - 2, limit - 1)
    ] == [0, 1]


def test_frames_by_hand():
    upright, leaning, aside = map(jax.jit(cart_and_pole), *np.float32([[0, 0, 2], [0, 0.2, 0]]))
    assert (upright.shape, upright.dtype) == ((40, 90), np.uint8)
    assert np.flatnonzero(np.asarray(upright)[37] == 0).tolist() == list(range(39, 51))
    # Row 4 is 114.5 above the axle, so the pole is 114.5 tan 0.2 = 23.2 to the right there.
    for frame, centre in ((upright, 180), (leaning, 203.2), (aside, 310)):
        ink = 255.0 - np.asarray(frame)[5 if frame is not leaning else 4]
        assert np.average(4 * np.arange(90) + 2, weights=ink) == pytest.approx(centre, abs=1)
    car = np.asarray(jax.jit(car_on_hill)(np.float32(-np.pi / 6))) == 0  # at the bottom
    assert np.argwhere(car).mean(axis=0) == pytest.approx([86.2, 55.9], abs=0.6)


@pytest.mark.parametrize(("turn", "prize"), [(0, 4), (2, -0.1)])
def test_a_walk_through_the_maze(turn, prize):
    world = jaxgt.TMaze(length=2)
    state = world.reset(jax.random.key(0))[0]._replace(north=np.True_)
    _, walk = jax.lax.scan(world.step, state, np.array([3, 1, 0, 1, 1, turn]))
    np.testing.assert_allclose(walk.reward, [-0.1, 0, -0.1, 0, -0.1, prize])
    assert walk.terminated.tolist() == [0, 0, 0, 0, 0, 1]
    assert walk.observation.tolist() == [[0, 0, 1, 0]] * 3 + [[0, 0, 0, 1]] * 3

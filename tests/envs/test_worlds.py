"""The episodic environments."""

import functools

import gymnasium
import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.envs.frames import car_on_hill, cart_and_pole
from jaxgt.envs.pong import Pong
from jaxgt.envs.tmaze import TMazeState

pytestmark = pytest.mark.usefixtures("_quick_compiles")
KEY = np.uint32([0, 0])


@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCar-v0"])
def test_a_world_follows_gymnasium(name):
    real, rng, steps = gymnasium.make(name), np.random.default_rng(0), []
    world, limit = getattr(jaxgt, name[:-3])(), real.spec.max_episode_steps
    observation, _ = real.reset(seed=0)
    for action in rng.integers(world.num_actions, size=1500):
        if name == "MountainCar-v0" and rng.random() < 0.9:  # swing, to reach both ends
            action = 2 * (observation[1] > 0)
        before = np.float32(real.unwrapped.state)
        observation, reward, terminated, _, _ = real.step(action)
        steps.append((before, action, observation, reward, terminated))
        if terminated:
            real.reset()
    physics, actions, *expected = map(np.array, zip(*steps, strict=True))
    states = jax.eval_shape(world.reset, KEY)[0]._make([physics, np.arange(1500)])
    *found, truncated = jax.device_get(jax.jit(jax.vmap(world.step))(states, actions)[1])
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert expected[2].sum() > 5
    assert truncated.argmax() == limit - 1


def test_episodes_start_as_in_gymnasium_and_a_hidden_pole_shows_no_velocity():
    worlds = jaxgt.CartPole(hidden=True), jaxgt.MountainCar()
    (state, seen), (_, car) = jax.device_get(jax.jit(lambda k: [w.reset(k) for w in worlds])(KEY))
    assert seen.tolist() == state.physics[[0, 2]].tolist()
    assert np.abs(state.physics).max() < 0.05
    assert car.tolist() == [pytest.approx(-0.5, abs=0.1), 0]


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


@functools.partial(jax.jit, static_argnums=0)
def walked(world, state, actions):
    return jax.lax.scan(world.step, state, actions)


@pytest.mark.parametrize(("turn", "prize"), [(0, 4), (2, -0.1)])
def test_a_walk_through_the_maze(turn, prize):
    world = jaxgt.TMaze(length=2)
    state = TMazeState(np.int32(0), np.True_, np.int32(0))
    _, walk = jax.device_get(walked(world, state, np.array([3, 1, 0, 1, 1, turn])))
    np.testing.assert_allclose(walk.reward, [-0.1, 0, -0.1, 0, -0.1, prize])
    assert walk.terminated.tolist() == [0, 0, 0, 0, 0, 1]
    assert walk.observation.tolist() == [[0, 0, 1, 0]] * 3 + [[0, 0, 0, 1]] * 3


def test_the_maze_starts_with_its_cue():
    state, observation = jax.device_get(jax.jit(jaxgt.TMaze().reset)(KEY))
    assert observation.tolist() == [state.north, not state.north, 1, 0]


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_pong_is_the_emulators():
    pytest.importorskip("ale_py")
    world, actions = Pong(max_steps=120), np.arange(120, dtype=np.int32) % 6

    def play(key):
        return walked(world, world.reset(key)[0], actions)[1], jax.random.bits(key, (), np.uint32)

    ours, seed = jax.device_get(jax.jit(play)(KEY))
    real = gymnasium.make("Pong-v0", obs_type="grayscale")
    real.reset(seed=int(seed))
    screens, rewards, *_ = zip(*map(real.step, actions), strict=True)
    assert ours.reward.tolist() == list(rewards)
    assert min(rewards) == -1
    assert np.flatnonzero(ours.truncated).tolist() == [119]
    # The ball is the brightest thing in the field, and must never be lost.
    brightest = np.array(screens)[:, 34:194].max(axis=(1, 2))
    assert ours.observation.max(axis=(1, 2)).tolist() == brightest.tolist()

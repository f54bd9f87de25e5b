"""The tasks that need a memory, against POPGym, gymnax and hand-worked numbers."""

import functools

import jax
import numpy as np
import pytest

import jaxgt

pytestmark = pytest.mark.usefixtures("_quick_compiles")


@functools.partial(jax.jit, static_argnums=0)
def play(world, key, actions):
    state, first = world.reset(key)
    return state, first, jax.lax.scan(world.step, state, actions)[1]


@pytest.mark.parametrize(
    ("world", "name"),
    [
        (jaxgt.RepeatPrevious(), "RepeatPreviousEasy"),
        (jaxgt.RepeatPrevious(2, 32), "RepeatPreviousMedium"),
        (jaxgt.RepeatFirst(), "RepeatFirstEasy"),
    ],
)
def test_a_card_game_is_popgyms_given_the_same_deal(world, name):
    theirs = getattr(pytest.importorskip("popgym.envs"), name)()
    actions = np.random.default_rng(0).integers(4, size=theirs.max_episode_length)
    _, first, ours = jax.device_get(play(world, jax.random.key(0), actions))
    suits = np.vstack([first, ours.observation]).argmax(axis=1)
    assert np.bincount(suits).tolist() == [13 * world.decks] * 4

    cards = [np.flatnonzero(theirs.deck.suits_idx == suit).tolist() for suit in range(4)]
    order = np.array([cards[suit].pop() for suit in suits])[::-1]

    class Stacked:
        def shuffle(self, deck):
            deck[:] = order

    theirs.np_random = Stacked()
    assert theirs.reset()[0] == suits[0]
    steps = [theirs.step(action)[:4] for action in actions]
    np.testing.assert_allclose(np.transpose([suits[1:], *ours[1:]]), steps, rtol=1e-6)


def test_position_only_cartpole_is_popgyms():
    theirs = pytest.importorskip("popgym.envs").PositionOnlyCartPoleEasy()
    world, actions = jaxgt.CartPole(True, 200, reward=1 / 200), np.arange(200) % 3 % 2
    state, _, ours = jax.device_get(play(world, jax.random.key(0), actions))
    theirs.reset(seed=0)
    theirs.state = np.float64(state.physics)
    for t in range(ours.terminated.argmax() + 1):
        wanted = np.hstack(theirs.step(actions[t])[:4])
        np.testing.assert_allclose(np.hstack([each[t] for each in ours]), wanted, atol=1e-5)
    assert wanted[3]


def test_the_memory_chain_is_gymnaxs():
    theirs, params = pytest.importorskip("gymnax").make("MemoryChain-bsuite", num_bits=3)
    world, rewards, key = jaxgt.MemoryChain(params.memory_length, 3), set(), jax.random.key(0)
    for seed in range(8):
        state, first, ours = jax.device_get(play(world, jax.random.key(seed), np.ones(6, int)))
        own = theirs.reset(key, params)[1].replace(
            context=np.int32(state.context), query=state.query
        )
        np.testing.assert_allclose(first, theirs.get_obs(own, params))
        for t in range(6):
            _, own, *outcome, info = theirs.step(key, own, 1, params)
            wanted = np.hstack([info["final_observation"], *outcome])
            np.testing.assert_allclose(np.hstack([each[t] for each in ours]), wanted, atol=1e-6)
        rewards.add(float(ours.reward.sum()))
    assert rewards == {-1, 1}


def test_rocksample_pays_for_a_good_rock_once_and_checks_fade_with_distance():
    world, north, east, west, sample, check = jaxgt.RockSample(), 0, 1, 3, 4, 5
    row, column = world.places[:, 0]
    to_rock = [north] * 10 + [west] * 10 + [2] * row + [east] * column
    far = [west] * 10 + [north] * 10
    actions = np.array(
        [*far, *[check] * 500, *to_rock, check, sample, sample, *[east] * (10 - column)]
    )
    keys = jax.random.split(jax.random.key(0), 16)
    state, _, ours = jax.device_get(jax.vmap(play, (None, 0, None))(world, keys, actions))
    worth, at = np.where(state.good[:, 0], 1, -1), 520 + len(to_rock)
    assert set(worth) == {-1, 1}
    right = ours.observation[:, 20:520, 22] == worth[:, None]
    assert right.mean() == pytest.approx((1 + 2 ** (-np.hypot(row, column) / 20)) / 2, abs=0.015)
    assert ours.observation[:, at, 22].tolist() == worth.tolist()
    paid = np.zeros_like(ours.reward)
    paid[:, at + 1], paid[:, at + 2], paid[:, -1] = 10 * worth, -10, 10
    np.testing.assert_array_equal(ours.reward, paid)
    assert np.flatnonzero(ours.terminated.any(axis=0)).tolist() == [len(actions) - 1]

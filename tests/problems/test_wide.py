"""Frog's Eye and the sounds, against their rules."""

import jax
import numpy as np
import pytest

import jaxgt
from tests.helpers import stream

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def test_the_frog_sees_its_insect_through_noise():
    problem = jaxgt.FrogsEye(300)
    params = problem.params()

    def step(state, _):
        state, sample = problem.step(params, state)
        return state, (*sample, state.insect)

    first = problem.init(params, jax.random.key(0))
    seen, rewards, insect = map(np.array, jax.lax.scan(step, first, length=4000)[1])
    np.testing.assert_array_equal(rewards, np.linalg.norm(insect, axis=1) < 1)
    near = np.linalg.norm(insect[:, None] - np.array(first.sensors).T, axis=2) < 1.1
    assert (seen[near].mean(), seen[~near].mean()) == pytest.approx((0.75, 0.25), abs=0.015)
    jumps = (rewards[:-1] > 0) | (np.abs(insect[:-1]).max(axis=1) > 8)
    assert jumps.sum() > 10
    assert all((place == np.array(first.starts)).all(axis=1).any() for place in insect[1:][jumps])
    assert np.linalg.norm(first.starts, axis=1).min() > 1
    assert (insect[1:] / 0.99 - insect[:-1])[~jumps].std() == pytest.approx(0.05, rel=0.03)


def test_each_sound_pays_its_reward_and_bits_move_by_their_chance():
    clean, rewards = stream(jaxgt.Sounds(), 6000, sound_noise=0, silence_noise=0)
    sounding = (clean != clean[100]).any(axis=1)
    starts = np.flatnonzero(np.diff(sounding, prepend=False) & sounding)
    assert sounding[: starts[-1]].sum() == 12 * (len(starts) - 1)
    assert 150 <= min(np.diff(starts) - 12) <= max(np.diff(starts) - 12) <= 300
    pays = {(clean[t].tobytes(), rewards[t + 51 : t + 92].sum()) for t in starts[:-1]}
    assert sorted(pay for _, pay in pays) == [-1, 0, 1]
    noisy, _ = stream(jaxgt.Sounds(), 6000)
    assert (noisy.sum(axis=1) == 8).all()
    moved = 1 - (noisy * clean).sum(axis=1) / 8
    assert (moved[sounding].mean(), moved[~sounding].mean()) == pytest.approx((0.1, 0.3), abs=0.02)
    assert (noisy[~sounding].sum(axis=0) > 5).all()

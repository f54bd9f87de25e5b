"""PPO's parts against plain versions. tests/sweeps/test_ppo_studies.py has it learn."""

import chex
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt import hosts
from jaxgt.hosts import ppo
from jaxgt.hosts.network import Dense, Recurrence

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def test_advantages_stop_at_an_episodes_end():
    steps = ppo.Step(*[None] * 8)._replace(
        value=jnp.array([[1.0], [2], [4]]),
        reward=jnp.array([[1.0], [5], [0]]),
        ended=jnp.array([[False], [True], [False]]),
    )
    host = hosts.Ppo(jaxgt.TMaze()).params(discount=0.5, lambda_=0.5).host
    assert ppo._advantages(host, steps, jnp.array([6.0])).ravel().tolist() == [1.75, 3, -1]


def test_the_gru_is_equinoxs_and_forgets_at_a_reset():
    key = jax.random.key(0)
    cell, blank = eqx.nn.GRUCell(2, 3, use_bias=False, key=key), Dense(1, 9, 1, key)
    layers = (eqx.tree_at(lambda d: d.weight, blank, w.T) for w in (cell.weight_ih, cell.weight_hh))
    inputs, resets = jax.random.normal(key, (4, 1, 2)), np.arange(4)[:, None] == 2
    hidden, outputs = jnp.ones(3), Recurrence(*layers)(jnp.ones((1, 3)), inputs, resets)[1]
    for t in range(4):
        hidden = cell(inputs[t, 0], hidden * (t != 2))
        np.testing.assert_allclose(outputs[t, 0], hidden, atol=1e-6)


def test_a_stack_has_the_latest_frames_of_this_episode():
    stack = hosts.FrameStack(1, 2, frames=2)
    carry = stack.initial_carry(None)
    for seen, action, reset, wanted in [
        (5, 1, True, [5, 0, 0, 5, 0, 0]),
        (6, 0, False, [6, 1, 0, 5, 0, 0]),
        (7, 1, False, [7, 0, 1, 6, 1, 0]),
        (8, 1, True, [8, 0, 0, 8, 0, 0]),
    ]:
        carry, features = stack.step(
            None, carry, jnp.ones(1) * seen, action, reset=jnp.bool_(reset)
        )
        assert features.tolist() == wanted


def test_it_starts_from_a_bank_that_it_is_given():
    memory = jaxgt.Memory(4, 4, slots=1, candidates=1)
    job, key = hosts.Ppo(jaxgt.TMaze(), memory, width=2), jax.random.key(0)
    like = jax.eval_shape(memory.init, memory.params(), key)
    bank = jax.tree.map(lambda x: np.ones(x.shape, x.dtype), like)
    chex.assert_trees_all_equal(jax.jit(lambda p: job.init(p, key).bank)(job.params(bank)), bank)


def test_refusals_name_the_cause():
    world = jaxgt.TMaze()
    for cause, call in {
        "num_inputs=4 and num_actions=4": lambda: hosts.Ppo(world, jaxgt.Memory(4)),
        "no num_inputs": lambda: hosts.Ppo("CartPole-v1"),
        "has no bank": lambda: hosts.Ppo(world).params(bank=1),
        "memory is 'gru'": lambda: hosts.Ppo(world, "gru"),
        "multiple of minibatches": lambda: hosts.Ppo(world, num_envs=6),
        "unknown parameter 'fade'": lambda: hosts.Ppo(world).params(fade=2),
        "fade is 0": lambda: hosts.Ppo(world, jaxgt.Memory(4, 4)).params(fade=0),
    }.items():
        with pytest.raises(jaxgt.JaxgtError, match=cause):
            call()

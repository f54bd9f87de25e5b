"""The parts of the control agents against hand-worked numbers, and that every row can run."""

import dataclasses

import gymnasium
import jax
import numpy as np
import optax
import pytest

from jaxgt.automl.control.actor_critic import standardised_returns
from jaxgt.automl.control.agent import OPTIMISERS, LearnerState, Params, Progress, Rules
from jaxgt.automl.control.buffer import Buffer, Preprocessor, Transitions
from jaxgt.automl.control.dqn import sample
from jaxgt.automl.control.network import Network, NetworkOutput
from jaxgt.envs.pong import Pong
from sweeps.control.table1 import AGENTS, ROWS, WORLDS

pytestmark = pytest.mark.usefixtures("_quick_compiles")
KEY = jax.random.key(0)


def test_returns_are_standardised_within_the_episode():
    returns = np.array([1 + 0.99 * 2 + 0.99**2 * 4, 2 + 0.99 * 4, 4])
    found = jax.jit(standardised_returns)(np.float32([1, 2, 4, 9]), 3)
    np.testing.assert_allclose(found, [*(returns - returns.mean()) / returns.std(ddof=1), 0], 1e-5)


def test_both_rules_of_solved():
    def step(progress, earned):
        return progress.after(Rules(), earned, 1), None

    returns = np.float32([200] * 9 + [199] + [200] * 90)
    progress, _ = jax.lax.scan(step, Progress.start(Rules()), returns)
    # 190 × 0.95ⁿ first falls below 5 at n = 71.
    assert (progress.solved_by_streak, progress.solved_by_mean) == (20, 71)


def test_a_first_step_of_each_optimiser():
    apply_gradients = jax.jit(
        lambda params: LearnerState(
            np.float32(1), tuple(o.init(np.float32(1)) for o in OPTIMISERS.values())
        ).apply_gradients(params, np.float32(3))
    )
    found = [apply_gradients(Params(0.01, optimiser, 1)).weights for optimiser in range(3)]
    np.testing.assert_allclose(found, [0.99, 0.97, 0.9], 1e-4)


def test_a_replay_holds_each_frame_once_and_never_mixes_episodes_or_laps():
    # Frames 1 2 3 4, then 5 6 7 8, in a ring of 6. Each frame is so many units of ink.
    ink, ages = np.uint8([7, 8, 3, 4, 5, 6]), np.int32([2, 3, 2, 3, 0, 1])
    actions = np.int32([1, -1, 1, -1, 0, 0])
    replay = Buffer((255 - ink**2)[:, None], ages, actions, 0.0 * ages, ages > 9, np.int32(8))
    rows, usable = jax.jit(sample, static_argnums=1)(replay, 2, np.linspace(0.01, 0.99, 9))
    assert (sorted(rows.tolist()), usable) == ([0] * 3 + [4] * 3 + [5] * 3, 3)
    differences = jax.jit(Preprocessor("difference").transitions)(
        replay, np.int32([4, 5, 6])
    ).inputs
    np.testing.assert_allclose(255 * differences[:, 0], [0, 36 - 25, 49 - 36], atol=1e-4)
    remembered = jax.jit(Preprocessor("memory").transitions)(
        replay._replace(observations=ink[:, None]), rows[:1]
    )
    assert remembered.inputs.tolist() == [[7, 6, 5, 5]]


class Table(Network):
    def apply(self, weights, inputs, pooled=False):
        logits, values = (jax.numpy.tile(own, (len(inputs), 1)) for own in weights)
        return NetworkOutput(logits, values, values[..., None])


def test_the_actor_critics_gradient_by_hand():
    """The policy is (1/4, 3/4), so the baseline is 0.5 whichever action is taken."""
    player = dataclasses.replace(ROWS[1].player, network=Table())
    weights = np.log(np.float32([1, 3])), np.float32([2, 0])
    buffer = player.empty_buffer(3)._replace(added=np.int32(2), actions=np.int32([0, -1, -1]))
    given = jax.device_put((weights, buffer, np.float32([2.5, 9, 9]), np.arange(3)))
    logits, values = jax.jit(jax.grad(player.loss))(*given)
    np.testing.assert_allclose([logits, values], [[-2 * 0.75, 2 * 0.75], [-0.5, 0]], 1e-5)


@pytest.mark.parametrize("encoder", [None, "convolutions"])
def test_a_decoder_halves_its_error_on_a_fixed_batch(encoder):
    network, adam = Network(encoder, head="action_capsules", decoder="next"), optax.adam(0.01)
    shape = (32, 32) if encoder else (4,)
    codes, wanted = np.eye(4, dtype=np.float32), np.random.default_rng(0).normal(size=(4, 4))
    wanted = np.kron(wanted.reshape(4, 2, 2), np.ones((16, 16))) if encoder else wanted

    def error(weights):
        return network.auxiliary_losses(
            weights, codes[:, None], Transitions(0, np.zeros(4, int), 0, 0, np.float32(wanted))
        ).sum()

    def update(carry, _):
        before, gradients = jax.value_and_grad(error)(carry[0])
        changes, moments = adam.update(gradients, carry[1])
        return (optax.apply_updates(carry[0], changes), moments), before

    def errors():
        weights = {
            k: v for k, v in network.init(KEY, shape, 2).items() if k in ("widen", "decoder")
        }
        return jax.lax.scan(update, (weights, adam.init(weights)), length=200)[1]

    found = jax.jit(errors)()
    assert found[-1] < found[0] / 2


def test_the_dqn_loss_by_hand():
    dqn = dataclasses.replace(ROWS[26].player, network=Network(hidden=False))
    weights = jax.tree.map(np.ones_like, dqn.network.init(KEY, (1,), 2))  # Q(x) = x + 1
    present, following = np.float32([[[1], [0]], [[0.5], [7]]])
    batch = Transitions(present, np.int32([0, 1]), np.float32([1, 4]), np.bool_([0, 1]), following)
    expected = ((1 + 0.999 * 1.5 - 2) ** 2 / 2 + (4 - 1 - 0.5)) / 2
    assert jax.jit(dqn.loss)(weights, weights, batch) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_reads_its_inputs(agent):
    player = AGENTS[agent](WORLDS["CartPole"][0])

    def losses(key):
        weights = player.init(Params(0.1, 0, 1), key).learner.weights
        batch = player.preprocessor.transitions(player.empty_buffer(3), np.arange(3))
        logits, values, codes = player.network.apply(weights, batch.inputs)
        return logits + values, player.network.auxiliary_losses(weights, codes, batch)

    assert [part.shape for part in jax.eval_shape(losses, KEY)] == [(3, 2), (3,)]


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_pong_is_the_emulators():
    pytest.importorskip("ale_py")
    world, actions = Pong(max_steps=120), np.arange(120, dtype=np.int32) % 6
    _, ours = jax.jit(lambda key: jax.lax.scan(world.step, world.reset(key)[0], actions))(KEY)
    real = gymnasium.make("Pong-v0")
    real.reset(seed=int(jax.random.bits(KEY, (), np.uint32)))
    rewards = [real.step(action)[1] for action in actions]
    assert ours.reward.tolist() == rewards
    assert min(rewards) == -1
    assert np.flatnonzero(ours.truncated).tolist() == [119]

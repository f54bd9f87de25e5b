"""The parts of the control agents against hand-worked numbers, and that every row can run."""

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.automl.control.actor_critic import ActorCritic, standardised_returns
from jaxgt.automl.control.agent import OPTIMISERS, LearnerState, Params, Progress, Rules
from jaxgt.automl.control.buffer import Buffer, Preprocessor, Transitions
from jaxgt.automl.control.dqn import Dqn, PeriodicDqn, sample
from jaxgt.automl.control.network import Network, NetworkOutput
from jaxgt.envs.cartpole import CartPoleState, CloseUpCartPole
from sweeps.control.table1 import AGENTS
from tests.automl.helpers import random_weights

pytestmark = pytest.mark.usefixtures("_quick_compiles")
ENV = jaxgt.CartPole(max_steps=3)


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
    def step(params, weight):
        learner = LearnerState(weight, tuple(each.init(weight) for each in OPTIMISERS.values()))
        return learner.apply_gradients(params, 3 * weight).weights

    found = [jax.jit(step)(Params(0.01, optimiser, 1), np.float32(1)) for optimiser in range(3)]
    np.testing.assert_allclose(found, [0.99, 0.97, 0.9], 1e-4)


def test_a_replay_holds_each_frame_once_and_never_mixes_episodes_or_laps():
    # Frames 1 2 3 4, then 5 6 7 8, in a ring of 6. Each frame is so many units of ink.
    ink, ages = np.uint8([7, 8, 3, 4, 5, 6]), np.int32([2, 3, 2, 3, 0, 1])
    actions = np.int32([1, -1, 1, -1, 0, 0])
    replay = Buffer((255 - ink**2)[:, None], ages, actions, 0.0 * ages, ages > 9, np.int32(8))

    @jax.jit
    def read(replay, states):
        rows = sample(replay, 2, np.linspace(0.01, 0.99, 9))
        differences = Preprocessor("difference").transitions(replay, np.int32([4, 5]))
        return rows, differences, Preprocessor("memory").inputs(states, rows[0])

    states = replay._replace(observations=ink[:, None])
    rows, differences, remembered = jax.device_get(read(replay, states))
    assert sorted(rows.tolist()) == [0] * 3 + [4] * 3 + [5] * 3
    np.testing.assert_allclose(255 * differences.inputs[:, 0], [0, 36 - 25], atol=1e-4)
    np.testing.assert_allclose(255 * differences.next_inputs[:, 0], [36 - 25, 49 - 36], atol=1e-4)
    assert remembered.tolist() == [7, 6, 5, 5]


class Table(Network):
    """Its weights are its logits and its values, whatever the input."""

    def init(self, key, shape, num_actions):
        return np.log(np.float32([1, 3])), np.float32([2, 0])

    def apply(self, weights, inputs, pooled=False):
        logits, values = (jax.numpy.tile(own, (len(inputs), 1)) for own in weights)
        return NetworkOutput(logits, values, values[..., None])


def test_the_actor_critic_by_hand():
    """The policy is (1/4, 3/4), so the baseline is 0.5 whichever action is taken."""
    agent = ActorCritic(ENV, network=Table())

    @jax.jit
    def run(weights, actions, returns):
        buffer = agent.empty_buffer(3)._replace(added=np.int32(2), actions=actions)
        actions = [agent.act(weights, np.zeros(4), uniform) for uniform in (0.24, 0.26)]
        return actions, jax.grad(agent.loss)(weights, buffer, returns, np.arange(3))

    actions, gradients = run(Table().init(0, 0, 2), np.int32([0, -1, -1]), np.float32([2.5, 9, 9]))
    assert list(map(int, actions)) == [0, 1]
    np.testing.assert_allclose(gradients, [[-2 * 0.75, 2 * 0.75], [-0.5, 0]], 1e-5)


def test_the_dqn_loss_by_hand():
    dqn = Dqn(ENV, network=Network(hidden=False))
    weights = jax.tree.map(np.ones_like, random_weights(dqn.network.init, (1,), 2))  # Q = x + 1
    target = jax.tree.map(lambda ones: 1.25 * ones, weights)
    inputs, next_inputs = np.float32([[[1], [0]], [[0.5], [7]]])
    batch = Transitions(inputs, np.int32([0, 1]), np.float32([1, 4]), np.bool_([0, 1]), next_inputs)
    expected = ((1 + 0.999 * 1.25 * 1.5 - 2) ** 2 / 2 + (4 - 1 - 0.5)) / 2
    assert jax.jit(dqn.loss)(weights, target, batch) == pytest.approx(expected, 1e-5)


class CountingDqn(Dqn):
    """Its weights count its updates."""

    def learn(self, learner, params, target, batch):
        return learner._replace(weights=jax.tree.map(lambda each: each + 1, learner.weights))


def test_a_dqn_updates_at_each_step_and_copies_its_target_every_ten_episodes():
    dqn, params = CountingDqn(ENV, network=Table(), capacity=8, batch=2), Params(0.1, 0, 12)
    state, train = jax.jit(dqn.init)(params, np.uint32([0, 0])), jax.jit(dqn.train_episode)
    for episode in range(12):
        state = jax.device_get(train(state, params))
        # The first two steps come before there is a batch.
        assert state.learner.weights[1][1] == 3 * episode + 1
        assert state.extra.target[1][1] == (0 if episode < 10 else 28)
    replay = state.extra.replay
    assert (state.progress.world_steps, state.progress.last_return) == (36, 3)
    assert (replay.ages.tolist(), (replay.actions < 0).tolist()) == (
        [0, 1, 2, 3] * 2,
        [0, 0, 0, 1] * 2,
    )
    assert not replay.terminal.any()  # they were cut off, so they have a future


def test_a_periodic_dqn_updates_once_in_its_period_after_it_has_a_batch():
    due = PeriodicDqn(ENV, batch=5, period=4).is_due(np.arange(17))
    assert np.flatnonzero(due).tolist() == [8, 12, 16]


def test_a_close_up_is_a_part_of_the_whole_frame():
    # The whole view stops following at 0.96, so this cart is 5.5 pixels right of its centre.
    state = CartPoleState(np.float32([1.136, 0, 0.1, 0]), np.int32(0))
    whole, close = jax.jit(lambda state: (ENV.frame(state), CloseUpCartPole().frame(state)))(state)
    np.testing.assert_allclose(np.int32(close), np.int32(whole)[3:32, 36:65], atol=1)


@pytest.mark.parametrize(
    ("encoder", "decoder", "scale"), [(None, "present", 0.1), ("convolutions", "next", 0.0005)]
)
def test_a_decoder_is_scored_on_its_target_and_gets_gradients(encoder, decoder, scale):
    network = Network(encoder, head="action_capsules", decoder=decoder, iterations=1)
    shape, rng = (29, 29) if encoder else (4,), np.random.default_rng(0)
    weights = random_weights(network.init, shape, 2)
    weights = {name: own for name, own in weights.items() if name in ("widen", "decoder")}
    inputs, next_inputs = np.float32(rng.normal(size=(2, 1, *shape)))
    batch, codes = Transitions(inputs, np.int32([1]), 0, 0, next_inputs), rng.normal(size=(1, 2, 4))

    @jax.jit
    def run(weights):
        loss = jax.value_and_grad(lambda own: network.auxiliary_losses(own, codes, batch)[0])
        return *loss(weights), network.decode(weights, codes[:, 1])

    loss, gradients, decoded = jax.device_get(run(weights))
    target = next_inputs if decoder == "next" else inputs
    assert loss == pytest.approx(scale * np.sum((decoded - target) ** 2), 1e-4)
    assert all(leaf.any() for leaf in jax.tree.leaves(gradients))


# The small agents have the same networks as the others.
@pytest.mark.parametrize("name", [name for name in AGENTS if not name.startswith("small")])
def test_every_agent_reads_its_inputs(name):
    agent = AGENTS[name](ENV)

    def losses():
        batch = agent.preprocessor.transitions(agent.empty_buffer(3), np.arange(3))
        weights = agent.network.init(jax.random.key(0), batch.inputs.shape[1:], 2)
        logits, values, codes = agent.network.apply(weights, batch.inputs)
        return logits + values, agent.network.auxiliary_losses(weights, codes, batch)

    assert [part.shape for part in jax.eval_shape(losses)] == [(3, 2), (3,)]

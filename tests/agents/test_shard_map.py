"""A user's own `jax.shard_map`, with its checks on, and no cast by the user."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxgt

pytestmark = pytest.mark.usefixtures("_quick_compiles")
LANES, STEPS = 2, 30
AGENTS = {
    "v1": jaxgt.Agent.v1(2, 4, 2, period=5),
    "v2": jaxgt.Agent.v2(2, slots=8),
    "wide": jaxgt.Agent.v2(2, slots=8, max_active=2),
    "swifttd": jaxgt.SwiftTdAgent(2),
    "esn": jaxgt.EsnAgent(2, 4, 5),
    "thesis": jaxgt.Agent.thesis(2, 4, 2),
    "paced": jaxgt.Agent.paced(2, 4),
    "fixed": jaxgt.Agent.thesis(2, 4, fixed=True),
    "linear": jaxgt.LinearAgent(2, period=5),
    "designed": jaxgt.DesignedAgent(2, features_per_input=4),
    "bptt": jaxgt.BpttAgent(2, "rnn", 2, 2, 2),
    "rtrl": jaxgt.RtrlAgent(2, "rnn", 2),
    "rtu": jaxgt.RtuAgent(2, 2),
    "ccn": jaxgt.CcnAgent(2, 2, 2),
}


def sharded(function, *specs):
    mesh = Mesh(jax.devices()[:LANES], ("lanes",))
    in_specs = tuple(PartitionSpec(*["lanes"] * split) for split in specs)
    return jax.shard_map(function, mesh=mesh, in_specs=in_specs, out_specs=PartitionSpec("lanes"))


def keys():
    return jax.random.split(jax.random.key(0), LANES)


def predictions(agent, params, key, observations):
    def step(state, observation):
        state, info = agent.step(params, state, observation, observation[0])
        return state, info.prediction

    return jax.lax.scan(step, agent.init(params, key), observations)[1]


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_takes_sharded_keys(name):
    agent = AGENTS[name]
    seen = jnp.ones((STEPS, 2), jnp.int32)
    lane = lambda keys: predictions(agent, agent.params(), keys[0], seen)  # noqa: E731
    assert jax.eval_shape(sharded(lane, True), keys()).shape == (LANES * STEPS,)


@pytest.mark.parametrize("name", ["v1", "thesis", "bptt", "ccn"])
def test_an_agent_takes_a_sharded_batch_of_streams(name):
    agent = AGENTS[name]
    run = jax.vmap(lambda stream: predictions(agent, agent.params(), jax.random.key(0), stream))
    assert jax.eval_shape(sharded(run, True), jnp.ones((4, STEPS, 2))).shape == (4, STEPS)


def test_a_sharded_batch_of_states_has_gradients():
    agent = AGENTS["thesis"]  # test_parts.py does the same for `Agent.v1`
    params = agent.params()
    states = jax.eval_shape(jax.vmap(lambda key: agent.init(params, key)), keys())
    slope = jax.grad(lambda x, state: agent.step(params, state, x, x[0])[1].prediction)
    run = sharded(jax.vmap(slope), True, True)
    assert jax.eval_shape(run, jnp.ones((LANES, 2)), states).shape == (LANES, 2)


@pytest.mark.parametrize("split", ["params", "observations"])
def test_whatever_is_sharded_the_numbers_stay(split):
    agent = AGENTS["linear"]
    lanes = {
        "params": jax.vmap(lambda size: agent.params(step_size=size))(jnp.array([0.01, 0.1])),
        "key": keys(),
        "observations": np.random.default_rng(0).random((LANES, STEPS, 2), np.float32),
    }
    given = [
        value if name == split else jax.tree.map(lambda leaf: leaf[0], value)
        for name, value in lanes.items()
    ]
    axes = tuple(0 if name == split else None for name in lanes)
    run = jax.vmap(lambda *arguments: predictions(agent, *arguments), axes)
    actual = jax.jit(sharded(run, *(name == split for name in lanes)))(*given)
    np.testing.assert_allclose(actual, jax.jit(run)(*given), atol=1e-6)
    assert not np.array_equal(*np.asarray(actual))


def test_a_builder_takes_sharded_observations():
    builder = jaxgt.StateBuilder(2, 4)

    def lane(observations):
        def step(state, observation):
            state, features = builder.step(params, state, observation)
            return builder.search(params, state, jnp.ones(builder.num_features))[0], features

        params = builder.params()
        return jax.lax.scan(step, builder.init(params, jax.random.key(0)), observations)[1]

    features = jax.eval_shape(sharded(lane, True), jnp.ones((STEPS, 2)))
    assert features.shape == (STEPS, builder.num_features)


@pytest.mark.parametrize("problem", [jaxgt.TraceConditioning(), jaxgt.TracePatterning()])
def test_a_problem_takes_sharded_keys(problem):
    def lane(key):
        params = problem.params()
        step = lambda state, _: problem.step(params, state)  # noqa: E731
        return jax.lax.scan(step, problem.init(params, key), length=STEPS)[1][1]

    assert jax.eval_shape(sharded(jax.vmap(lane), True), keys()).shape == (LANES, STEPS)


@pytest.mark.parametrize("world", [jaxgt.CartPole(), jaxgt.MountainCar(), jaxgt.TMaze()])
def test_an_environment_takes_sharded_actions(world):
    def lane(actions):
        return jax.lax.scan(world.step, world.reset(jax.random.key(0))[0], actions)[1].reward

    assert jax.eval_shape(sharded(lane, True), jnp.ones(STEPS, jnp.int32)).shape == (STEPS,)

"""Each rival's online gradient, against autodiff through the whole history."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import jaxgt
from jaxgt.baselines.cells import make_cell

pytestmark = pytest.mark.usefixtures("_quick_compiles")
INPUTS, STEPS = 3, 12
STREAM = np.random.default_rng(0).normal(size=(STEPS, INPUTS + 1)).astype(np.float32)


def run(agent, params, state, stream=STREAM):
    def step(state, row):
        return agent.step(params, state, row[:-1], row[-1])

    return jax.lax.scan(step, state, stream)


def started(agent, **values):
    """With weights of order 1, so that every path carries gradient."""
    params = agent.params(**values)
    state = agent.init(params, jax.random.key(0))
    flat, unravel = ravel_pytree(state._weights)
    noise = np.random.default_rng(1).normal(0, 0.5, flat.shape).astype(np.float32)
    return params, dataclasses.replace(state, _weights=unravel(flat + noise))


def assert_close(found, expected):
    found, expected = ravel_pytree(found)[0], ravel_pytree(expected)[0]
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(found, expected, atol=3e-5, rtol=1e-3)


@pytest.mark.parametrize(
    "agent",
    [
        *(jaxgt.RtrlAgent(INPUTS, cell, 3) for cell in ("rnn", "gru", "lstm")),
        *(jaxgt.RtuAgent(INPUTS, 6, nonlinear) for nonlinear in (False, True)),
        jaxgt.CcnAgent(INPUTS, 1, 3),
    ],
    ids=str,
)
def test_the_eligibility_is_the_fading_sum_of_exact_gradients(agent):
    params, state = started(agent, step_size=0, discount=0.8, lambda_=0.5)

    def faded_predictions(weights):
        last, info = run(agent, params, dataclasses.replace(state, _weights=weights))
        return jnp.sum(0.4 ** np.arange(STEPS)[::-1] * info.prediction), last._eligibility

    expected, found = jax.jit(jax.grad(faded_predictions, has_aux=True))(state._weights)
    assert_close(found.network, expected.network)
    assert_close(found.readout, expected.readout)


def test_a_later_stage_of_a_ccn_has_its_exact_gradient_and_earlier_ones_stay():
    agent = jaxgt.CcnAgent(INPUTS, 2, 2)
    params, state = started(agent, step_size=0.2, lambda_=0, stage_steps=STEPS)
    scan = jax.jit(run, static_argnums=0)
    first, info = scan(agent, params, state)
    assert not info.features[:, 2:4].any()
    second, info = scan(agent, params, first)
    assert info.features[:, 2:4].all()
    np.testing.assert_array_equal(second._lasting.frozen[0], first._weights.network)

    def last_prediction(weights):
        memory, lasting = jax.tree.map(jnp.zeros_like, second._memory), second._lasting

        def step(memory, row):
            memory, _, outputs = agent._advance(weights, memory, lasting, row[:-1])
            return memory, outputs

        memory, outputs = jax.lax.scan(step, memory, STREAM)
        readout = jnp.arange(1.0, 5.0)
        return outputs[-1] @ readout, agent._gradient(memory, lasting, readout)

    expected, found = jax.jit(jax.grad(last_prediction, has_aux=True))(second._weights.network)
    assert_close(found, expected)


@pytest.mark.parametrize(("cell", "every"), [("rnn", 1), ("gru", 3), ("lstm", 4)])
def test_bptt_follows_the_truncated_gradient_towards_lambda_returns(cell, every):
    agent = jaxgt.BpttAgent(INPUTS, cell, 3, truncation=4, update_every=every)
    params, state = started(agent, step_size=0, discount=0.8, lambda_=0.5)
    scan = jax.jit(run, static_argnums=0)
    earlier, _ = scan(agent, params, state, STREAM[:-every])
    last, info = scan(agent, params, state)
    # Adam's first moment is m ← 0.9m + 0.1g.
    found = jax.tree.map(lambda m, old: 10 * (m - 0.9 * old), last._moments.mu, earlier._moments.mu)

    values, targets = np.asarray(info.prediction), [float(info.prediction[-1])]
    for t in range(STEPS - 1, STEPS - 1 - every, -1):
        targets.insert(0, STREAM[t, -1] + 0.8 * (0.5 * values[t] + 0.5 * targets[0]))

    def loss(weights):
        hidden, found = jnp.zeros(make_cell(cell, 3).sizes()[0]), []
        for t, row in enumerate(STREAM[:, :-1]):
            hidden = jax.lax.stop_gradient(hidden) if t == STEPS - 4 - every else hidden
            hidden, output = make_cell(cell, 3).step(weights.network, hidden, row)
            found.append(weights.readout @ jnp.concatenate([output, row, jnp.ones(1)]))
        return -0.5 * jnp.sum((jnp.array(targets[:-1]) - jnp.stack(found[-every - 1 : -1])) ** 2)

    assert_close(found, jax.jit(jax.grad(loss))(state._weights))

"""Each rival's online gradient, against the whole history's, and the update made from it."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.baselines.cells import make_cell

pytestmark = pytest.mark.usefixtures("_quick_compiles")
INPUTS, STEPS = 3, 12
STREAM = np.random.default_rng(0).normal(size=(STEPS, INPUTS + 1)).astype(np.float32)
NEVER, ALWAYS = np.zeros(STEPS, bool), np.ones(STEPS, bool)
RTU, CCN = jaxgt.RtuAgent(INPUTS, 6), jaxgt.CcnAgent(INPUTS, 2, 2)
BPTT = jaxgt.BpttAgent(INPUTS, "lstm", 3, truncation=4, update_every=3)


@functools.partial(jax.jit, static_argnums=0)
def _run(agent, params, state, stream, flags):
    def step(state, now):
        state, info = agent.step(params, state, now[0][:-1], now[0][-1], **now[1])
        return state, (state, info)

    return jax.lax.scan(step, state, (stream, flags))[1]


def run(agent, params, state, stream=STREAM, learn=ALWAYS, search=ALWAYS, reset=NEVER):
    """Every step's state and info. An agent compiles once, for all tests."""
    flags = {"learn": learn, "search": search, "reset": reset}
    return jax.device_get(_run(agent, params, state, stream, flags))


def at(step, tree):
    return jax.tree.map(lambda leaf: leaf[step], tree)


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def noise_like(tree, seed):
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda leaf: rng.standard_normal(leaf.shape, np.float32), tree)


def shifted(state, direction, distance):
    weights = jax.tree.map(lambda w, d: w + distance * d, state._weights, direction)
    return dataclasses.replace(state, _weights=weights)


def started(agent, **values):
    """With weights of order 1, so that every path carries gradient."""
    params = agent.params(discount=0.8, lambda_=0.5, **values)
    state = jax.device_get(agent.init(params, jax.random.key(0)))
    return params, shifted(state, noise_like(state._weights, 1), 0.5)


def assert_eligibility_is_exact(agent, params, state):
    """Compares it, weight by weight, with the slope of the faded sum of predictions."""

    def faded_predictions(state):
        return 0.4 ** np.arange(STEPS)[::-1] @ run(agent, params, state)[1].prediction

    leaves, shape = jax.tree.flatten(state._weights)
    ends = np.cumsum([leaf.size for leaf in leaves])
    slopes = []
    for unit in np.eye(ends[-1], dtype=np.float32):
        parts = zip(np.split(unit, ends[:-1]), leaves, strict=True)
        direction = shape.unflatten(part.reshape(leaf.shape) for part, leaf in parts)
        above, below = (faded_predictions(shifted(state, direction, h)) for h in (1e-3, -1e-3))
        slopes.append((above - below) / 2e-3)
    eligibility = at(-1, run(agent, params, state)[0]._eligibility)
    assert np.abs(flat(eligibility.network)).max() > 0.1
    np.testing.assert_allclose(flat(eligibility), slopes, atol=1e-3, rtol=2e-3)


@pytest.mark.parametrize(
    "agent",
    [
        *(jaxgt.RtrlAgent(INPUTS, cell, 3) for cell in ("gru", "lstm")),
        *(jaxgt.RtuAgent(INPUTS, 6, nonlinear) for nonlinear in (False, True)),
    ],
    ids=str,
)
def test_the_eligibility_is_the_fading_sum_of_exact_gradients(agent):
    assert_eligibility_is_exact(agent, *started(agent, step_size=0))


def test_each_stage_of_a_ccn_has_its_exact_gradient_and_earlier_ones_stay():
    params, state = started(CCN, step_size=0.01, stage_steps=STEPS)
    stack = state._persistent._replace(variance=np.full((2, 2), 0.005, np.float32))
    state = dataclasses.replace(state, _persistent=stack)  # which makes the outputs large
    frozen = params._replace(step_size=np.float32(0))
    assert_eligibility_is_exact(CCN, frozen, state)

    states, info = run(CCN, params, state)
    first = at(-1, states)
    assert not info.features[:, 2:4].any()
    assert not run(CCN, params, first, search=NEVER)[1].features[:, 2:4].any()
    states, info = run(CCN, params, first)
    second = at(-1, states)
    assert info.features[:, 2:4].all()
    np.testing.assert_array_equal(second._persistent.frozen[0], first._weights.network)

    carry, eligibility = jax.tree.map(np.zeros_like, (second._carry, second._eligibility))
    at_rest = dataclasses.replace(second, _carry=carry, _eligibility=eligibility)
    assert_eligibility_is_exact(CCN, frozen, at_rest)


def test_a_ccn_standardises_its_outputs_by_their_running_moments():
    params, state = started(CCN, variance_floor=0.25)
    mean, variance = np.full((2, 2), 0.3, np.float32), np.float32([[4, 0.01], [1, 1]])
    stack = state._persistent._replace(mean=mean, variance=variance)
    after, info = at(0, run(CCN, params, dataclasses.replace(state, _persistent=stack)))
    deviation = after._carry.output[0] - 0.3
    np.testing.assert_allclose(info.features[:2], deviation / [2, 0.5], rtol=1e-5)
    np.testing.assert_allclose(after._persistent.mean[0] - 0.3, 1e-5 * deviation, atol=1e-7)
    assert after._persistent.variance[0, 0] == pytest.approx(4 - 4e-5, abs=1e-5)


def test_a_linear_rtu_is_a_complex_recurrence():
    params, state = started(RTU, step_size=0)
    poles, first, second = state._weights.network
    pole = np.exp(-np.exp(poles[0]) + 1j * np.exp(poles[1]))
    hidden = 0
    for row, features in zip(STREAM, run(RTU, params, state)[1].features, strict=True):
        drive = np.r_[row[:-1], 1] @ (first + 1j * second)
        hidden = pole * hidden + np.sqrt(1 - abs(pole) ** 2) * drive
        expected = np.maximum(np.r_[hidden.real, hidden.imag], 0)
        np.testing.assert_allclose(features, np.r_[expected, row[:-1], 1], atol=1e-4)


def test_the_weights_follow_adam_along_the_td_error_times_the_eligibility():
    params, state = started(RTU, step_size=0.01)
    states, info = run(RTU, params, state)
    mean = square = 0
    for t, cumulant in enumerate(STREAM[:, -1]):
        readout = state._weights.readout
        td_error = cumulant + 0.8 * readout @ info.features[t] - readout @ state._features
        assert info.td_error[t] == pytest.approx(td_error, abs=1e-5)
        gradient = info.td_error[t] * flat(state._eligibility)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        step = mean / (1 - 0.9 ** (t + 1)) / (np.sqrt(square / (1 - 0.999 ** (t + 1))) + 1e-8)
        expected, state = flat(state._weights) + 0.01 * step, at(t, states)
        np.testing.assert_allclose(flat(state._weights), expected, atol=1e-5)


@pytest.mark.parametrize("agent", [RTU, BPTT], ids=["rtu", "bptt"])
def test_nothing_is_learned_while_learning_is_off_or_paused(agent):
    params, state = started(agent, step_size=0.1, max_gap=0)
    blind = np.where(np.arange(INPUTS + 1) == INPUTS, np.nan, STREAM)
    for stream, learn in ((STREAM, NEVER), (blind, ALWAYS)):
        states, info = run(agent, params, state, stream, learn)
        np.testing.assert_array_equal(info.paused, learn)
        np.testing.assert_array_equal(flat(at(-1, states._weights)), flat(state._weights))
        assert not info.diverged.any()
    assert run(agent, params._replace(step_size=np.float32(1e12)), state)[1].diverged.any()


@pytest.mark.parametrize(
    ("agent", "reset_at"),
    [(jaxgt.BpttAgent(INPUTS, "rnn", 3, 4, 1), -1), (BPTT, -1), (BPTT, STEPS - 2)],
    ids=["every-step", "every-third", "over-a-reset"],
)
def test_bptt_follows_the_truncated_gradient_towards_lambda_returns(agent, reset_at):
    params, state = started(agent, step_size=0)
    every, resets = agent.update_every, np.arange(STEPS) == reset_at
    states, info = run(agent, params, state, reset=resets)
    # Adam's first moment is m ← 0.9m + 0.1g.
    found = 10 * (flat(at(-1, states._moments.mu)) - 0.9 * flat(at(-2, states._moments.mu)))

    values, errors, target = info.prediction, np.zeros(STEPS, np.float32), info.prediction[-1]
    for t in range(STEPS - 1, STEPS - 1 - every, -1):
        target = STREAM[t, -1] + 0.8 * (0.5 * values[t] + 0.5 * target)
        target = values[t - 1] if resets[t] else target
        errors[t - 1] = target - values[t - 1]

    expected = flat(truncated_gradient(agent, state._weights, errors, resets))
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(found, expected, atol=3e-5, rtol=1e-3)


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.grad, argnums=1)
def truncated_gradient(agent, weights, errors, resets):
    cell = make_cell(agent.cell, agent.units)

    def step(hidden, now):
        row, is_cut, reset = now
        hidden = jnp.where(reset, 0, jnp.where(is_cut, jax.lax.stop_gradient(hidden), hidden))
        hidden, output = cell.step(weights.network, hidden, row)
        return hidden, weights.readout @ jnp.concatenate([output, row, jnp.ones(1)])

    cuts = np.arange(STEPS) == STEPS - agent.truncation - agent.update_every
    steps = STREAM[:, :-1], cuts, resets
    return errors @ jax.lax.scan(step, jnp.zeros(cell.sizes()[0]), steps)[1]


@pytest.mark.parametrize(
    ("kind", "step_size", "lambda_"),
    [
        (jaxgt.BpttAgent, 1e-3, 0.9),
        (jaxgt.CcnAgent, 3e-4, 0.99),
        (jaxgt.DesignedAgent, 1e-4, 0.9),
        (jaxgt.RtrlAgent, 3e-4, 0.9),
        (jaxgt.RtuAgent, 3e-4, 0.9),
    ],
)
def test_the_defaults_are_those_documented(kind, step_size, lambda_):
    np.testing.assert_allclose(kind(1).params()[:4], [0.9, step_size, lambda_, 10], rtol=1e-6)

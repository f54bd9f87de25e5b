"""SwiftTD against the paper's equations in NumPy, and the authors' package if it is there."""

import numpy as np
import pytest

import jaxgt
from tests.helpers import run, start

pytestmark = pytest.mark.usefixtures("_quick_compiles")
INPUTS, ACTIVE, STEPS = 40, 6, 400
DENSE, SPARSE = jaxgt.SwiftTdAgent(INPUTS), jaxgt.SwiftTdAgent(INPUTS, max_active=ACTIVE)
CALM = {"discount": 0.9, "lambda_": 0.8, "step_size": 0.005, "meta_step_size": 0.002}
CALM |= {"step_bound": 0.9, "step_decay": 0.95, "least_step_size": 1e-6}
BOUNDED = CALM | {"step_size": 0.03, "step_bound": 0.1}


def streams():
    """The same inputs as indices and as bits, and cumulants that they partly explain."""
    rng = np.random.default_rng(0)
    indices = np.array([rng.permutation(INPUTS)[:ACTIVE] for _ in range(STEPS)], np.int32)
    indices[rng.random(indices.shape) < 0.2] = -1
    bits = (indices[..., None] == np.arange(INPUTS)).any(axis=1).astype(np.float32)
    return indices, bits, np.float32(np.roll(bits[:, 3] - bits[:, 4], 1) + 0.1 * rng.random(STEPS))


def by_the_paper(features, cumulants, numbers):
    gamma, lambda_, alpha, theta, eta, decay, least = numbers.values()
    w, z, zd, z_bar, p, h, h_next = np.zeros((7, features.shape[1]))
    beta, v_old, vd, values = np.log(alpha) + w, 0, 0, []
    for x, c in zip(features, cumulants, strict=True):
        values.append(v := w @ x)
        delta = c + gamma * v - v_old
        w = w + (dw := delta * z - zd * vd)
        beta = np.clip(beta + theta / np.exp(beta) * (delta - vd) * p, *np.log([least, eta]))
        h_old, h = h, h_next + delta * z_bar - zd * vd
        z, p, z_bar = (gamma * lambda_ * each for each in (z, p, z_bar))
        tau, b, vd, v_old = np.exp(beta) @ x**2, z @ x, dw @ x, v
        zd = eta / max(tau, eta) * np.exp(beta) * x
        z, p, z_bar = z + zd * (1 - b), p + h_old * x, z_bar + zd * (1 - b - z_bar * x)
        h_next = h - h_old * x * (z - zd) - h * zd * x
        if tau > eta:
            h, h_next, z_bar, beta = 0 * h, 0 * h, 0 * h, beta + x**2 * np.log(decay)
    return np.array(values)


def predictions(agent, seen, cumulants, numbers, **flags):
    return run(agent, *start(agent, **numbers), seen, cumulants, **flags)[1].prediction


@pytest.mark.parametrize("numbers", [CALM, BOUNDED])
def test_the_rival_and_the_learner_follow_the_paper(numbers):
    _, bits, cumulants = streams()
    seen = bits * np.random.default_rng(1).normal(size=bits.shape).astype(np.float32)
    wanted = by_the_paper(seen, cumulants, numbers)
    np.testing.assert_allclose(predictions(DENSE, seen, cumulants, numbers), wanted, atol=1e-4)
    linear = jaxgt.LinearAgent(INPUTS, learner=jaxgt.SwiftTd())
    wanted = by_the_paper(np.column_stack([seen, np.ones(STEPS)]), cumulants, numbers)
    np.testing.assert_allclose(predictions(linear, seen, cumulants, numbers), wanted, atol=1e-4)


def test_indices_give_what_bits_do():
    indices, bits, cumulants = streams()
    wanted = by_the_paper(bits, cumulants, CALM)
    indices = np.where(indices < 0, indices[:, :1], indices)  # a repeat counts once
    np.testing.assert_allclose(predictions(SPARSE, indices, cumulants, CALM), wanted, atol=1e-4)
    small = jaxgt.SwiftTdAgent(INPUTS, max_active=ACTIVE, max_eligible=5 * ACTIVE)
    brief = CALM | {"lambda_": 0, "meta_step_size": 0}  # so that losing a row loses nothing
    wanted = by_the_paper(bits, cumulants, brief)
    np.testing.assert_allclose(predictions(small, indices, cumulants, brief), wanted, atol=1e-4)


@pytest.mark.parametrize("numbers", [CALM, BOUNDED])
def test_it_steps_as_the_package_does(numbers):
    package = pytest.importorskip("swifttd")
    indices, bits, cumulants = streams()
    gamma, lambda_, alpha, theta, eta, decay, least = numbers.values()
    given = INPUTS, lambda_, alpha, gamma, 1e-20, eta, decay, theta, least
    for ours, seen, theirs, rows in [
        (DENSE, bits, package.SwiftTDNonSparse(*given), bits),
        (SPARSE, indices, package.SwiftTDBinaryFeatures(*given), [x[x >= 0] for x in indices]),
    ]:
        wanted = [theirs.step(x.tolist(), c) for x, c in zip(rows, cumulants, strict=True)]
        np.testing.assert_allclose(predictions(ours, seen, cumulants, numbers), wanted, atol=1e-4)


def test_padding_does_not_crowd_the_rows():
    agent = jaxgt.SwiftTdAgent(INPUTS, max_active=ACTIVE, max_eligible=INPUTS)
    indices = np.full((STEPS, ACTIVE), -1, np.int32)
    indices[:, 0] = np.arange(STEPS) % INPUTS
    bits, cumulants = np.eye(INPUTS)[indices[:, 0]], streams()[2]
    wanted = by_the_paper(bits, cumulants, numbers := CALM | {"lambda_": 1})
    np.testing.assert_allclose(predictions(agent, indices, cumulants, numbers), wanted, atol=1e-5)


def test_large_inputs_leave_it_finite():
    _, bits, cumulants = streams()
    assert np.abs(predictions(DENSE, 1000 * bits, cumulants, CALM)).max() < 5


def test_a_reset_or_a_pause_teaches_nothing():
    indices, _, cumulants = streams()
    assert not predictions(SPARSE, indices, cumulants, CALM, learn=False).any()
    assert not predictions(SPARSE, indices, cumulants, CALM, reset=True).any()


def test_bad_indices_are_refused_or_marked():
    params, state = start(SPARSE)
    for seen, message in [
        (np.zeros(ACTIVE), "holds float"),
        ([1, 2], r"shape \(2,\).*pass 6 whole"),
    ]:
        with pytest.raises(jaxgt.JaxgtError, match=message):
            SPARSE.step(params, state, seen, 0.0)
    seen = np.tile(np.int32([0, INPUTS, -1, 5, 2**31 - 1, -7]), (50, 1))
    held = run(SPARSE, params, state, seen, np.ones(50, np.float32))[1].held_inputs
    assert held[0].tolist() == [False, True, False, False, True, False]


@pytest.mark.parametrize("make", [jaxgt.LinearAgent, jaxgt.Agent, lambda *_, **__: DENSE])
def test_a_bound_must_be_positive(make):
    with pytest.raises(jaxgt.JaxgtError, match="step_bound is 0"):
        make(2, learner=jaxgt.SwiftTd()).params(step_bound=0)

import jax
import numpy as np
import pytest

import jaxgt
from tests.helpers import scan

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def test_the_reservoir_and_its_readout_follow_the_equations():
    agent, rng = jaxgt.EsnAgent(2, units=30, update_every=50), np.random.default_rng(0)
    params = agent.params(discount=0, radius=0.8, leak=0.7, ridge=0.5, forgetting=0)
    seen, cumulants = rng.normal(size=(201, 2)), rng.normal(size=201)
    state = agent.init(params, jax.random.key(0))
    info = scan(agent, params, state, seen, cumulants)[1]

    sources, recurrent, entering = map(np.asarray, state._reservoir)
    matrix = np.zeros((30, 30))
    np.add.at(matrix, (np.arange(30), sources), 0.8 * recurrent)
    assert np.abs(np.linalg.eigvals(matrix)).max() == pytest.approx(0.8, rel=0.02)
    hidden, weights, inverse = np.zeros(30), np.zeros(33), np.eye(33) / 0.5
    for step in range(201):
        inputs = np.append(seen[step], 1)
        hidden += 0.7 * (np.tanh(matrix @ hidden + 0.3 * inputs @ entering) - hidden)
        x = np.append(hidden, inputs)
        if step < 199:  # recursive least squares, on what the last update had seen
            gain = inverse @ x / (1 + x @ inverse @ x)
            weights += gain * (cumulants[step + 1] - weights @ x)
            inverse -= np.outer(gain, x @ inverse)
    np.testing.assert_allclose(info.features[-1], x, atol=1e-5)
    assert info.prediction[-1] == pytest.approx(weights @ x, abs=1e-4)

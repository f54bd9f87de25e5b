"""Each cell's step, against its equations in NumPy."""

import jax
import numpy as np
import pytest
from scipy.special import expit

from jaxgt.baselines.cells import make_cell

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def rnn(weights, state, inputs):
    return np.tanh(np.r_[inputs, state, 1] @ weights)


def gru(weights, state, inputs):
    x_reset, x_update, x_new = np.split(np.r_[inputs, 1] @ weights[0], 3)
    h_reset, h_update, h_new = np.split(np.r_[state, 1] @ weights[1], 3)
    update = expit(x_update + h_update)
    return update * state + (1 - update) * np.tanh(x_new + expit(x_reset + h_reset) * h_new)


def lstm(weights, state, inputs):
    output, memory = np.split(state, 2)
    write, forget, read, new = np.split(np.r_[inputs, output, 1] @ weights, 4)
    memory = expit(forget) * memory + expit(write) * np.tanh(new)
    return np.r_[expit(read) * np.tanh(memory), memory]


@pytest.mark.parametrize("equations", [rnn, gru, lstm])
def test_a_cell_follows_its_equations(equations):
    cell, rng = make_cell(equations.__name__, 3), np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: cell.init(jax.random.key(0), 2))
    weights = jax.tree.map(lambda leaf: rng.standard_normal(leaf.shape, np.float32), shapes)
    state, inputs = (rng.standard_normal(size, np.float32) for size in (cell.sizes()[0], 2))
    expected = equations(weights, state, inputs)
    state, output = jax.jit(cell.step)(weights, state, inputs)
    np.testing.assert_allclose(state, expected, atol=1e-6)
    np.testing.assert_allclose(output, expected[:3], atol=1e-6)

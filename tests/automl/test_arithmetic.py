"""Arithmetic units, against hand-worked numbers."""

import math

import jax
import numpy as np
import optax
import pytest

import jaxgt
from jaxgt.automl.arithmetic.tetration import superlogarithm, tetration
from jaxgt.automl.training import Params, Training
from jaxgt.baselines.cells import Lstm
from tests.automl.helpers import random_weights

pytestmark = pytest.mark.usefixtures("_quick_compiles")
ONES = {"w": np.full((1, 2), 50, np.float32), "m": np.full((1, 2), 50, np.float32)}
OWN_BIASES = {"product_bias": math.log(2), "gate_bias": math.log(3)}
ZERO_LAYER = jax.tree_util.Partial(lambda values: 0 * values.sum())
EDGES = np.float32([[0, 0], [0, 1], [-30, 1e-30], [1e6, 1e6], [math.e, -1]])


def test_towers():
    tower = jax.jit(tetration, static_argnums=0)
    np.testing.assert_allclose(tower(2, np.arange(-1.0, 5)), [0, 1, 2, 4, 16, 65536], 1e-5, 1e-6)
    values = np.float32([-5, 0, 0.3, 1, 7, 1e9])
    np.testing.assert_allclose(tower(math.e, jax.jit(superlogarithm)(values)), values, 1e-4)


@pytest.mark.parametrize(
    ("kind", "weights", "expected"),
    [
        ("nac", {"w": np.float32([[50, -50]]), "m": np.float32([[50, 0]])}, 0.5),
        ("nac_product", ONES | {"w": np.float32([[50, -50]])}, 0.6),
        ("nalu", ONES | {"gate": np.float32([[math.log(3) / 3, 0]])}, 0.75 * 8 + 0.25 * 15),
        ("nalub", ONES | {"gate": np.zeros((1, 2)), "bias": 1.0}, (9 + 15 * math.e) / 2),
        (
            "nalub_separate",
            ONES | {"gate": np.zeros((1, 2)), "bias": 4.0} | OWN_BIASES,
            0.75 * 12 + 0.25 * 30,
        ),
        *(
            ("nalubtc_free", ONES | {"height": height}, expected)
            for height, expected in {0.0: 8, 0.5: 11.785, 1.0: 15, 2.0: 5.860}.items()
        ),
        ("nalubtc", ONES | {"height": (ZERO_LAYER, ZERO_LAYER)}, 15),  # a height of 2σ(0) = 1
        ("nau", {"w": np.float32([[1, -0.5]])}, 0.5),
        ("nmu", {"w": np.float32([[1, 0.5]])}, 9),
    ],
)
def test_a_unit_on_3_and_5(kind, weights, expected):
    apply = jax.jit(jaxgt.ArithmeticUnit.apply, static_argnums=0)
    found = apply(jaxgt.ArithmeticUnit(kind, 1), weights, np.float32([3, 5]))
    np.testing.assert_allclose(found, [expected], 1e-4)


@pytest.mark.parametrize("kind", ["nalub", "nalubtc", "nalubtc_free", "nmu"])
def test_gradients_are_finite_at_the_edges(kind):
    unit = jaxgt.ArithmeticUnit(kind, 1)
    weights = random_weights(unit.init, 2) | {"w": np.float32([[-9, -9]]), "m": ONES["m"]}
    weights |= {"height": 9.0} if kind == "nalubtc_free" else {}
    slope = jax.jit(jax.grad(lambda own, inputs: unit.apply(unit.project(own), inputs)[0], (0, 1)))
    gradients = [slope(weights, inputs) for inputs in EDGES]
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))


def test_with_tanh_the_cell_is_an_lstm_and_with_nau_it_adds():
    state, inputs = np.float32([0.5, -1, 2, 3]), np.float32([0.7])
    lstm, cell = Lstm(2), jaxgt.ArithmeticLstm(2, "tanh")
    weights = random_weights(cell.init, 1)
    both = jax.jit(lambda own, x: (lstm.step(own[0], x, inputs)[0], cell.step(own, x, inputs)[0]))
    np.testing.assert_allclose(*both(weights, state), 1e-6)
    open_gates = np.float32([[0, 0, 0, 1], [0, 0, 0, 0], [50, 50, 50, 0]])
    weights = open_gates, [{"w": np.ones((1, 1), np.float32)}] * 2
    step = jax.jit(jaxgt.ArithmeticLstm(1, "nau").step)
    sums = [step(weights, np.float32([0, held]), inputs)[1][0] for held in (5, 99.9)]
    np.testing.assert_allclose(sums, [5.7, 100], 1e-6)


def test_training_clips_the_gradient_and_projects_the_weights():
    class Slope:
        init = staticmethod(lambda key: np.float32([1, 1]))
        loss = staticmethod(lambda task, weights, stream: task @ weights)
        project = staticmethod(lambda weights: weights.clip(max=1.05))

    job, params = Training(Slope(), max_norm=1), Params(0.1, np.float32([30, -40]))
    state, _ = jax.jit(lambda: job.step(params, job.init(params, jax.random.key(0))))()
    np.testing.assert_allclose(optax.tree.get(state.opt_state, "mu"), [0.06, -0.08], 1e-5)
    np.testing.assert_allclose(state.weights, [0.9, 1.05], 1e-5)

"""Arithmetic units, against hand-worked numbers."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.automl.arithmetic.tetration import superlogarithm, tetration
from jaxgt.baselines.cells import Lstm

pytestmark = pytest.mark.usefixtures("_quick_compiles")
ONES = {"w": np.full((1, 2), 50, np.float32), "m": np.full((1, 2), 50, np.float32)}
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
        *(
            ("nalubtc_free", ONES | {"height": height}, expected)
            for height, expected in {0.0: 8, 0.5: 11.785, 1.0: 15, 2.0: 5.860}.items()
        ),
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

    @jax.jit
    def gradients(key):
        weights = unit.init(key, 2) | {"w": jnp.array([[-9.0, -9.0]]), "m": ONES["m"]}
        weights |= {"height": 9.0} if kind == "nalubtc_free" else {}
        slope = jax.grad(lambda *both: unit.apply(*both)[0], (0, 1))
        return jax.vmap(slope, (None, 0))(unit.project(weights), EDGES)

    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients(jax.random.key(0))))


def test_with_tanh_the_cell_is_an_lstm_and_with_nau_it_adds():
    state, inputs = np.float32([0.5, -1, 2, 3]), np.float32([0.7])

    @jax.jit
    def step(key):
        cells = Lstm(2), jaxgt.ArithmeticLstm(2, "tanh")
        return [cell.step(cell.init(key, 1), state, inputs)[0] for cell in cells]

    np.testing.assert_allclose(*step(jax.random.key(0)), 1e-6)
    open_gates = np.float32([[0, 0, 0, 1], [0, 0, 0, 0], [50, 50, 50, 0]])
    weights = open_gates, [{"w": np.ones((1, 1), np.float32)}] * 2
    step = jax.jit(jaxgt.ArithmeticLstm(1, "nau").step)
    sums = [step(weights, np.float32([0, held]), inputs)[1][0] for held in (5, 99.9)]
    np.testing.assert_allclose(sums, [5.7, 100], 1e-6)

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgt.learners.first_order import Affine, FirstOrder, Transition
from jaxgt.learners.mixture import Mixture
from tests.helpers import returns

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def test_first_order_is_the_online_lambda_return_algorithm():
    """The forward view redoes every update at every step (van Seijen et al. 2016)."""
    rng, discount, lambda_, size = np.random.default_rng(0), 0.9, 0.7, 0.05
    seen, cumulants = rng.normal(size=(25, 4)), rng.normal(size=25)
    features = np.column_stack([seen, np.ones(25)])
    weights, values = [np.zeros(5)], [0.0]
    for now in range(1, 25):
        values.append(weights[-1] @ features[now])
        targets = [values[now]]
        for t in range(now, 0, -1):
            mixed = (1 - lambda_) * values[t] + lambda_ * targets[0]
            targets.insert(0, cumulants[t] + discount * mixed)
        w = np.zeros(5)
        for x, target in zip(features, targets[:-1], strict=False):
            w = w + size * (target - w @ x) * x
        weights.append(w)

    def step(learner, x):
        views, given = (x[0][:2], x[0][2:]), jnp.array([discount, discount * lambda_, 0])
        steps = Affine(tuple(size * view for view in views), jnp.float32(size))
        return learner.step(views, steps, 10.0, Transition(x[1], *given[:2], True, given[2]))[:2]

    for averages in (False, True):
        _, actual = jax.lax.scan(step, FirstOrder.zeros((), 2, 2, averages), (seen, cumulants))
        np.testing.assert_allclose(actual, values, atol=1e-5)
        mean, values = weights[0], [0.0]
        for now in range(1, 25):
            mean = mean + (1 - discount) * (weights[max(now - 2, 0)] - mean)
            values.append(mean @ features[now])


def test_a_mixture_weighs_predictions_by_their_precision():
    rng = np.random.default_rng(0)
    cumulants = rng.normal(size=20_000)
    predictions = returns(cumulants, 0.8)[:, None] + rng.normal(size=(20_000, 3)) * [1, 2, 4]
    predictions[:, 2] += predictions[:, 0] * 2  # least squares would give this one a negative share

    def step(mixture, x):
        return mixture.step(*x, jnp.float32(0.8), True, jnp.array(True))

    mixture, _ = jax.lax.scan(step, Mixture.start((), 3), (predictions, cumulants))
    np.testing.assert_allclose(mixture.shares, [0.8, 0.2, 0], atol=0.04)

"""The link function, against the curve that made the data."""

import jax
import numpy as np
import pytest

from jaxgt.learners.link import Link

SPAN = np.float32([-2, -2]), np.float32([2, 2])


@pytest.fixture(autouse=True)
def _as_in_the_agent():
    with jax.numpy_rank_promotion("allow"):
        yield


def test_it_learns_a_curve_and_not_noise_nor_what_does_not_teach():
    rng, link, learned = np.random.default_rng(0), Link.start(2), jax.jit(Link.learned)
    for block in range(100):
        values, teaches = rng.uniform(-2, 2, (1000, 2)), rng.random((1000, 2)) < 0.9
        errors = np.sin(3 * values) * [1, 0] + 0.3 * rng.normal(size=values.shape)
        errors = np.float32(np.where(teaches, errors, 50))
        link = learned(link, np.float32(values), errors, teaches, SPAN, 1000.0 * block)
    values = np.float32(np.tile(np.linspace(-2.5, 2.5, 51)[:, None], 2))
    found = link.correction(values, SPAN)
    np.testing.assert_allclose(found[:, 0], np.sin(3 * values[:, 0].clip(-2, 2)), atol=0.07)
    assert np.abs(link.heights[1]).max() > 0.02
    np.testing.assert_allclose(found[:, 1], 0, atol=0.01)

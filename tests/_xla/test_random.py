"""The hashed counter must pass for independent uniform numbers."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxgt._xla.random import Stream

STEPS = 100_000


def over_time(draw, seed=0):
    step = lambda stream, _: (stream.advance(), draw(stream))  # noqa: E731
    return np.asarray(jax.lax.scan(step, Stream.from_key(jax.random.key(seed)), length=STEPS)[1])


@functools.cache
def columns():
    """Scalars of three purposes, a vector, and another seed's scalar."""
    draw = lambda s: jnp.hstack([s.uniform(0), s.uniform(1), s.uniform(2), s.uniform(3, 5)])  # noqa: E731
    return np.column_stack([over_time(draw), over_time(lambda s: s.uniform(0), seed=1)])


def test_draws_are_uniform():
    assert 0 < columns().min() <= columns().max() < 1
    assert min(stats.kstest(column, "uniform").pvalue for column in columns().T) > 1e-3


def test_draws_are_independent_across_purposes_places_seeds_and_steps():
    cells = (np.hstack([columns()[2:], columns()[1:-1], columns()[:-2]]) * 8).astype(int).T
    pairs = [(a, b) for a in range(9) for b in range(a + 1, len(cells))]
    chances = [stats.chisquare(np.bincount(8 * cells[a] + cells[b])).pvalue for a, b in pairs]
    assert min(chances) > 1e-3 / len(pairs)


def test_normals_and_integers():
    assert stats.kstest(over_time(lambda s: s.normal(0, 2)).ravel(), "norm").pvalue > 1e-3
    values, counts = np.unique(over_time(lambda s: s.integer(0, -3, 37)), return_counts=True)
    assert values.tolist() == list(range(-3, 38))
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("start", [0, 2**32 - 1, 2**63 + 2**31, 2**64 - 1])
def test_the_counter_has_64_bits(start):
    high, low = Stream(jnp.uint32(start >> 32), jnp.uint32(start % 2**32)).advance()
    assert (int(high) << 32) + int(low) == (start + 0x9E3779B97F4A7C15) % 2**64

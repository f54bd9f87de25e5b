import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgt.features.cache import Cache

pytestmark = pytest.mark.usefixtures("_quick_compiles")


@pytest.mark.parametrize(("active", "rows"), [(5, 10), (100, 128)])
def test_counts_kept_in_a_crowded_cache_are_the_true_ones(active, rows):
    inputs, rng = 300, np.random.default_rng(0)
    indices = np.minimum(rng.integers(0, inputs + 30, (200, active), np.int32), inputs)
    bits = (indices[..., None] == np.arange(inputs)).any(axis=1)

    def step(carry, seen):
        cache, counts, recency = carry
        cache, (counts, recency), on = cache.admitted(seen, recency, (counts,), (recency,))
        return (cache, counts + jnp.stack([on, 2 * on]), 0.9 * recency + on), on.sum()

    counts = jnp.zeros((2, rows))
    first = Cache.start(inputs, (counts,)), counts, counts[0]
    (cache, counts, _), on = jax.lax.scan(step, first, indices)
    np.testing.assert_array_equal(on, bits.sum(axis=1))
    np.testing.assert_array_equal(
        cache.everywhere((counts,))[0], np.outer([1, 2], bits.sum(axis=0))
    )

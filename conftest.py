import gc

import jax
import matplotlib
import pytest

import jaxgt

jaxgt.configure_cpu(2)  # several devices even on one core
jax.config.update("jax_numpy_rank_promotion", "raise")
matplotlib.use("agg")
gc.set_threshold(100_000)  # tracing makes many objects, and collecting them is slow


@pytest.fixture(scope="module")
def _quick_compiles():
    """For modules with many programs and short runs. The rest test what users run, optimised."""
    jax.clear_caches()  # the two kinds may round differently, so they must not meet
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()

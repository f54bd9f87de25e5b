import gc
import importlib.util
import os

import jax
import matplotlib
import pytest

import jaxgt

if jax.__version_info__ < (0, 11):
    # XLA's older emitters compile sooner. The commands' own processes keep the usual ones.
    os.environ["XLA_FLAGS"] = (
        os.environ.get("XLA_FLAGS", "") + " --xla_cpu_use_fusion_emitters=false"
    )
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # workers and their children share a GPU
jaxgt.configure_cpu(2)  # several devices even on one core
jax.config.update("jax_numpy_rank_promotion", "raise")
matplotlib.use("agg")
gc.set_threshold(100_000)  # tracing makes many objects, and collecting them is slow
# Modules whose examples need an optional package.
_NEEDS = {"jaxgt/hosts/gymnax.py": "gymnax", "jaxgt/problems/atari/problem.py": "ale_py"}
collect_ignore = [path for path, name in _NEEDS.items() if not importlib.util.find_spec(name)]


@pytest.fixture(scope="session", autouse=True)
def _scratch_cache(tmp_path_factory):
    """The commands' cache of compiled programs is for the tests' child processes alone."""
    jax.config.update("jax_enable_compilation_cache", False)
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def _quick_compiles():
    """For tests with many programs and short runs. The rest are optimised, as for users."""


def _is_quick(test):
    return isinstance(test, pytest.DoctestItem) or "_quick_compiles" in test.fixturenames


def pytest_runtest_setup(item):
    if jax.config.values["jax_disable_most_optimizations"] != _is_quick(item):
        jax.clear_caches()  # the two kinds may round differently, so they must not meet
        jax.config.update("jax_disable_most_optimizations", _is_quick(item))


def pytest_collection_modifyitems(items):
    """Tests of one kind stay together, and so share what they compile."""
    items.sort(key=_is_quick)


def pytest_sessionfinish():
    gc.freeze()  # or else pytest searches all that JAX has cached for garbage, several times

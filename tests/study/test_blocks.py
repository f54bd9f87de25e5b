"""How lanes are put in blocks, and what stays with the backend between chunks."""

import dataclasses
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.study import batch
from jaxgt.study.engine import BlockShape, Engine, widest_block
from tests.study.toys import Counter

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def count_to(limits, job=None, **options):
    job = job or Counter()
    study = jaxgt.Study(lambda limit: jaxgt.Setting(job, limit, 50, 10), {"limit": limits}, seeds=1)
    return study.run(progress=False, chunk_steps=10, **options).select(seed=0)


def before(monkeypatch, method, act):
    usual = getattr(Engine, method)
    monkeypatch.setattr(Engine, method, lambda *given: act() or usual(*given))


def test_lanes_go_on_in_new_blocks_as_others_diverge():
    limits = np.random.default_rng(0).permutation(np.arange(1, 100, 2))
    result = count_to(limits.tolist())
    ends = np.arange(10, 60, 10)
    expected = np.where(ends < limits[:, None], ends - 4.5, np.nan)
    np.testing.assert_array_equal(result["binned_count"], expected)
    np.testing.assert_array_equal(result["diverged"], limits <= 50)


def test_a_block_that_keeps_its_lanes_is_loaded_once_and_never_fetched(monkeypatch):
    calls = []
    for method in ("load", "launch", "unload"):
        before(monkeypatch, method, lambda method=method: calls.append(method))
    count_to([98, 99])
    assert calls == ["load"] + ["launch"] * 5


def test_time_counts_a_launch_that_waits_and_not_the_compiler(monkeypatch):
    """On a GPU, a launch may return only near the chunk's end."""
    spent = []
    monkeypatch.setattr(batch, "time", SimpleNamespace(perf_counter=lambda: sum(spent)))
    before(monkeypatch, "compile", lambda: spent.append(100))
    before(monkeypatch, "launch", lambda: spent.append(1))
    assert count_to([98, 99]).seconds == 5


@dataclasses.dataclass(frozen=True)
class WithEmptyPool(jaxgt.Job):
    def init(self, limit, key):
        return jnp.zeros(()), jnp.zeros(0)

    def step(self, limit, state):
        return (state[0] + 1, state[1] + 1), {"count": state[0] + 1 + state[1].sum()}


def test_an_empty_array_passes_from_chunk_to_chunk_on_several_devices():
    result = count_to([98, 99], WithEmptyPool(), devices=jax.devices("cpu"))
    assert result["count"].tolist() == [25.5, 25.5]
    assert [each["device"] for each in result.versions] == ["cpu"]


@pytest.mark.parametrize(
    ("memory", "width"), [(None, 2500), (2**40, 2500), (128_000, 834), (128_000 * 2, 1250), (9, 1)]
)
def test_an_accelerator_takes_the_lanes_that_fit_in_even_blocks(memory, width):
    """A `Counter` is 8 bytes, and has 16 times that to work in."""
    device = SimpleNamespace(platform="gpu", memory_stats=lambda: {"bytes_limit": memory})
    widest = widest_block(jaxgt.Setting(Counter(), 5, 50), device)
    assert BlockShape.choose(2500, None, (device,), widest).width == width


def test_a_full_device_is_named(monkeypatch):
    def fail():
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to …")

    before(monkeypatch, "launch", fail)
    with pytest.raises(jaxgt.JaxgtError, match="out of memory; pass a smaller width"):
        count_to([98, 99])

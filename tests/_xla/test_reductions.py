import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgt._xla.control import put, run_if, run_per_lane
from jaxgt._xla.gather import gather
from jaxgt._xla.reductions import first_lowest, largest, tag, total, untag


@pytest.mark.parametrize("size", [1, 2, 15, 16, 17, 113, 129, 278, 1013, 5000])
def test_reductions_agree_with_numpy(size):
    values = np.random.default_rng(size).permutation(size).astype(np.int32)
    reduce = lambda v: (total(v), largest(v), untag(largest(tag(v << 14)), size))  # noqa: E731
    assert jax.jit(reduce)(values) == (values.sum(), values.max(), values.argmax())


def test_first_lowest_is_argmin():
    values = np.array([-np.inf, -2.5, -1e-20, -0.0, 0, 1e-20, 3, np.inf], np.float32)
    rows = np.random.default_rng(0).choice(values, (300, 3))
    np.testing.assert_array_equal(jax.jit(jax.vmap(first_lowest))(rows), rows.argmin(axis=1))


@pytest.mark.parametrize("platform", ["cpu", "default"])
def test_put_writes_one_place_in_each_lane_or_none(platform, monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda **ways: ways[platform]())
    write = jax.vmap(lambda i: run_per_lane(i != 1, put, jnp.full(3, 7), jnp.arange(3), i, 9))
    assert write(jnp.array([0, 2, -1, 1])).tolist() == [[9, 1, 2], [0, 1, 9], [0, 1, 2], [7] * 3]


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
def test_gather_under_vmap(axes):
    rng = np.random.default_rng(0)
    full = rng.random((3, 7), np.float32), rng.integers(7, size=(3, 5), dtype=np.int32)
    arguments = [array if axis == 0 else array[0] for array, axis in zip(full, axes, strict=True)]
    expected = jax.vmap(jnp.take, axes)(*arguments)
    np.testing.assert_array_equal(jax.vmap(gather, axes)(*arguments), expected)


def test_when_skips_the_work_unless_some_lane_is_due():
    calls = []

    def update(value):
        jax.debug.callback(lambda: calls.append(1))
        return value + 1

    batched = jax.jit(jax.vmap(lambda due, value: run_if(due, update, value)))
    assert batched(jnp.array([False, False]), jnp.arange(2)).tolist() == [0, 1]
    assert not calls
    assert batched(jnp.array([False, True]), jnp.arange(2)).tolist() == [0, 2]
    assert calls

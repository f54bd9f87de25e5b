"""The way round jaxlib 0.12.2's limit on loops. Older versions take the same marks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt._xla import fusion
from tests.helpers import busy_stream, start

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def test_a_marked_step_gives_the_same_predictions_and_gradients(monkeypatch):
    agent, inputs = jaxgt.Agent.thesis(8, 6), busy_stream(200)
    params, state = start(agent)

    def outcome(marked):
        def total(params):
            def step(state, inputs):
                state, info = agent.step(params, state, *inputs)
                return state, info.prediction

            return jnp.sum(jax.lax.scan(step, state, inputs)[1])

        monkeypatch.setattr(fusion, "declines_long_loops", lambda: marked)
        assert ("xla_cpu_small_call" in jax.jit(total).lower(params).as_text()) == marked
        return jax.jit(total)(params), jax.jit(jax.grad(total))(params).step_size

    expected = outcome(False)
    assert all(expected)
    np.testing.assert_allclose(outcome(True), expected, rtol=1e-5)

"""Numbers that the thesis prints, or that can be worked by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from sweeps.illustrations import imprint_of_cs1_alone, trace_chain
from tests.helpers import start
from tests.kernels.builds import needs_compiler

pytestmark = pytest.mark.usefixtures("_quick_compiles")
PULSE = np.arange(8) == 3


def test_fig_4_2_a_trace_rises_at_once_and_fades():
    expected = [0, 0, 0, 0.1, 0.09, 0.081, 0.0729, 0.06561]
    np.testing.assert_allclose(trace_chain([0.9], PULSE)[:, 0], expected, rtol=1e-6)


def test_fig_4_4_each_link_of_a_chain_is_a_step_later():
    expected = [
        [0, 0, 0, 0.4, 0.24, 0.144, 0.0864, 0.05184],
        [0, 0, 0, 0, 0.16, 0.192, 0.1728, 0.13824],
        [0, 0, 0, 0, 0, 0.064, 0.1152, 0.13824],
    ]
    np.testing.assert_allclose(trace_chain([0.6] * 3, PULSE).T, expected, rtol=1e-6)


def test_fig_5_2_an_imprint_fires_on_cs1_without_cs2():
    cases = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 0]], np.float32)
    assert imprint_of_cs1_alone(cases)[:, 0].tolist() == [0, 0, 1, 0, 1]


@pytest.mark.parametrize("mode", ["eager", "jit", "vmap"])
def test_three_steps_of_tidbd_by_hand(mode):
    agent = jaxgt.Agent.thesis(num_inputs=1, max_traces=0)
    params, state = start(agent, discount=0.5, lambda_=1, step_size=0.5, meta_step_size=0.1)

    def three_steps(state):
        infos = []
        for observation, cumulant in ((1, 0), (0, 1), (1, 2)):
            state, info = agent.step(params, state, jnp.array([observation]), cumulant)
            infos.append((info.prediction, info.td_error))
        return jnp.array(infos), agent.inspect(params, state)

    if mode == "vmap":
        batch = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), state)
        both = jax.device_get(jax.jit(jax.vmap(three_steps))(batch))
        infos, features = jax.tree.map(lambda leaf: leaf[1], both)
    else:
        infos, features = (jax.jit(three_steps) if mode == "jit" else three_steps)(state)
    # Step 1 leaves z = (1, 1) and w = h = (0.5, 0.5). Step 2 has δ = 2 + 0.5·1 − 0.5 = 2, so each β
    # rises by 0.1·2·1·0.5, and z = (0.5, 1.5).
    alpha = 0.5 * np.exp(0.1)
    np.testing.assert_allclose(infos, [[0, 0], [0, 1], [1, 2]])
    np.testing.assert_allclose(features.step_size, [alpha, alpha], rtol=1e-6)
    np.testing.assert_allclose(features.weight, [0.5 + alpha, 0.5 + 3 * alpha], rtol=1e-6)


@needs_compiler
@pytest.mark.parametrize(
    ("problem", "agent", "seeds", "expected", "tolerance"),
    [
        (jaxgt.TraceConditioning(), jaxgt.Agent.thesis(12, 100), 16, 0.143, 0.05),
        (jaxgt.TracePatterning(), jaxgt.Agent.thesis(17, 200, 60), 6, 0.175, 0.10),
    ],
    ids=["conditioning", "patterning"],
)
def test_errors_match_the_c_implementation(problem, agent, seeds, expected, tolerance):
    study = jaxgt.prediction_study(agent, problem, seeds=seeds, trials=2000)
    result = study.run(progress=False, backend="kernel")
    assert not result["diverged"].any()
    assert result["final_rmsre"].mean() == pytest.approx(expected, rel=tolerance)

"""The agent, step for step, against the NumPy version fed the same random numbers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.agents.thesis.draws import Draws
from tests.agents.thesis.reference import Reference
from tests.helpers import SHORT_TRIALS, busy_stream, start, stream

pytestmark = pytest.mark.usefixtures("_quick_compiles")
STEPS = 3000


def choices_of(agent, state):
    draws, tries = Draws(state._stream), range(agent.generate_per_round)
    return {
        "trace_removal": draws.trace_removal_lots(agent.max_traces),
        "imprint_removal": draws.imprint_removal_lots(agent.max_imprints),
        "source": [draws.source_place(i) for i in tries],
        "source_waits": [draws.source_waits(i, agent.num_features - 1) for i in tries],
        "decay": [draws.decay(i) for i in tries],
        "selection_noise": [draws.selection_noise(i, agent.num_inputs) for i in tries],
        "fallback": [draws.fallback_lots(i, agent.num_inputs) for i in tries],
    }


def utility_at_the_test(agent, params, state, observation, cumulant):
    """Replays the step with full protection, so that nothing is removed after step 5."""
    unculled, _ = agent.step(
        params._replace(protection=jnp.float32(1)), state, observation, cumulant
    )
    features = agent.inspect(params, unculled)
    is_new_trace = (features.source >= 0) & (features.age == 0)
    return jnp.where(is_new_trace, 0, features.utility)


def compare(agent, data, **values):
    params, state = start(agent, discount=0.8, step_size=0.02, meta_step_size=0.05, **values)
    reference = Reference(agent, params)
    if agent.fixed:
        first = agent.inspect(params, state)
        sources, decays = first.source.tolist(), first.decay.tolist()
        reference.traces = {i: (sources[i], decays[i]) for i in reference.pools["traces"]}

    def step(state, inputs):
        given = choices_of(agent, state), utility_at_the_test(agent, params, state, *inputs)
        state, info = agent.step(params, state, *inputs)
        return state, (given, info, agent.inspect(params, state))

    steps = jax.device_get(jax.jit(lambda: jax.lax.scan(step, state, data)[1])())
    leaves, shape = jax.tree.flatten(steps)
    for t, (observation, cumulant) in enumerate(zip(*data, strict=True)):
        given, info, after = shape.unflatten([leaf[t] for leaf in leaves])
        prediction, td_error, features, replaced = reference.step(observation, cumulant, *given)

        assert set(np.flatnonzero(info.replaced)) == replaced, t
        traces = {i: (after.source[i], after.decay[i]) for i in np.flatnonzero(after.source >= 0)}
        assert traces == reference.traces, t
        imprints = {
            i: {j: after.pattern[i, j] > 0 for j in np.flatnonzero(after.pattern[i])}
            for i in np.flatnonzero(after.pattern.any(axis=1))
        }
        assert imprints == reference.imprints, t
        ours = [info.prediction, info.td_error, info.features, after.activation, after.weight]
        theirs = [prediction, td_error, features, reference.f, reference.w]
        ours += [after.eligibility, after.step_size, after.utility]
        theirs += [reference.z, np.exp(reference.beta), reference.u]
        assert np.allclose(np.hstack(ours), np.hstack(theirs), rtol=1e-4, atol=1e-5), t
    return reference


@pytest.mark.parametrize(
    ("switches", "values"),
    [
        ({}, {}),
        ({"period": 7, "onsets": False, "weighted": True}, {}),
        ({"weakest_first": True, "need_positive": False}, {"protection": 0.25}),
        ({"weighted": True, "inherit": True}, {"trace_capacity": 17, "imprint_capacity": 5}),
        ({"generate_per_round": 1, "remove_per_round": 3, "inherit": True}, {"protection": 0}),
        (
            {
                "bias": False,
                "exact_imprints": False,
                "fallback_inputs": 3,
                "not_imprintable": (2, 3),
            },
            {"selection_noise": 3, "utility_decay": 0.9, "lambda_": 0.5},
        ),
    ],
    ids=["thesis", "paced", "weakest", "part-filled", "uneven-rounds", "as-printed"],
)
def test_agrees_while_both_pools_turn_over(switches, values):
    reference = compare(jaxgt.Agent.thesis(8, 24, 8, **switches), busy_stream(STEPS), **values)
    assert reference.removed["traces"] > 300
    assert reference.removed["imprints"] > 20


def test_agrees_on_conditioning_at_the_thesis_size():
    reference = compare(jaxgt.Agent.thesis(12, 100), stream(jaxgt.TraceConditioning(), STEPS))
    assert reference.removed["traces"] > 5000


def test_agrees_when_imprints_span_two_words():
    data = stream(jaxgt.TracePatterning(4, 1, 32), 1000, **SHORT_TRIALS)
    assert compare(jaxgt.Agent.thesis(37, 10, 6), data).removed["imprints"] > 20


def test_the_fixed_baseline_agrees():
    reference = compare(jaxgt.Agent.thesis(8, 24, fixed=True), busy_stream(1000), trace_capacity=20)
    assert len(reference.traces) == 20

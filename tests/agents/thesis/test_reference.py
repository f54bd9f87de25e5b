"""Whole runs: step for step against the NumPy version, and what must hold at every step.

Each case is compiled once, and every test reads that run.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.agents.thesis.search import Purpose
from tests.agents.thesis.reference import Reference
from tests.helpers import SHORT_TRIALS, stream

pytestmark = pytest.mark.usefixtures("_quick_compiles")
STEPS = 1200
NARROW, WIDE = jaxgt.TracePatterning(4, 1, 3), jaxgt.TracePatterning(4, 1, 32)
thesis = jaxgt.Agent.thesis

# No two switches are flipped in the same set of cases, so none can stand in for another.
CASES = {
    "thesis-size-with-two-words-of-inputs": (thesis(37, 100, 6), WIDE, {}),
    "paced-and-part-filled": (
        thesis(8, 24, 8, period=4, onsets=False, weighted=True, inherit=True),
        NARROW,
        {"trace_capacity": 17, "imprint_capacity": 5},
    ),
    "weakest": (
        thesis(8, 24, 8, weakest_first=True, need_positive=False, weighted=True, bias=False),
        NARROW,
        {"protection": 0.25},
    ),
    "uneven-and-as-printed": (
        thesis(
            *(8, 24, 8),
            generate_per_round=1,
            remove_per_round=3,
            inherit=True,
            need_positive=False,
            exact_imprints=False,
            fallback_inputs=3,
            not_imprintable=(2, 3),
        ),
        NARROW,
        {"protection": 0, "selection_noise": 3, "utility_decay": 0.9, "lambda_": 0.5},
    ),
    "fixed": (thesis(8, 24, fixed=True, bias=False), NARROW, {"trace_capacity": 20}),
}


def random_choices(agent, random):
    """The raw numbers that a step draws from its stream."""

    def lots(purpose, size):
        return (random.bits(purpose, size) >> 1).astype(jnp.int32)

    def each_attempt(draw, purpose, *size):
        return [draw(purpose + 6 * attempt, *size) for attempt in range(agent.generate_per_round)]

    places = each_attempt(random.uniform, Purpose.SOURCE, agent.num_features - 1)
    return {
        "trace_removal": lots(Purpose.TRACE_REMOVAL, agent.max_traces),
        "imprint_removal": lots(Purpose.IMPRINT_REMOVAL, agent.max_imprints),
        "source": each_attempt(random.uniform, Purpose.SOURCE),
        "source_waits": [-jnp.log(each) for each in places],
        "decay": each_attempt(random.uniform, Purpose.DECAY),
        "selection_noise": each_attempt(random.normal, Purpose.SELECTION_NOISE, agent.num_inputs),
        "fallback": each_attempt(lots, Purpose.FALLBACK_INPUTS, agent.num_inputs),
    }


@functools.partial(jax.jit, static_argnums=0)
def simulate(agent, params, observations, cumulants):
    def step(state, inputs):
        def with_protection(protection):
            after, info = agent.step(params._replace(protection=protection), state, *inputs)
            return after, info, agent.inspect(params, after)

        # Full protection removes nothing, and so shows the utilities that the test saw.
        both = jax.lax.map(with_protection, jnp.stack([1, params.protection]))
        whole = jax.tree.map(lambda leaf: leaf[0], both[2])
        utility = jnp.where((whole.source >= 0) & (whole.age == 0), 0, whole.utility)
        after, info, features = jax.tree.map(lambda leaf: leaf[1], both)
        return after, ((random_choices(agent, state._stream), utility), info, features)

    return jax.lax.scan(step, agent.init(params, jax.random.key(0)), (observations, cumulants))[1]


class Run(NamedTuple):
    agent: jaxgt.ThesisAgent
    params: jaxgt.ThesisParams
    data: tuple
    given: tuple  # what the reference is given at each step
    info: jaxgt.AgentInfo
    after: jaxgt.Features


@pytest.fixture(scope="module", params=CASES)
def run(request):
    agent, problem, values = CASES[request.param]
    params = agent.params(discount=0.8, step_size=0.02, meta_step_size=0.05, **values)
    data = stream(problem, STEPS, **SHORT_TRIALS)
    return Run(agent, params, data, *jax.device_get(simulate(agent, params, *data)))


def test_it_agrees_with_the_reference_while_the_pools_turn_over(run):
    agent, reference = run.agent, Reference(run.agent, run.params)
    if agent.fixed:
        sources, decays = run.after.source[0].tolist(), run.after.decay[0].tolist()
        reference.traces = {i: (sources[i], decays[i]) for i in reference.pools["traces"]}

    leaves, shape = jax.tree.flatten((run.given, run.info, run.after))
    for t, (observation, cumulant) in enumerate(zip(*run.data, strict=True)):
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

    assert reference.removed["traces"] > 200 or agent.fixed
    assert reference.removed["imprints"] > 20 or not agent.max_imprints


def test_a_source_is_counted_and_never_removed(run):
    after = run.after
    for t, sources in enumerate(after.source[:-1]):
        sources = sources[sources >= 0]
        assert np.all(after.dependants[t] == np.bincount(sources, minlength=after.live.shape[1]))
        assert after.live[t, sources].all()
        assert not run.info.replaced[t + 1, sources].any()


def test_an_empty_slot_contributes_nothing(run):
    info, after, empty = run.info, run.after, ~run.after.live
    assert empty.any()
    for values in (after.activation, after.weight, after.eligibility, after.utility, after.age):
        assert not values[empty].any()
    assert not info.features[empty & ~info.replaced].any()
    weighted = np.sum(after.weight[:-1] * info.features[1:] * after.live[:-1], axis=1)
    np.testing.assert_allclose(info.prediction[1:], weighted, atol=1e-5)


def test_a_new_trace_starts_afresh(run):
    after, is_trace = run.after, run.after.source >= 0
    new = run.info.replaced & is_trace
    for values in (after.weight, after.eligibility, after.age):
        assert not values[new].any()
    assert after.activation[new].any() == run.agent.inherit
    # An inherited meta-trace would move the step-size as soon as there is eligibility.
    young = after.age <= 2 - run.agent.inherit
    assert np.all(after.step_size[is_trace & young] == np.float32(0.02))


def test_age_counts_steps_since_the_slot_was_filled(run):
    for slot in np.flatnonzero(run.after.source[-1] >= 0):
        born = max(np.flatnonzero(run.info.replaced[:, slot]), default=-1)
        assert run.after.age[-1, slot] == STEPS - 1 - born


def test_no_two_imprints_are_alike(run):
    agent = run.agent
    slots = slice(agent.max_traces, agent.max_traces + agent.max_imprints)
    for patterns, live in zip(run.after.pattern[:, slots], run.after.live[:, slots], strict=True):
        held = patterns[live]
        assert len({pattern.tobytes() for pattern in held}) == len(held)
        assert (held > 0).any(axis=1).all() or not agent.need_positive
    assert not run.after.pattern[..., list(agent.not_imprintable)].any()


def test_negating_the_cumulant_negates_predictions_and_keeps_step_sizes(run):
    _, info, after = jax.device_get(simulate(run.agent, run.params, run.data[0], -run.data[1]))
    assert np.ptp(after.step_size[-1]) > 0
    np.testing.assert_array_equal(info.prediction, -run.info.prediction)
    np.testing.assert_array_equal(after.step_size, run.after.step_size)

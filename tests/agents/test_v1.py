"""`Agent.v1`: against NumPy, its invariants, and what it learns."""

import functools

import numpy as np
import pytest

import jaxgt
from tests.agents import reference
from tests.helpers import busy_stream, history, returns, run, start, stream

TRACES, IMPRINTS, PERIOD, STEPS = 20, 6, 10, 4000
SLOTS = TRACES + IMPRINTS
BUSY = jaxgt.Agent(8, TRACES, IMPRINTS, period=PERIOD, generator=jaxgt.Generator(gate_share=0.4))
AGENT = jaxgt.Agent(12, 60, 20)


@functools.cache
def busy_history():
    observations, cumulants = busy_stream(STEPS)
    observations[:, 7] = np.random.default_rng(0).normal(5, 2, STEPS)
    params = BUSY.params(maturity=4, patience=10)
    return params, observations, cumulants, *history(BUSY, params, observations, cumulants)


def at(features, t):
    return jaxgt.Features(*(values[t] for values in features))


@pytest.mark.usefixtures("_quick_compiles")
def test_features_and_learning_match_numpy():
    params, observations, cumulants, info, after = busy_history()
    features = reference.Features(BUSY)
    learner = reference.Learner(params, np.arange(BUSY.num_features) >= SLOTS)
    for t in range(STEPS):
        old, new = features.step(observations[t], at(after, max(t - 1, 0)))
        prediction = learner.step(old, new, cumulants[t])
        assert np.abs(info.features[t] - new).max() < 1e-3, t
        assert info.prediction[t] == pytest.approx(prediction, abs=2e-3), t
        if (t + 1) % PERIOD == 0:
            learner.review()
            rows = np.flatnonzero(info.replaced[t]).tolist()
            features.forget(rows)
            learner.forget(rows)
            np.testing.assert_array_equal(after.admitted[t], learner.admitted > 0)
            np.testing.assert_allclose(after.step_size[t], learner.alpha, rtol=0.02)
    assert learner.admissions > 20
    stopped, gated = after.stop >= 0, after.pattern.any(axis=-1) & (after.source >= 0)
    for kind in (after.edge == 1, after.edge == -1, after.decay > 0, stopped, gated):
        assert np.any(kind[:-1] & (info.features[1:] > 0.1))


@pytest.mark.usefixtures("_quick_compiles")
def test_the_inspected_weights_give_the_prediction():
    *_, info, after = busy_history()
    products = np.sum(after.weight[:-1] * info.features[1:], axis=-1)
    np.testing.assert_allclose(products, info.prediction[1:], atol=1e-5)


@pytest.mark.usefixtures("_quick_compiles")
def test_slots_change_only_when_reported_and_never_lose_a_source():
    *_, info, after = busy_history()
    assert set(np.flatnonzero(info.replaced.any(axis=1)) % PERIOD) == {PERIOD - 1}
    assert not info.replaced[:, SLOTS:].any()
    gone = np.take_along_axis(info.replaced[1:], np.maximum(after.source[:-1], 0), axis=1)
    assert np.any(gone & (after.source[:-1] >= TRACES))  # an imprint took its traces along
    kept = ~info.replaced[1:]
    for name in ("live", "source", "decay", "edge", "delay", "width", "stop", "pattern"):
        values = getattr(after, name)
        np.testing.assert_array_equal(values[1:][kept], values[:-1][kept])
    for name in ("weight", "eligibility", "activation", "admitted", "age"):
        assert not getattr(after, name)[info.replaced | ~after.live].any(), name
    for t in range(PERIOD - 1, STEPS, PERIOD):
        readers = np.flatnonzero(after.source[t] >= 0)
        sources = after.source[t, readers]
        assert after.live[t, sources].all()
        assert np.all(info.replaced[t, readers] | ~info.replaced[t, sources])
        assert np.all((sources >= SLOTS) | (after.age[t, sources] >= after.age[t, readers]))
        patterns = np.c_[after.pattern[t], after.source[t]][after.pattern[t].any(axis=1)]
        assert len(np.unique(patterns, axis=0)) == len(patterns)


def final_error(observations, cumulants, **values):
    _, info = run(AGENT, *start(AGENT, imprint_capacity=0, **values), observations, cumulants)
    errors = np.asarray(info.prediction, np.float64) - returns(cumulants, np.float32(0.9))
    return np.sqrt(np.mean(errors[-40_000:-500] ** 2))


@functools.cache
def conditioning():
    return stream(jaxgt.TraceConditioning(), 200_000)


def test_it_comes_close_to_the_ideal_in_any_units():
    observations, cumulants = conditioning()
    ideal = 0.0821
    for scale, shift in [(1, 0), (1e-3, 0), (1e3, 0), (1, 1e3), (-1e-9, 0), (1e9, 1e9)]:
        error = final_error(scale * observations + shift, scale * cumulants + shift)
        assert 0.9 * ideal < error / abs(scale) < 1.12 * ideal, (scale, shift)


@pytest.mark.parametrize("step_size", [1e-4, 1, 1e6])
@pytest.mark.parametrize("meta_step_size", [0, 1, 1e6])
def test_no_step_size_diverges(step_size, meta_step_size):
    error = final_error(*conditioning(), step_size=step_size, meta_step_size=meta_step_size)
    assert error < (0.1 if step_size >= 1 else 0.386)  # the best constant's


def test_outliers_and_a_late_start_do_no_lasting_harm():
    observations, cumulants = (values + 1000 for values in conditioning())
    observations[:5], cumulants[:5] = np.nan, np.nan
    observations[[20_000, 90_000], 1] = 1e30, -1e30
    assert final_error(observations, cumulants) < 0.095


@pytest.mark.parametrize("trouble", ["glitches", "heavy tails", "drift"])
def test_a_troubled_cue_is_still_read(trouble):
    observations, cumulants = (values.copy() for values in conditioning())
    times = np.arange(len(cumulants))
    observations[:, 1] += {
        "glitches": 5 * (times % 30_000 > 29_996),
        "heavy tails": 0.05 * np.random.default_rng(0).standard_t(2, len(times)),
        "drift": 1e-4 * times,
    }[trouble]
    assert final_error(observations, cumulants) < (0.2 if trouble == "heavy tails" else 0.1)


def test_it_learns_patterning_by_finding_the_patterns():
    problem, timing = jaxgt.TracePatterning(6, 1, 5), {"isi": 5, "iti_min": 20, "iti_max": 30}
    observations, cumulants = stream(problem, 200_000, **timing)
    ideal, errors = problem.ideal(problem.params(**timing), 0.9).rmsre, []
    for capacity in (20, 0):
        params, state = start(AGENT, imprint_capacity=capacity)
        _, info = run(AGENT, params, state, observations, cumulants)
        errors += [np.std((info.prediction - returns(cumulants, 0.9))[-40_000:-500]) / ideal]
    assert errors[0] < 1.05 < 1.15 < errors[1]


def test_a_real_valued_input_is_remembered():
    observations = np.random.default_rng(0).normal(size=(200_000, 12)).astype(np.float32)
    cumulants = np.convolve(observations[:, 5], [0] * 10 + [0.2] * 5)[:200_000].astype(np.float32)
    response = np.sum(0.2 * 0.9 ** np.arange(10, 15))  # of the return to the next input
    unknowable = response / np.sqrt(1 - 0.81)
    avoidable = np.var(returns(cumulants, 0.9)) - unknowable**2
    assert 0 < final_error(observations, cumulants) ** 2 - unknowable**2 < 0.15 * avoidable


def test_each_of_many_predictions_gets_its_features_whatever_its_units():
    problem = jaxgt.TraceConditioning(num_distractors=1)
    parts = [stream(problem, 200_000, seed=isi, isi=isi) for isi in (6, 15)]
    scales, discounts = np.float32([1e4, 1e-4]), (0.8, 0.9)
    observations = np.hstack([observations for observations, _ in parts])
    cumulants = np.stack([cumulants for _, cumulants in parts], axis=1) * scales[None]
    cumulants[1000:3000, 0] = np.nan
    agent = jaxgt.Agent(6, 50, num_predictions=2)
    params, state = start(agent, discount=discounts)
    state, info = run(agent, params, state, observations, cumulants)
    assert info.paused.sum(axis=0).tolist() == [1990, 0]
    for k, isi in enumerate((6, 15)):
        errors = info.prediction[-40_000:, k] - returns(cumulants[-40_000:, k], discounts[k])
        ideal = problem.ideal(problem.params(isi=isi), discounts[k]).rmsre
        assert np.sqrt(np.mean(errors[:-500] ** 2)) < 1.15 * scales[k] * ideal
        top = jaxgt.describe(agent.inspect(params, state), prediction=k)[0]
        assert top.root - 50 in (3 * k, 3 * k + 1)

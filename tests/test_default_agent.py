"""The default agent: against NumPy, its invariants, and what it learns."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.search.tester import Standing
from tests import reference
from tests.helpers import busy_stream, history, returns, run, start, stream

TRACES, IMPRINTS, PERIOD, STEPS = 24, 8, 10, 6000
SLOTS = TRACES + IMPRINTS
BUSY = jaxgt.Agent(8, TRACES, IMPRINTS, period=PERIOD, generator=jaxgt.Generator(gate_share=0.4))
CONDITIONER = jaxgt.Agent(12, 60)


@functools.cache
def busy_history():
    observations, cumulants = busy_stream(STEPS)
    observations[:, 7] = np.random.default_rng(0).normal(5, 2, STEPS)
    params = BUSY.params(maturity=4, patience=10)
    return params, observations, cumulants, *history(BUSY, params, observations, cumulants)


def at(features, t):
    return jaxgt.Features(*(values[t] for values in features))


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


def test_the_inspected_weights_give_the_prediction():
    *_, info, after = busy_history()
    products = np.sum(after.weight[:-1] * info.features[1:], axis=-1)
    np.testing.assert_allclose(products, info.prediction[1:], atol=1e-5)


def test_slots_change_only_when_reported_and_never_lose_a_source():
    *_, info, after = busy_history()
    assert set(np.flatnonzero(info.replaced.any(axis=1)) % PERIOD) == {PERIOD - 1}
    assert not info.replaced[:, SLOTS:].any()
    assert info.replaced[1000:, :TRACES].sum(axis=1).max() > 3  # an imprint took its traces along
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


def test_no_slot_is_held_by_a_feature_that_has_gone():
    params, observations, cumulants, *_ = busy_history()
    state, _ = run(BUSY, params, start(BUSY)[1], observations, cumulants)
    described = {f.row: f for f in jaxgt.describe(BUSY.inspect(params, state))}
    source, expected = np.asarray(BUSY.inspect(params, state).source), np.zeros(SLOTS + 8, int)
    for row in np.flatnonzero((source >= 0) & (source < TRACES)):
        expected[source[row]] += 1
        expected[described[source[row]].root] += described[row].kind == "imprint"
    assert expected.any()
    np.testing.assert_array_equal(state._ledger.holds, expected)


def final_error(observations, cumulants, **values):
    _, info = run(CONDITIONER, *start(CONDITIONER, **values), observations, cumulants)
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


def test_a_real_valued_input_is_remembered():
    observations = np.random.default_rng(0).normal(size=(200_000, 12)).astype(np.float32)
    cumulants = np.convolve(observations[:, 5], [0] * 10 + [0.2] * 5)[:200_000].astype(np.float32)
    response = np.sum(0.2 * 0.9 ** np.arange(10, 15))  # of the return to the next input
    unknowable = response / np.sqrt(1 - 0.81)
    avoidable = np.var(returns(cumulants, 0.9)) - unknowable**2
    assert 0 < final_error(observations, cumulants) ** 2 - unknowable**2 < 0.15 * avoidable


def test_a_discount_of_0_ends_an_episode():
    """Each episode has 5 steps with a cumulant of 1, undiscounted, and starts with a cue."""
    agent, clock = CONDITIONER, np.arange(60_000) % 6
    params, state = start(agent)

    def step(state, clock):
        now = params._replace(discount=jnp.float32(clock < 5))
        cue = jnp.zeros(12).at[0].set(clock == 0)
        state, info = agent.step(now, state, cue, 1.0, reset=clock == 0)
        return state, info.prediction

    predictions = jax.lax.scan(step, state, clock)[1]
    np.testing.assert_allclose(predictions[-6:-1], [5, 4, 3, 2, 1], atol=0.1)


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


@pytest.mark.usefixtures("_quick_compiles")
class TestParts:
    def test_capacity_may_grow_mid_run_but_keeps_filled_slots(self):
        _, state = start(BUSY)
        for capacity, live in ((5, 5), (12, 12), (3, 12)):
            params = BUSY.params(trace_capacity=capacity, imprint_capacity=0)
            state, _ = run(BUSY, params, state, *busy_stream(400))
            assert np.flatnonzero(BUSY.inspect(params, state).live[:SLOTS]).tolist() == [
                *range(live)
            ]

    @pytest.mark.parametrize("slots", [(0, 0), (0, 3), (1, 0)])
    def test_either_pool_may_be_missing(self, slots):
        agent = jaxgt.Agent(8, *slots, period=PERIOD)
        params, state = start(agent)
        state, info = run(agent, params, state, *busy_stream(400))
        assert agent.inspect(params, state).live.all()
        assert np.isfinite(info.prediction).all()

    def test_unsound_proposals_are_dropped(self):
        @dataclasses.dataclass(frozen=True)
        class Careless:
            def trace(self, key, outlook):
                first = outlook.inputs[0]
                proposals = [
                    outlook.deep_trace(first, 0.25),
                    outlook.deep_trace(first, 1.5),
                    outlook.deep_trace(first, jnp.nan),
                    outlook.deep_trace(-1, 0.5),
                    outlook.deep_trace(999, 0.5),
                    outlook.deep_trace(outlook.imprints[0], 0.5),
                    outlook.timer(outlook.edge(first), 3, 0),
                    outlook.timer(outlook.edge(first), 3, 1, stop=jnp.int32(0)),
                ]
                which = jax.random.randint(key, (), 0, len(proposals))
                return jax.tree.map(lambda *fields: jnp.stack(fields)[which], *proposals)

            def imprint(self, key, outlook):
                return outlook.imprint(jnp.ones(8), gate=outlook.inputs[0])

        agent = jaxgt.Agent(8, 6, 2, period=PERIOD, generator=Careless())
        params, state = start(agent)
        features = agent.inspect(params, run(agent, params, state, *busy_stream(400))[0])
        assert features.source[:8].tolist() == [8] * 6 + [-1] * 2
        assert features.decay[:6].tolist() == [0.25] * 6


def test_the_tester_by_hand():
    """Slots: young, promising, failed, long failed, settling, weak, strong, empty."""
    standing = Standing(
        live=np.arange(8) < 7,
        admitted=np.array([0, 0, 0, 0, 1, 1, 1, 0], bool),
        utility=np.float32([0, 0, 0, 0, 0.125, 0.25, 0.5, 0]),
        evidence=np.float32([0, 1, 0.1, 1, 0, 0, 0, 0]),
        age=np.float32([11, 99, 12, 101, 100, 100, 100, 0]),
        tenure=np.float32([0, 0, 0, 0, 55, 57, 90, 0]),
    )
    ranks = jaxgt.Tester().rank(BUSY.params(), standing)[:7]
    assert ranks.tolist() == [np.inf, np.inf, -12, -101, np.inf, 0.25, 0.5]
    ranks = jaxgt.Tester().rank(BUSY.params(protection=0.6), standing)[:7]
    assert ranks.tolist() == [np.inf, np.inf, -12, -101, np.inf, np.inf, np.inf]

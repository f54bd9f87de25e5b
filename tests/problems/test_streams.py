import functools

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

import jaxgt

pytestmark = pytest.mark.usefixtures("_quick_compiles")
STEPS = 300_000
CONDITIONING, PATTERNING = jaxgt.TraceConditioning(), jaxgt.TracePatterning(5, 4, 3)
NOISY = jaxgt.NoisyPatterning(num_distractors=3)


@functools.partial(jax.jit, static_argnums=0)
def _simulate(problem, params):
    def step(state, _):
        state, sample = problem.step(params, state)
        return state, (state, *sample)

    return jax.lax.scan(step, problem.init(params, jax.random.key(0)), length=STEPS)[1]


def simulate(problem, **values):
    """Every step's state, observation and cumulant. A problem compiles once, for all tests."""
    return jax.device_get(_simulate(problem, problem.params(**values)))


def onsets(signal):
    return np.flatnonzero(np.diff(signal, prepend=0) > 0)


def durations(signal):
    ends = np.flatnonzero(np.diff(signal) < 0) + 1
    return set((ends - onsets(signal)[: len(ends)]).tolist())


def assert_uniform(values, expected):
    seen, counts = np.unique(values, return_counts=True)
    assert seen.tolist() == list(expected)
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize(("isi", "spread"), [(10, 0), (30, 10)])
def test_conditioning_keeps_its_timing(isi, spread):
    _, observations, cumulants = simulate(CONDITIONING, isi=isi, isi_spread=spread)
    us, cs = observations[:, :2].T
    np.testing.assert_array_equal(cumulants, us)
    assert (onsets(cs)[0], durations(cs), durations(us)) == (0, {4}, {2})
    starts, rewards = onsets(cs)[:2000], onsets(us)[:2000]
    assert set(rewards - starts) == set(range(isi - spread, isi + spread + 1))
    assert_uniform(starts[1:] - rewards[:-1], range(80, 121))


def test_distractor_k_starts_with_chance_one_in_10k():
    _, observations, _ = simulate(CONDITIONING)
    for k, signal in enumerate(observations[:, 2:].T, start=1):
        assert durations(signal) == {4}
        after_off = signal[1:][signal[:-1] == 0]
        assert stats.binomtest(int(after_off.sum()), len(after_off), 0.1 / k).pvalue > 1e-4


@pytest.mark.parametrize(("problem", "noise"), [(NOISY, 0), (PATTERNING, 0.1)])
def test_patterning_shows_each_cue_as_often_as_it_should(problem, noise):
    num_cs, num_patterns = problem.num_cs, problem.num_patterns
    values = {"iti_min": 10, "iti_max": 10, "noise": noise, "pattern_probability": 0.3}
    states, observations, _ = simulate(problem, isi=10, **values)
    trials = observations.reshape(-1, 20, problem.num_inputs)
    patterns = np.asarray(jax.jit(problem.patterns)(jax.tree.map(lambda leaf: leaf[0], states)))
    assert patterns.sum(axis=1).tolist() == [num_cs // 2] * num_patterns

    assert np.all(trials[:, :4, 1:] == trials[:, :1, 1:])
    assert not trials[:, 4:, 1:].any()
    assert set(np.nonzero(trials[:, :, 0])[1]) == {10, 11}
    place_values = 2 ** np.arange(num_cs)
    codes, wanted = trials[:, 0, 1 : 1 + num_cs] @ place_values, set(patterns @ place_values)
    matches = np.isin(codes, list(wanted))
    assert set(codes[matches]) == wanted
    assert len(wanted) == num_patterns
    assert_uniform(codes[~matches], sorted(set(range(2**num_cs)) - wanted))
    assert matches.mean() == pytest.approx(0.3, abs=0.015)
    assert np.mean(matches != trials[:, 10, 0]) == pytest.approx(noise, rel=0.1)
    assert_uniform(trials[:, 0, -3:] @ [1, 2, 4], range(8))


@pytest.mark.parametrize(("num_cs", "num_patterns", "num_sets"), [(6, 1, 20), (4, 2, 15)])
def test_the_seed_draws_any_set_of_patterns(num_cs, num_patterns, num_sets):
    problem = jaxgt.TracePatterning(num_cs, num_patterns)
    params = problem.params()
    draw = jax.vmap(lambda seed: problem.patterns(problem.init(params, jax.random.key(seed))))
    patterns = np.asarray(jax.jit(draw)(np.arange(2000))).reshape(2000, -1)
    assert_uniform(np.unique(patterns, axis=0, return_inverse=True)[1], range(num_sets))


def test_in_noisy_patterning_the_us_follows_at_once():
    _, observations, cumulants = simulate(NOISY, pattern_probability=1)
    assert np.flatnonzero(observations[:10, 1:].any(axis=1)).tolist() == [0, 1, 2, 3]
    assert np.flatnonzero(cumulants[:10]).tolist() == [4, 5]


@pytest.mark.parametrize("problem", [CONDITIONING, PATTERNING])
def test_each_stimulus_has_its_own_duration(problem):
    _, observations, _ = simulate(problem, us_duration=3, cs_duration=5, distractor_duration=7)
    for name, values in zip(problem.input_names, observations.T, strict=True):
        assert durations(values) == {{"U": 3, "C": 5, "D": 7}[name[0]]}


def test_patterning_shows_a_distractor_as_often_as_it_should():
    states, observations, _ = simulate(PATTERNING, distractor_probability=0.2)
    assert observations[states.clock == 0, -3:].mean() == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize("problem", [CONDITIONING, PATTERNING])
def test_x64_changes_no_dtype(problem):
    def dtypes():
        state = jax.eval_shape(lambda: problem.init(problem.params(), jax.random.key(0)))
        stepped = jax.eval_shape(problem.step, problem.params(), state)
        return [leaf.dtype for leaf in jax.tree.leaves((state, stepped))]

    expected = dtypes()
    with jax.enable_x64():
        assert dtypes() == expected


@pytest.mark.parametrize(
    ("problem", "isi", "rmsre"),
    [
        (jaxgt.TraceConditioning(), 10, 0.0821),
        (jaxgt.TraceConditioning(), 20, 0.0796),
        (jaxgt.TraceConditioning(), 30, 0.0726),
        (jaxgt.TracePatterning(), 10, 0.0833),
    ],
)
def test_the_ideal_predictors_known_errors(problem, isi, rmsre):
    assert problem.ideal(problem.params(isi=isi)).rmsre == pytest.approx(rmsre, abs=5e-5)


@pytest.mark.parametrize(
    ("problem", "values"),
    [
        (CONDITIONING, {"isi": 15, "isi_spread": 5, "iti_min": 10, "iti_max": 30}),
        (PATTERNING, {"isi_spread": 3, "noise": 0.1, "iti_min": 4, "iti_max": 30}),
        (NOISY, {"pattern_probability": 0.8, "us_duration": 5, "iti_min": 20, "iti_max": 30}),
    ],
)
def test_the_ideal_predictor_is_unbiased_and_has_the_error_it_claims(problem, values):
    params = problem.params(**values)
    ideal, (states, _, cumulants) = problem.ideal(params), simulate(problem, **values)
    predictions = np.asarray(jax.jit(ideal.predict)(states))
    returns = lfilter([0, 1], [1, -problem.discount(params)], cumulants[::-1])[::-1]
    errors = (returns - predictions)[:-500]
    assert np.mean(errors**2) == pytest.approx(ideal.msre, rel=0.04)
    assert abs(np.corrcoef(errors, predictions[:-500])[0, 1]) < 0.02


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: jaxgt.TraceConditioning().params(isi=0), "isi is 0"),
        (lambda: jaxgt.TraceConditioning().params(isi=2.5), "whole number"),
        (lambda: jaxgt.TraceConditioning().params(isi_spread=10), "isi_spread must be below isi"),
        (lambda: jaxgt.TraceConditioning().params(iti_max=50), "iti_min is 80, iti_max is 50"),
        (lambda: jaxgt.TraceConditioning().params(us_duration=81), "at most iti_min"),
        (lambda: jaxgt.TraceConditioning().params(cs_duration=88, isi_spread=2), "must be below"),
        (lambda: CONDITIONING.ideal(CONDITIONING.params(), 1), r"needs one in \[0, 1\)"),
        (lambda: jaxgt.TraceConditioning().params(noise=0.1), "unknown parameter 'noise'"),
        (lambda: jaxgt.TracePatterning().params(noise=2), "noise is 2"),
        (lambda: jaxgt.TracePatterning(num_cs=4, num_patterns=7), r"num_patterns is 7.*\[1, 6\]"),
    ],
)
def test_bad_input(mistake, message):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        mistake()

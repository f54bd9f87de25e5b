"""What must hold at every step, whatever the seed."""

import functools

import numpy as np
import pytest

import jaxgt
from tests.helpers import busy_stream, history

TRACES, IMPRINTS = 20, 6
SLOTS = TRACES + IMPRINTS
AGENTS = {
    "thesis": jaxgt.Agent.thesis(8, TRACES, IMPRINTS),
    "paced": jaxgt.Agent.paced(8, TRACES, IMPRINTS, period=5),
    "with-holes": jaxgt.Agent.thesis(8, TRACES, IMPRINTS, generate_per_round=1, remove_per_round=3),
}
pytestmark = [pytest.mark.parametrize("name", AGENTS), pytest.mark.parametrize("seed", range(3))]


@functools.cache
def steps_of(name, seed, sign=1):
    agent, (observations, cumulants) = AGENTS[name], busy_stream(1500, seed)
    params = agent.params(meta_step_size=0.1, protection=[0.5, 0.2, 0.7][seed])
    return history(agent, params, observations, sign * cumulants, seed)


def test_a_source_is_never_removed(name, seed):
    info, after = steps_of(name, seed)
    assert info.replaced[100:].sum() > 100
    for t in range(1, len(after.source)):
        sources = after.source[t - 1][after.source[t - 1] >= 0]
        assert not info.replaced[t, sources].any()
        assert after.live[t, after.source[t][after.source[t] >= 0]].all()


def test_dependants_are_counted_right(name, seed):
    _, after = steps_of(name, seed)
    for sources, counts in zip(after.source, after.dependants, strict=True):
        assert counts.tolist() == np.bincount(sources[sources >= 0], minlength=len(counts)).tolist()


def test_an_empty_slot_contributes_nothing(name, seed):
    info, after = steps_of(name, seed)
    empty = ~after.live
    assert empty[100:].any()
    for values in (after.activation, after.weight, after.eligibility, after.utility):
        assert not values[empty].any()
    assert not info.features[empty & ~info.replaced].any()
    weighted = np.sum(after.weight[:-1] * info.features[1:] * after.live[:-1], axis=1)
    np.testing.assert_allclose(info.prediction[1:], weighted, atol=1e-5)


def test_a_reused_slot_inherits_nothing(name, seed):
    info, after = steps_of(name, seed)
    new = (info.replaced & after.live)[:, :TRACES]
    assert np.any(new[1:] & (after.weight[:-1, :TRACES] != 0)) or name == "with-holes"
    for values in (after.activation, after.weight, after.eligibility, after.age):
        assert not values[:, :TRACES][new].any()
    assert np.all(after.step_size[:, :TRACES][new] == np.float32(0.01))
    # An inherited meta-trace would move the step-size as soon as there is eligibility.
    assert np.all(after.step_size[:, :TRACES][after.age[:, :TRACES] <= 2] == np.float32(0.01))


def test_no_two_imprints_are_alike(name, seed):
    _, after = steps_of(name, seed)
    assert after.live[-1, TRACES:SLOTS].sum() >= 3
    for patterns, live in zip(after.pattern, after.live, strict=True):
        held = patterns[TRACES:SLOTS][live[TRACES:SLOTS]]
        assert len(np.unique(held, axis=0)) == len(held)
        assert (held > 0).any(axis=1).all()
        assert not held[:, 0].any()


def test_negating_the_cumulant_negates_predictions_and_keeps_step_sizes(name, seed):
    (info, after), (negated_info, negated) = steps_of(name, seed), steps_of(name, seed, -1)
    assert np.ptp(after.step_size[-1]) > 0
    np.testing.assert_array_equal(negated_info.prediction, -info.prediction)
    np.testing.assert_array_equal(negated.step_size, after.step_size)


def test_age_counts_steps_since_the_slot_was_filled(name, seed):
    info, after = steps_of(name, seed)
    for slot in np.flatnonzero(after.live[-1, :TRACES]):
        born = np.flatnonzero(info.replaced[:, slot])[-1]
        assert after.age[-1, slot] == len(after.age) - 1 - born

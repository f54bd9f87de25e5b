"""The kernel's own source, built for one thread and for an emulated warp, against `step`."""

import functools

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.kernels import host, kernel
from jaxgt.study.backends import choose_backend, run_chunk
from jaxgt.study.engine import BlockShape, Engine
from tests.helpers import SHORT_TRIALS
from tests.kernels.builds import build_warp, needs_compiler, needs_fibers

pytestmark = [needs_compiler, pytest.mark.usefixtures("_quick_compiles")]

FLIPPED = {
    **{"period": 3, "onsets": False, "weighted": True, "weakest_first": True, "inherit": True},
    **{"need_positive": False, "bias": False, "exact_imprints": False, "fallback_inputs": 2},
    **{"generate_per_round": 1, "remove_per_round": 3, "not_imprintable": (0, 2)},
}
# Pools end in the middle of a warp, and a thread holds several rows.
CASES = {
    "thesis": (jaxgt.Agent.thesis(12, 27, 9), jaxgt.TraceConditioning()),
    "switches": (jaxgt.Agent.thesis(9, 37, 6, **FLIPPED), jaxgt.NoisyPatterning(5, 3, 3)),
    "fixed": (jaxgt.Agent.thesis(2, 10, fixed=True), jaxgt.TraceConditioning(0)),
}
LANES = {
    "TIDBD": {"meta_step_size": 0.1, "isi_spread": 2},
    "TD": {"meta_step_size": 0, "step_size": 0.03, "lambda_": 0.5, "protection": 0.2},
    "small": {"trace_capacity": 7, "protection": 0.8, "utility_decay": 0.9, "selection_noise": 0},
    "large weights": {"step_size": 2, "meta_step_size": 0},
    "NaN": {"step_size": 1e30},
}
CHUNKS = np.array([[1, 0, 0], [20, 7, 0], [13, 20, 20], [0, 0, 0], *[[20, 20, 19]] * 8], np.int32)
WEIGHTS = "carry.state.agent._learner.weights"
BUILDS = {
    "host": host.build,
    "sm_90": build_warp,
    "sm_75": functools.partial(build_warp, architecture=750),  # reduces by shuffles
}


@functools.cache
def plain_chunks(case):
    """The engine, lanes and params, and what goes into and comes out of each chunk."""
    settings = SHORT_TRIALS | ({"noise": 0.3} if case == "switches" else {})
    study = jaxgt.prediction_study(
        *CASES[case], {"lane": LANES}, settings=settings, seeds=2, steps=1
    )
    lanes = study._lanes
    block = BlockShape(tuple(jax.devices("cpu")[:1]), 1, len(lanes), on_cpu=True)
    engine = Engine(lanes[0].setting.job, block, int(CHUNKS.max()))
    params = jax.tree.map(lambda *x: np.stack(x), *(lane.setting.params for lane in lanes))
    carry = jax.device_get(engine.program("start")(params, np.arange(len(lanes), dtype=np.uint32)))
    chunks = []
    for lengths in CHUNKS:
        after = run_chunk(engine, params, carry, lengths)
        chunks.append((carry, lengths, after))
        carry = {name: after[name] for name in carry}
    return engine, lanes, params, chunks


def differences(actual, expected, lane):
    """The arrays that differ in a lane by more than rounding."""
    names = []
    for name in expected:
        ours, theirs = actual[name][lane], expected[name][lane]
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
        scale = np.abs(theirs).max(initial=0) if theirs.dtype.kind == "f" else 0
        if not np.allclose(ours, theirs, rtol=0, atol=1e-4 * scale + 1e-8):
            names.append(name)
    return names


@pytest.mark.parametrize(
    ("case", "build"),
    [
        ("thesis", "host"),
        pytest.param("thesis", "sm_75", marks=needs_fibers),
        ("switches", "host"),
        pytest.param("switches", "sm_90", marks=needs_fibers),
        ("fixed", "host"),
    ],
)
def test_each_chunk_ends_as_it_does_by_step(case, build, monkeypatch):
    engine, lanes, params, chunks = plain_chunks(case)
    monkeypatch.setattr(kernel, "build", lambda text, device: BUILDS[build](text))
    backend = choose_backend("kernel", engine, lanes, print)
    unlike = []
    for number, (carry, lengths, expected) in enumerate(chunks):
        actual = run_chunk(backend, params, carry, lengths)
        assert actual.keys() == expected.keys()
        np.testing.assert_array_equal(actual["diverged"], expected["diverged"])
        for name in carry:  # a lane that has stopped stays as it was
            stopped = carry["carry.diverged"]
            np.testing.assert_array_equal(actual[name][stopped], carry[name][stopped], name)
        for lane in np.flatnonzero(np.abs(expected[WEIGHTS]).max(axis=1) < 1e15):
            if names := differences(actual, expected, lane):
                unlike.append((number, lane, names))
    assert len(unlike) <= 1, unlike  # a last bit may tip one search

    last = chunks[-1][2]
    assert last["carry.diverged"].tolist() == [False] * 6 + [True] * 4
    assert np.isnan(last[WEIGHTS][-2:]).any(axis=1).all()
    agent = CASES[case][0]
    for pool, size in (("trace", agent.max_traces), ("imprint", agent.max_imprints)):
        if size and not agent.fixed:
            name = f"carry.state.agent._structure.{pool}_pool.age"
            assert sum((after[name] < before[name]).sum() for before, _, after in chunks) > 20

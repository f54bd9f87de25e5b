import functools

import chex
import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.study.engine import Engine
from tests.helpers import assert_same_results, returns, run, start
from tests.study.toys import SMALL, Counter, Echo, Ramp, Shifted, echo_study, small_study

pytestmark = pytest.mark.usefixtures("_quick_compiles")
GRID = {"step_size": [0.01, 50.0, 0.03], "meta_step_size": [0, 0.05]}
STUDIES = {
    "kernel": lambda: small_study(GRID),
    "plain": lambda: echo_study({"level": [0, np.inf, 3], "slope": [0, 0.001]}),
}


@functools.cache
def grid_result(backend="kernel"):
    return STUDIES[backend]().run(progress=False)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("discount", [0, 0.9, 0.999])
def test_binned_error_agrees_with_float64(discount, offset):
    level = offset / (1 - float(np.float32(discount)))
    settings = {"discount": discount, "offset": offset, "level": level}
    study = jaxgt.prediction_study(
        Echo(), Shifted(), seeds=1, steps=4321, settings=settings, record=slice(None)
    )
    result = study.run(progress=False).select(seed=0)
    predictions = result["recorded_prediction"].astype(np.float64)
    targets = returns(result["recorded_cumulant"], np.float32(discount), last=predictions[-1])
    squares = (predictions - targets) ** 2
    assert result["bin_ends"].tolist() == [1000, 2000, 3000, 3889, 4000, 4321]
    expected = [part.mean() for part in np.split(squares, result["bin_ends"][:-1])]
    tolerance = 1e-2 if (offset, discount) == (1000, 0.999) else 1e-3
    np.testing.assert_allclose(result["binned_msre"], expected, rtol=tolerance)
    assert result["msre"] == pytest.approx(squares.mean(), rel=tolerance)
    assert result["final_rmsre"] == pytest.approx(np.sqrt(squares[-432:].mean()), rel=tolerance)


def test_a_study_runs_what_a_plain_scan_runs():
    window = slice(1500, 2600)
    whole = small_study(seeds=[7], record=slice(None)).run(progress=False).select(seed=7)
    part = small_study(seeds=[7], record=window, keep_state=True).run(progress=False)

    params = SMALL.params()
    state = SMALL.init(params, jax.random.split(jax.random.key(7))[1])
    last, info = run(
        SMALL, params, state, whole["recorded_observation"], whole["recorded_cumulant"]
    )
    np.testing.assert_allclose(part["recorded_prediction"][0], info.prediction[window], atol=1e-5)
    kept, expected = SMALL.inspect(params, part.state(like=state)), SMALL.inspect(params, last)
    chex.assert_trees_all_equal((kept.source, kept.age), (expected.source, expected.age))
    np.testing.assert_allclose(kept.weight, expected.weight, atol=1e-5)


def test_a_probe_sees_the_end_of_each_bin():
    def probe(run):
        return {"key": jax.random.key_data(run.state), "level": run.params["level"]}

    study = echo_study({"level": [5]}, seeds=[7], steps=3, bin_size=1, probe=probe)
    result, key = study.run(progress=False), jax.random.split(jax.random.key(7))[1]
    for seen in result["key"][0, 0]:
        key = jax.random.split(key)[0]
        np.testing.assert_array_equal(seen, jax.random.key_data(key))
    assert result["level"].tolist() == [[[5] * 3]]


def test_a_run_in_a_grid_is_the_run_alone():
    alone = small_study(settings={"step_size": 0.03, "meta_step_size": 0.05}, seeds=[2])
    inside = grid_result().select(step_size=0.03, meta_step_size=0.05, seed=2)
    assert_same_results(inside, alone.run(progress=False).select(seed=2))


@pytest.mark.parametrize(
    "options", [{"width": 4}, {"width": 100}, {"chunk_steps": 1}, {"devices": 1}], ids=str
)
@pytest.mark.parametrize("backend", STUDIES)
def test_width_chunks_and_devices_do_not_change_the_statistics(options, backend):
    if "devices" in options:
        options = {"devices": jax.devices()[:1]}
    result, expected = STUDIES[backend]().run(progress=False, **options), grid_result(backend)
    np.testing.assert_array_equal(result["steps"], expected["steps"])
    np.testing.assert_allclose(result["binned_msre"], expected["binned_msre"], rtol=1e-4)


def test_divergence_is_a_result():
    result = grid_result()
    assert result["diverged"].all(axis=(1, 2)).tolist() == [False, True, False]
    np.testing.assert_array_equal(np.isnan(result["msre"]), result["diverged"])
    assert result.best("msre")["step_size"] != 50


def test_a_traced_grid_is_one_compilation_and_a_static_axis_one_a_value(monkeypatch):
    chex.clear_trace_counter()
    monkeypatch.setattr(Engine, "advance_lane", chex.assert_max_traces(Engine.advance_lane, n=3))
    echo_study({"level": [0.1, 0.2], "slope": [5, 6]}, steps=7).run(progress=False)
    echo_study({"noise": [0.1], "discount": [0.9], "level": [0, 1]}, steps=7).run(progress=False)
    echo_study({"num_inputs": [2, 3], "level": [0.1, 0.2]}, steps=7).run(progress=False)
    with pytest.raises(AssertionError, match="traced > 3 times"):
        echo_study({"num_inputs": [4]}, steps=7).run(progress=False)
    lanes = small_study({"trace_capacity": [3, 7], "period": [2, 3], "lambda_": [0, 1]})._lanes
    assert len({lane.group for lane in lanes}) == 2


def test_tied_values_and_runs_of_different_lengths():
    grid = {"isi": {5: {"isi": 5, "trace_capacity": 4}, 20: {"isi": 20, "trace_capacity": 16}}}
    result = small_study(grid, steps=None, trials=25).run(progress=False)
    assert result["steps"][:, 0].tolist() == [25 * 105, 25 * 120]
    agents = [setting["params"]["agent"] for setting in result.settings]
    assert [(a["discount"], a["trace_capacity"]) for a in agents] == [(0.8, 4), (0.95, 16)]
    assert result.settings[0]["job"]["agent"]["name"] == "thesis"


def test_every_setting_sees_the_same_stream_and_each_seed_its_own():
    result = small_study({"step_size": [0, 0.1]}, record=slice(None)).run(progress=False)
    seen = result["recorded_observation"]
    np.testing.assert_array_equal(seen[0], seen[1])
    assert np.any(seen[0, 0] != seen[0, 1])


def test_any_job_is_averaged_and_stops_once_it_has_diverged():
    steps = []
    job = Counter(log=lambda: steps.append(1))
    study = jaxgt.Study(
        lambda limit: jaxgt.Setting(job, limit, 50, 10), {"limit": [15, 99]}, seeds=1
    )
    result = study.run(progress=False, devices=jax.devices()[:1]).select(seed=0)
    assert len(steps) == 20 + 50
    assert (result["diverged"].tolist(), result["steps"].tolist()) == ([True, False], [10, 50])
    np.testing.assert_array_equal(result["count"], [np.nan, 25.5])
    expected = [[5.5, *[np.nan] * 4], [5.5, 15.5, 25.5, 35.5, 45.5]]
    np.testing.assert_array_equal(result["binned_count"], expected)


def test_a_wide_block_stops_once_all_its_lanes_have_diverged():
    study = jaxgt.Study(lambda: jaxgt.Setting(Counter(), 5, 10**11, 10**6), seeds=4)
    assert study.run(progress=False, width=2)["diverged"].all()  # or else it would take minutes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 0}, "seeds is 0"),
        ({"seeds": [1, 1]}, "each once"),
        ({"seeds": [-1]}, "a seed is -1"),
        ({"trials": 5}, "either trials or steps"),
        ({"steps": 0}, "steps is 0"),
        ({"bin_size": 0}, "bin_size is 0"),
        ({"record": slice(5000, None)}, "pass a slice of the 3000 steps"),
        ({"grid": {"stepsize": [1]}}, "did you mean 'step_size'"),
        ({"grid": {"step_size": 0.1}}, r"pass a list, such as \[0.1\]"),
        ({"grid": {"step_size": []}}, "one or more values"),
        ({"grid": {"step_size": [0.1, -1]}}, "step_size is -1"),
        ({"grid": {"seed": [1]}}, "pass seeds="),
        ({"grid": {"agent": [SMALL]}}, "name each value"),
        ({"grid": {"isi": [5], "task": {"a": {"isi": 6}}}}, "both set 'isi'"),
        ({"settings": {"problem": jaxgt.TraceConditioning(2)}}, "pass num_inputs=4"),
        ({"settings": {"isi": [10, 20]}}, "make it an axis"),
        ({"record": slice(-1e1, None)}, "pass a slice"),
        ({"settings": {"agent": jaxgt.Agent}}, "pass an object with params, init and step"),
        ({"settings": {"problem": Shifted()}}, "no discount of its own"),
        (
            {"settings": {"agent": Echo(), "problem": jaxgt.TracePatterning(), "noise": 0}},
            "write 'agent.noise' or 'problem.noise'",
        ),
    ],
)
def test_bad_input_is_refused_before_anything_runs(options, message):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        small_study(**options)


@pytest.mark.parametrize(
    ("probe", "message"),
    [
        (lambda run: {"msre": 1.0}, "already have a 'msre'"),
        (lambda run: {"steps": 1.0}, "already have a 'steps'"),
        (lambda run: 1.0, "flat dict"),
        (lambda run: {"a": {"b": 1.0}}, "flat dict"),
    ],
)
def test_a_probe_may_not_hide_or_lose_an_array(probe, message):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        echo_study(probe=probe).run()


def test_inputs_follow_the_problem_and_a_kept_state_fits_only_its_own_agent():
    agents = [jaxgt.DesignedAgent(inputs, "presence") for inputs in (2, 3, 12)]
    grid = {"problem.num_inputs": [2, 3]}
    options = {"seeds": 1, "steps": 20, "settings": {"discount": 0.5}, "keep_state": True}
    study = jaxgt.prediction_study(agents[2], Ramp(12), grid, **options)
    result = study.run(progress=False)
    small, large = (start(agent)[1] for agent in agents[:2])
    assert result.select(**{"problem.num_inputs": 2}).state(small)._weights.shape == (3,)
    for inputs, like in ((2, large), (3, small)):
        with pytest.raises(jaxgt.JaxgtError, match="pass one of its own agent"):
            result.select(**{"problem.num_inputs": inputs}).state(like)

"""Outputs that exist at only some steps, lists of settings, and the callback."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.io import archive
from jaxgt.study.job import GAPS
from tests.study.toys import Counter, echo_study

pytestmark = pytest.mark.usefixtures("_quick_compiles")


@dataclasses.dataclass(frozen=True)
class Episodic(jaxgt.Job):
    """Puts out the time at every `period`-th step up to `last`, and NaN at the others."""

    chunk_steps = 4

    def init(self, params, key):
        return jnp.float32(0)

    def step(self, params, time):
        time += 1
        due = (time % params["period"] == 0) & (time <= params["last"])
        return time, {"score": jnp.where(due, time, jnp.nan)}


def episodic(grid, seeds=1):
    def setting(period=1, last=12, name=None):
        return jaxgt.Setting(Episodic(), {"period": period, "last": last}, steps=12, bin_size=4)

    return jaxgt.Study(setting, grid, seeds=seeds)


@pytest.mark.filterwarnings("error")
def test_steps_without_a_value_are_left_out():
    result = episodic({"period": [1, 3, 4, 9]}).run().select(seed=0)
    assert result["score"].tolist() == [6.5, 7.5, 8, 9]
    expected = [[2.5, 6.5, 10.5], [3, 6, 10.5], [4, 8, 12], [np.nan, np.nan, 9]]
    np.testing.assert_array_equal(result["binned_score"], expected)


def test_an_output_that_blows_up_or_never_comes_is_nan_with_a_warning():
    with pytest.warns(UserWarning, match="'score' is NaN or infinite in 3 of 4 runs"):
        result = episodic(
            [{"last": 6}, {"last": 8}, {"period": 13}, {"period": 2, "last": 6}]
        ).run()
    np.testing.assert_array_equal(result["score"][:, 0], [np.nan, np.nan, np.nan, 4])
    np.testing.assert_array_equal(result["binned_score"][0, 0], [2.5, np.nan, np.nan])


def stop_at(step):
    def callback(report):
        if report.step == step:
            raise ConnectionError

    return callback


def test_a_failing_callback_loses_nothing_even_in_the_released_layout(tmp_path):
    with pytest.raises(ConnectionError):
        episodic({}).run(tmp_path, callback=stop_at(8))
    (path,) = tmp_path.glob("runs-*.npz")
    header, arrays = archive.read(path, "checkpoint")
    header = {
        name: header[name] for name in ("runs", "finished", "seconds", "versions", "settings")
    }
    archive.write(path, "checkpoint", header, {n: v for n, v in arrays.items() if GAPS not in n})
    reports = []
    assert episodic({}).run(tmp_path, callback=reports.append)["score"] == 6.5
    assert reports == [({"seed": 0}, 12, {"binned_score": 10.5}, False)]


def test_the_callback_hears_of_each_bin_once_and_of_a_divergence():
    def setting(limit, twin):
        return jaxgt.Setting(Counter(), limit, steps=25, bin_size=10)

    reports, study = [], jaxgt.Study(setting, {"limit": [15, 99], "twin": ["a", "b"]}, seeds=[3])
    study.run(callback=reports.append, chunk_steps=20)

    def told(limit, twin):
        return [r[1:] for r in reports if r.labels == {"limit": limit, "twin": twin, "seed": 3}]

    assert told(15, "a") == [(10, {"binned_count": 5.5}, False), (20, {}, True)]
    assert [(step, each["binned_count"]) for step, each, _ in told(99, "b")] == (
        [(10, 5.5), (20, 15.5), (25, 23)]
    )
    assert len(reports) == 10
    with pytest.raises(jaxgt.JaxgtError, match="pass a function"):
        study.run(callback="wandb")


def test_a_prediction_study_reports_nearly_its_final_errors():
    reports = []
    result = echo_study(seeds=1).run(callback=reports.append, chunk_steps=1000)
    errors = [report.metrics["binned_msre"] for report in reports]
    np.testing.assert_allclose(errors, result["binned_msre"][0], rtol=0.02)


def test_a_list_of_settings_keeps_its_values(tmp_path):
    candidates = [{"period": np.int64(4), "name": "a"}, {"period": 3, "name": len}, {"period": 4}]
    episodic({"last": [12, 7], "draw": iter(candidates)}).run().save(tmp_path / "result.npz")
    result = jaxgt.Result.load(tmp_path / "result.npz")
    assert result["score"][..., 0].tolist() == [[8, 7.5, 8], [4, 4.5, 4]]
    best = result.best("score", highest=True, per="last")[7]
    assert best == {"last": 7, "draw": 1, "period": 3, "name": "<built-in function len>"}
    assert result.select(**best)["score"] == [4.5]
    assert result.select(period=4).listed == {"draw": {"period": [4, 4], "name": ["a", None]}}
    assert result.to_pandas()["period"].tolist() == [4, 3, 4] * 2
    assert result.to_xarray()["score"].sel(draw=1)["period"] == 3
    with pytest.raises(jaxgt.JaxgtError, match="has period=5"):
        result.select(period=5)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ([], "list of one or more dicts"),
        ([1, 2], "list of one or more dicts"),
        ([{"seed": 1}], "last axis"),
        ({"period": [{"period": 1}]}, "rename the axis"),
        ({"last": [1], "draw": [{"last": 2}]}, "both set 'last'"),
    ],
)
def test_a_bad_list_is_refused(grid, message):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        episodic(grid)


def test_an_occasional_output_that_stops_is_warned_of():
    def setting(last):
        return jaxgt.Setting(Episodic(), {"period": 2, "last": last}, steps=40, bin_size=4)

    with pytest.warns(UserWarning, match="'score' stops having values in 1 of 2 runs"):
        jaxgt.Study(setting, {"last": [8, 36]}, seeds=1).run()


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ({"step": lambda self, params, time: time}, {}, "must return a pair"),
        ({"init": lambda self, params, key: jnp.int32(0)}, {}, r"from int32\[\] into float32"),
        ({"has_diverged": lambda self, time: jnp.ones(2) > time}, {}, r"\.any\(\)"),
        ({}, {"calback": print}, "callback"),
    ],
)
def test_a_slip_in_a_job_is_named(methods, options, message):
    usual = {"step": lambda self, params, time: (time + jnp.float32(1), {})}
    job = type("Slip", (Episodic,), usual | methods)()
    with pytest.raises(jaxgt.JaxgtError, match=message):
        jaxgt.Study(lambda: jaxgt.Setting(job, 0, steps=4), seeds=1).run(**options)

"""Selecting, comparing and exporting results, against numbers worked by hand."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxgt

# [task, rate, seed]
LOSS = np.array([[[1.0, 2, 6], [2, 4, 9]], [[5, 7, 9], [1, np.nan, 2]]])


def hand_made(axes=None, **more):
    """The short task has bins that end at 10 and 20, and the long one a third, at 30."""
    ends = np.array([[10, 20, 0], [10, 20, 30]])[:, None, None].repeat(2, axis=1)
    arrays = {
        "diverged": np.isnan(LOSS),
        "steps": np.broadcast_to(ends.max(axis=-1), LOSS.shape),
        "loss": LOSS,
        "binned_loss": np.where(ends > 0, LOSS[..., None] * [3, 2, 1], np.nan),
        "bin_ends": ends,
    }
    axes = axes or {"task": ["short", "long"], "rate": [0.1, 0.2], "seed": [7, 8, 9]}
    return jaxgt.Result(axes, [{"at": n} for n in range(4)], [{"jax": "1"}], 1.5, arrays | more)


def of_seeds(values):
    arrays = {"x": np.array(values, float), "diverged": np.zeros(len(values), bool)}
    arrays["bin_ends"] = np.ones((1, 1), int)
    return jaxgt.Result({"seed": list(range(len(values)))}, [{}], [], 0, arrays)


@pytest.mark.parametrize("seeds", [[9, 7], (9, 7), np.array([9, 7]), range(9, 6, -2)])
def test_a_list_keeps_its_axis_in_its_own_order(seeds):
    part = hand_made().select(task=["long", "short"], rate=0.1, seed=seeds)
    assert part.axes == {"task": ["long", "short"], "seed": [9, 7]}
    assert part["loss"].tolist() == [[9, 5], [6, 1]]
    assert part["bin_ends"][:, 1].tolist() == [[10, 20, 30], [10, 20, 0]]
    assert part.settings == [{"at": 2}, {"at": 0}]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.select(rate=[]), "one or more labels"),
        (lambda r: r.select(rate=[0.1, 0.1]), "each once"),
        (lambda r: r.select(rate=[0.1, 0.3]), "has no 0.3"),
        (lambda r: r.best("loss", per="tsak"), "task"),
        (lambda r: r.select(seed=8, rate=[0.2]).best("loss", per="task"), "at 'long'"),
        (lambda r: r.difference(), "name one baseline"),
        (lambda r: r.difference(rate=[0.1]), "name one baseline"),
        (lambda r: r.difference(seed=7), "seed"),
        (lambda r: r.interval("loss", "mode"), "statistic"),
        (lambda r: r.interval("loss", confidence=95), "such as 0.95"),
        (lambda r: r.to_pandas(per="run"), "seed"),
        (lambda r: r.to_pandas("binned_loss"), "total"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        call(hand_made())


def test_the_best_of_each_task_avoids_divergence():
    result = hand_made()
    assert result.best("loss", highest=True, per="task") == {
        "short": {"task": "short", "rate": 0.2},
        "long": {"task": "long", "rate": 0.1},
    }
    assert result.best("loss", per=["rate"])[0.2,] == {"task": "short", "rate": 0.2}


def test_a_difference_pairs_seeds_and_drops_a_pair_that_diverged(tmp_path):
    hand_made().difference(rate=0.2).save(tmp_path / "difference.npz")
    change = jaxgt.Result.load(tmp_path / "difference.npz")
    assert change.is_difference
    assert not hand_made().is_difference
    np.testing.assert_array_equal(change["loss"][:, 0], [[-1, -2, -3], [4, np.nan, 7]])
    np.testing.assert_array_equal(change.summary("loss").mean, [[-2, 0], [5.5, 0]])
    assert change.summary("loss").se[0, 0] == pytest.approx(3**-0.5)
    assert change.select(task="long", rate=0.1, seed=9)["binned_loss"].tolist() == [21, 14, 7]


def test_bins_of_other_steps_have_no_difference():
    ends = np.array([[10, 15, 30], [10, 20, 30]])[:, None, None].repeat(2, axis=1)
    result = hand_made(bin_ends=ends, binned_loss=LOSS[..., None] * [3, 2, 1])
    curve = result.difference(task="short").select(task="long", rate=0.1, seed=7)["binned_loss"]
    np.testing.assert_array_equal(curve, [12, np.nan, np.nan])


def test_statistics_by_hand():
    result = of_seeds([100, 1, 2, 3, 4, 5, 10, -50])
    estimates = [result.interval("x", name).estimate for name in ("mean", "median", "iqm")]
    assert estimates == [9.375, 3.5, 3.5]
    assert of_seeds([0, 1, 2, 3, 4, 11, 12, 99]).interval("x", "iqm").estimate == 5
    assert of_seeds([1, 3]).interval("x") == (2, 1, 3)
    np.testing.assert_array_equal(of_seeds([4]).interval("x"), [4, np.nan, np.nan])
    assert np.isnan(of_seeds([1, 2, 3, np.nan]).interval("x", "iqm")).all()


@pytest.mark.parametrize(("confidence", "z"), [(0.95, 1.96), (0.5, 0.674)])
def test_the_interval_of_many_seeds_is_the_normal_one(confidence, z):
    values = np.random.default_rng(0).normal(size=400)
    mean, low, high = of_seeds(values).interval("x", confidence=confidence)
    assert [mean - low, high - mean] == pytest.approx([z * values.std() / 20] * 2, rel=0.08)


def test_an_interval_leaves_out_diverged_runs_and_ignores_other_settings():
    whole = np.array(hand_made().interval("binned_loss"))
    assert whole[:, 1, 1, 2].tolist() == [1.5, 1, 2]
    part = hand_made().select(task="short", rate=0.2).interval("binned_loss")
    np.testing.assert_array_equal(whole[:, 0, 1], part)


def test_xarray_has_every_array_on_named_dimensions(tmp_path):
    weights = np.arange(2 * 2 * 3 * 3 * 4.0).reshape(2, 2, 3, 3, 4)
    hand_made(weights=weights).to_xarray().to_netcdf(tmp_path / "x.nc", engine="scipy")
    data = xr.load_dataset(tmp_path / "x.nc", engine="scipy")
    assert data["loss"].sel(task="long", rate=0.1, seed=8) == 7
    assert data["weights"].dims == ("task", "rate", "seed", "bin", "weights_dim_0")
    assert data["binned_loss"].sel(task="long")["bin_ends"].values.tolist() == [10, 20, 30]
    np.testing.assert_allclose(data["loss"].mean("seed"), hand_made().summary("loss").mean)


def test_a_total_with_as_many_numbers_as_bins_is_no_curve():
    result = hand_made(msre=np.zeros((2, 2, 3, 3)), binned_msre=np.ones((2, 2, 3, 3, 3)))
    assert (result.totals, result.curves) == (["loss", "msre"], ["binned_loss", "binned_msre"])
    assert result.to_xarray()["binned_msre"].dims[-2:] == ("bin", "prediction")
    assert list(result.to_pandas("msre"))[3:6] == ["msre[0]", "msre[1]", "msre[2]"]


def test_tables_by_seed_bin_and_setting():
    result = hand_made()
    assert result.to_pandas().loc[4].tolist() == ["short", 0.2, 8, 4, False, 20]
    bins = result.to_pandas(per="bin")
    assert len(bins) == 6 * 2 + 6 * 3
    assert bins.iloc[-1].tolist() == ["long", 0.2, 9, 30, 2, False]
    settings = result.to_pandas(per="setting")
    pd.testing.assert_frame_equal(settings.iloc[:, :7], pd.DataFrame(result.table()))
    assert settings.iloc[-1, 7:].tolist() == [1, 2, 1.5, 1, 2]


@pytest.mark.parametrize("per", ["seed", "bin", "setting"])
def test_one_run_is_a_table_too(per):
    one = hand_made().select(task="long", rate=0.1, seed=7)
    assert one.to_pandas(per=per).filter(regex="loss$").values[-1].tolist() == [5]
    assert one.to_xarray()["loss"] == 5
    assert "one run" in one._repr_html_()


def test_an_axis_keeps_its_name_from_an_array():
    result = hand_made({"steps": [20, 30], "loss": ["l1", 2], "seed": [7, 8, 9]})
    assert result.best("loss") == {"steps": 20, "loss": "l1"}
    assert result.to_xarray()["loss_"].sel(steps=30, loss=2, seed=9) == 2
    assert result.to_pandas().iloc[-1].to_dict() == (
        {"steps": 30, "loss": 2, "seed": 9, "loss_": 2, "diverged": False, "steps_": 30}
    )


def test_a_notebook_shows_means_and_labels_as_text():
    page = hand_made({"<i>": ["<b>x", "y"], "rate": [0.1, 0.2], "seed": [7, 8, 9]})._repr_html_()
    assert "<td>&lt;b&gt;x</td>" in page
    assert "<i>" not in page
    assert "<td>1.5</td>" in page
    assert "Curves: binned_loss" in page


def test_an_integer_curve_has_no_value_where_its_run_has_no_bin():
    ends = hand_made()["bin_ends"]
    steps = np.where(np.isnan(LOSS), 10, ends.max(axis=-1))
    result = hand_made(count=7 * ((ends > 0) & (ends <= steps[..., None])), steps=steps)
    np.testing.assert_array_equal(result.summary("count").mean[0, 0], [7, 7, np.nan])
    counts = result.select(task="long", rate=0.2, seed=8).to_pandas("count", per="bin")["count"]
    np.testing.assert_array_equal(counts, [7, np.nan, np.nan])


def test_a_total_of_several_numbers_is_tabulated_but_must_be_chosen_from():
    both = np.stack([LOSS, -LOSS], axis=-1)
    result = hand_made(both=both, binned_both=np.zeros((2, 2, 3, 3, 2)))
    assert (result.table()[0]["both[0]"], result.table()[0]["both_median[1]"]) == (3, -2)
    assert result.best(both[..., 1]) == {"task": "long", "rate": 0.1}
    with pytest.raises(jaxgt.JaxgtError, match=r"result\['both'\]\[..., -1\]"):
        result.best("both")

"""Results and checkpoints on the disk."""

import errno
import json
import os

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.study import batch, runner
from tests.helpers import assert_same_results
from tests.study.toys import small_study

pytestmark = pytest.mark.usefixtures("_quick_compiles")
QUIET = {"progress": False}


@pytest.fixture
def computed(monkeypatch):
    """The seeds of the runs that are started or carried on."""
    seeds = []

    def counting(plan, backend, lanes, saved):
        seeds.extend(lane.seed for lane in lanes)
        return batch.RunBatch(plan, backend, lanes, saved)

    monkeypatch.setattr(runner, "RunBatch", counting)
    return seeds


def hand_made_result():
    msre = np.array([[1, 2, 6], [0.5, np.nan, np.nan], [np.nan] * 3])
    axes = {"method": ["a", "b", "c"], "seed": [0, 1, 2]}
    return jaxgt.Result(axes, [{}] * 3, [], 0, {"msre": msre, "diverged": np.isnan(msre)})


def test_the_table_leaves_diverged_runs_out(tmp_path):
    result = hand_made_result()
    result.save_csv(tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().splitlines() == [
        "method,seeds,diverged,msre,msre_se,msre_median",
        "a,3,0,3,1.52753,2",
        "b,3,2,0.5,,0.5",
        "c,3,3,,,",
    ]
    assert result.best("msre") == {"method": "a"}
    assert result.select(seed=0).best("msre", highest=True) == {"method": "a"}
    assert result.select(seed=0).best("msre") == {"method": "b"}
    assert np.isnan(result.summary(np.full((3, 3), np.nan)).se).all()
    assert result.select(seed=0).table()[1]["msre"] == 0.5
    with pytest.raises(jaxgt.JaxgtError, match="every run diverged"):
        result.select(method="c").best("msre")
    with pytest.raises(jaxgt.JaxgtError, match="has no 'd'"):
        result.select(method="d")


def test_a_label_is_found_through_rounding_but_not_guessed():
    def result(labels):
        arrays = {"place": np.arange(len(labels))[:, None]}
        return jaxgt.Result({"x": list(labels), "seed": [0]}, [{}] * len(labels), [], 0, arrays)

    tenths = result(np.arange(-1, 1, 0.1).tolist())
    assert [tenths.select(x=x)["place"] for x in (0.3, 0, np.float32(0.7))] == [13, 10, 17]
    for each, label in (tenths, 0.301), (tenths, "0.3"), (result([1e-9, 1.0]), 0):
        with pytest.raises(jaxgt.JaxgtError, match="has no"):
            each.select(x=label)


def test_a_result_saves_whole_and_without_pickle(tmp_path):
    result = small_study({"step_size": [0.01, 50]}).run(**QUIET)
    result.save(tmp_path / "result.npz")
    loaded = jaxgt.Result.load(tmp_path / "result.npz")
    assert_same_results(loaded, result)
    assert loaded.settings == result.settings
    assert loaded.versions[0]["jax"] == jax.__version__
    with np.load(tmp_path / "result.npz", allow_pickle=False) as archive:
        assert json.loads(archive["header"].item())["format_version"] == 2
        assert archive["msre"].shape == (2, 3)


def test_damage_anywhere_in_a_file_is_reported_or_harmless(tmp_path):
    path = tmp_path / "result.npz"
    hand_made_result().save(path)
    whole, refused = path.read_bytes(), 0
    cut = [whole[:length] for length in range(0, len(whole), 50)]
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in range(len(whole))]
    for content in [*cut, *flipped, b"step_size,msre\n"]:
        path.write_bytes(content)
        try:
            assert_same_results(jaxgt.Result.load(path), hand_made_result())
        except jaxgt.JaxgtError:
            refused += 1
    assert refused > len(whole) / 2


def test_only_what_is_missing_is_computed(tmp_path, computed):
    first = small_study({"step_size": [0.01]}, seeds=2).run(tmp_path, **QUIET)
    assert_same_results(small_study({"step_size": [0.01]}, seeds=2).run(tmp_path, **QUIET), first)
    assert computed == [0, 1]
    larger = small_study({"step_size": [0.02, 0.01]}, seeds=3)
    extended = larger.run(tmp_path, **QUIET)
    assert computed == [0, 1, 0, 1, 2, 2]
    assert_same_results(extended, larger.run(**QUIET))


@pytest.mark.parametrize(
    "other",
    [{"steps": 4000}, {"bin_size": 500}, {"settings": {"lambda_": 0.8}}, {"settings": {"isi": 11}}],
    ids=str,
)
def test_other_settings_are_neither_used_nor_overwritten(other, tmp_path, computed, capsys):
    small_study(seeds=1).run(tmp_path, **QUIET)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.npz")}
    small_study(seeds=1, **other).run(tmp_path)
    assert computed == [0, 0]
    assert "other settings" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in before} == before


def test_a_truncated_checkpoint_is_named(tmp_path):
    small_study().run(tmp_path, **QUIET)
    (path,) = tmp_path.glob("*.npz")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(jaxgt.JaxgtError, match=rf"{path.name} is truncated.*delete it"):
        small_study().run(tmp_path, **QUIET)


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch, capsys):
    writes = []

    def fsync(_):
        writes.append(1)
        if len(writes) > 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    study = small_study({"step_size": [0.01, 50]}, record=slice(500, 2500), keep_state=True)
    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", fsync)
        with pytest.raises(jaxgt.JaxgtError, match="the disk is full"):
            study.run(tmp_path, chunk_steps=1000, checkpoint_seconds=0, **QUIET)
    assert not list(tmp_path.glob(".*.tmp"))
    assert_same_results(study.run(tmp_path), study.run(**QUIET))
    assert "6 under way" in capsys.readouterr().err


def test_several_batches_give_the_result_of_one(tmp_path, monkeypatch):
    expected = small_study(seeds=20).run(**QUIET)
    monkeypatch.setattr(batch, "_BATCH_BYTES", 1)
    assert_same_results(small_study(seeds=20).run(tmp_path, **QUIET), expected)
    assert len(list(tmp_path.glob("*.npz"))) == 2


def test_shards_are_gathered_and_missing_ones_named(tmp_path, computed):
    study = small_study({"step_size": [0.01, 50]}, seeds=4)
    study.run_shard(2, 3, tmp_path, **QUIET)
    with pytest.raises(jaxgt.JaxgtError, match=r"missing or unfinished.*: 1/3, 3/3;"):
        study.run(tmp_path, **QUIET)
    for index in (1, 3):
        study.run_shard(index, 3, tmp_path, **QUIET)
    gathered = study.run(tmp_path, **QUIET)
    assert len(computed) == 8
    assert_same_results(gathered, study.run(**QUIET))

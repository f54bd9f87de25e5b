"""Results, states and checkpoints on the disk."""

import errno
import fractions
import functools
import json
import os

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.study import batch as wave
from jaxgt.study import runner
from jaxgt.study.identity import as_json
from tests.helpers import assert_same_results, assert_same_trees, busy_stream, run, start
from tests.study.toys import Echo, small_study

pytestmark = pytest.mark.usefixtures("_quick_compiles")
QUIET = {"progress": False}


@pytest.fixture
def computed(monkeypatch):
    """The seeds of the runs that are started or carried on."""
    seeds = []

    def counting(engine, schedule, lanes, saved):
        seeds.extend(lane.seed for lane in lanes)
        return wave.RunBatch(engine, schedule, lanes, saved)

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


def test_a_result_saves_whole_and_without_pickle(tmp_path):
    result = small_study({"step_size": [0.01, 50]}).run(**QUIET)
    result.save(tmp_path / "result.npz")
    loaded = jaxgt.Result.load(tmp_path / "result.npz")
    assert_same_results(loaded, result)
    assert loaded.settings == result.settings
    assert loaded.versions[0]["jax"] == jax.__version__
    with np.load(tmp_path / "result.npz", allow_pickle=False) as archive:
        assert json.loads(archive["header"].item())["format_version"] == 1
        assert archive["msre"].shape == (2, 3)


@pytest.mark.parametrize(
    "agent", [jaxgt.Agent(8, 20, 6, period=10), jaxgt.DesignedAgent(8), Echo()]
)
def test_a_loaded_state_carries_on_bit_for_bit(agent, tmp_path):
    (params, state), data = start(agent, discount=0.7), busy_stream(400)
    state, _ = run(agent, params, state, *data)
    jaxgt.save_state(tmp_path / "state.npz", agent, params, state)
    loaded = jaxgt.load_state(tmp_path / "state.npz", agent)
    assert_same_trees(run(agent, *loaded, *data)[1], run(agent, params, state, *data)[1])


def test_a_batch_of_states_saves_too(tmp_path):
    agent = jaxgt.Agent(3, 5)
    lanes, _ = jaxgt.grid(agent.params(), step_size=[0.1, 0.2])
    states = jax.vmap(agent.init)(lanes, jax.random.split(jax.random.key(0)))
    jaxgt.save_state(tmp_path / "states.npz", agent, lanes, states)
    assert_same_trees(jaxgt.load_state(tmp_path / "states.npz", agent), (lanes, states))


def test_files_that_do_not_fit_are_refused(tmp_path):
    agent, path = jaxgt.Agent(3, 5), tmp_path / "state.npz"
    with pytest.raises(jaxgt.JaxgtError, match="does not fit this agent"):
        jaxgt.save_state(path, agent, *start(jaxgt.Agent(3, 6)))
    jaxgt.save_state(path, agent, *start(agent))
    with pytest.raises(jaxgt.JaxgtError, match="saved by an agent with period=100"):
        jaxgt.load_state(path, jaxgt.Agent(3, 5, period=2))
    with pytest.raises(jaxgt.JaxgtError, match=r"holds jaxgt\.state, not jaxgt\.result"):
        jaxgt.Result.load(path)
    np.savez(path, header=json.dumps({"format": "jaxgt.state", "format_version": 2}))
    with pytest.raises(jaxgt.JaxgtError, match=r"format version 2.*upgrade jaxgt"):
        jaxgt.load_state(path, agent)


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


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit, jax.vmap, functools.partial])
def test_what_a_function_reads_counts_as_a_setting(wrap):
    def captured(factor):
        return as_json(wrap(lambda x: factor * x))

    def from_globals(factor):
        return as_json(wrap(eval("lambda x: [factor * x for _ in 'a']", {"factor": factor})))

    assert captured(1) == captured(1) != captured(2)
    assert from_globals(1) == from_globals(1) != from_globals(2)
    assert as_json(wrap(lambda run: run.state)) != as_json(wrap(lambda run: run.params))


def test_opaque_values_and_x64_count_as_settings():
    assert as_json(np.arange(3)) != as_json(np.arange(1, 4))
    assert as_json(fractions.Fraction(1, 3)) != as_json(fractions.Fraction(2, 3))
    usual = small_study()._lanes[0].key
    with jax.enable_x64():
        assert small_study()._lanes[0].key != usual


def test_a_job_that_is_changed_in_place_is_another_job(tmp_path):
    class Constant(jaxgt.Job):
        def __init__(self):
            self.value, self.own_method = 1.0, self.init

        def init(self, params, key):
            return ()

        def step(self, params, state):
            return state, {"value": self.value}

    job = Constant()
    for job.value in (1.0, 5.0):
        study = jaxgt.Study(lambda: jaxgt.Setting(job, 0.0, 10), seeds=1)
        assert study.run(tmp_path, **QUIET)["value"] == job.value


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


def test_several_waves_give_the_result_of_one(tmp_path, monkeypatch):
    expected = small_study(seeds=20).run(**QUIET)
    monkeypatch.setattr(wave, "_WAVE_BYTES", 1)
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

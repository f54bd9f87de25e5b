"""The PPO studies. A memory is slow to compile, so only the first test has one."""

import json

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt import hosts
from sweeps import ppo, ppo_cost, ppo_tuning
from sweeps._common import ppo as shared
from sweeps._common.intervals import bootstrap
from tests.sweeps.figures import column


@pytest.mark.usefixtures("_quick_compiles")
@pytest.mark.slow
def test_runs_in_one_vmap_learn_what_a_search_finds_and_not_otherwise():
    world = jaxgt.RepeatPrevious(k=6)
    memory = jaxgt.Memory(4, 4, slots=6, candidates=24, reach=8)
    job = hosts.Ppo(world, memory, rollout=64, epochs=2, width=16)

    def setting(significance):
        params = job.params(significance=significance, step_size=0.01, lambda_=0.3, period=2048)
        return jaxgt.Setting(job, params, 40, 4)

    study = jaxgt.Study(setting, {"significance": [16, 1e30]}, seeds=2)
    searched, fixed = study.run(progress=False, width=4, devices=jax.devices()[:1])["final_return"]
    assert searched.min() > 0.7
    assert fixed.max() < 0.1


@pytest.fixture
def _small(monkeypatch, _quick_compiles):
    """Stands a frame stack in for the memory, and a tiny GRU for the GRU, on a short chain."""
    sizes = {"epochs": 1, "width": 8}
    monkeypatch.setitem(shared.TASKS, "t-maze", shared.Task(jaxgt.MemoryChain(2), length=2))
    monkeypatch.setitem(shared.METHODS, "gru", lambda w: hosts.Ppo(w, hosts.Gru(4), **sizes))
    stack = hosts.FrameStack(3, 2, 2)
    monkeypatch.setitem(shared.METHODS, "memory", lambda w: hosts.Ppo(w, stack, **sizes))


@pytest.mark.usefixtures("_small")
@pytest.mark.slow
def test_the_study_reports_each_methods_return_and_the_lead_over_it(run):
    out = run(ppo, "--steps 8192 --seeds 2 --tasks t-maze --methods memory gru")
    ours, theirs = (jaxgt.Result.load(out.folder / f"ppo_{m}.npz") for m in ("memory", "gru"))
    rows = [row for row in out.rows("ppo_scores") if row["measure"] == "mean_return"]
    means = [result["mean_return"].mean() for result in (ours, theirs)]
    np.testing.assert_allclose(column(rows, "mean"), means, rtol=1e-4)
    assert float(rows[1]["lead_mean"]) == pytest.approx(means[0] - means[1], rel=1e-3)
    assert column(out.rows("ppo"), "steps").max() == 16384


@pytest.mark.usefixtures("_small")
@pytest.mark.slow
def test_tuning_keeps_the_best_setting_and_the_cost_adds_up(run):
    out = run(ppo_tuning, "--steps 16384 --tasks t-maze --methods memory")
    rows = out.rows("ppo_tuning")
    best = np.argmax(column(rows, "final_return") + column(rows, "mean_return"))
    chosen = json.loads((out.folder / "ppo_tuning.json").read_bytes())
    assert chosen == {"memory": {"t-maze": shared.CANDIDATES[best]}}
    assert column(rows, "final_return")[best] > 0.1  # guessing earns 0

    (row,) = run(ppo_cost, "--tasks t-maze --methods memory").rows("ppo_cost")
    stepping = 5 * 2 * shared.STEPS * float(row["microseconds"]) / 1e6
    assert float(row["seconds"]) == pytest.approx(
        float(row["compile_seconds"]) + stepping, rel=1e-3
    )


def test_every_pair_has_a_setting_that_was_tried():
    for task in shared.TASKS:
        assert all(shared.tuned(task, method) in shared.CANDIDATES for method in shared.METHODS)


def test_the_bootstrap_of_two_runs_spans_them():
    assert bootstrap([1, 3], less=[1, 1]) == {"mean": 1, "low": 0, "high": 2}

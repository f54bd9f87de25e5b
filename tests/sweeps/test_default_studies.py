"""The default agent's studies at a tiny size, and their streams and sums.

Each static setting is a compilation, so the commands run only some of theirs.
"""

import json
import sys

import numpy as np
import pytest

import jaxgt
from sweeps import (
    changing_world,
    cue_order,
    default_ablations,
    default_agent,
    leaderboard,
    many_predictions,
    partial_control,
    rival_tuning,
    robustness,
)
from sweeps._common.rivals import RIVALS
from sweeps._common.streams import Altered, Order, Switching
from sweeps._common.tasks import TASKS
from tests.helpers import returns, stream
from tests.sweeps.processes import assert_figures, read_csv, run_here

pytestmark = pytest.mark.usefixtures("_quick_compiles")
SWEEPS = [
    default_agent,
    default_ablations,
    robustness,
    many_predictions,
    changing_world,
    cue_order,
    leaderboard,
]


@pytest.mark.parametrize("module", SWEEPS, ids=lambda module: module.SWEEP.name)
def test_a_study_draws_its_figures(module, tmp_path, monkeypatch):
    assert all(study.total_steps > 10**6 for study in module.studies(module.SWEEP.full).values())
    monkeypatch.setitem(TASKS, "patterning", TASKS["isi10"])
    monkeypatch.setattr(default_ablations, "CHANGES", {"default": {}, "still": {"step_size": 0}})
    monkeypatch.setattr(robustness, "LONGER", 2)
    monkeypatch.setattr(changing_world, "_agents", lambda _: {"fixed": jaxgt.Agent.thesis(12, 0)})
    monkeypatch.setattr(cue_order, "AGENTS", {"default": jaxgt.Agent(13, 0)})
    monkeypatch.setattr(leaderboard, "_TIMED_STEPS", 2000)
    monkeypatch.setattr(
        leaderboard, "METHODS", {m: leaderboard.METHODS[m] for m in ("default", "tile-coded")}
    )
    questions = dict(list(many_predictions.QUESTIONS.items())[:1])
    world = many_predictions.Several(many_predictions.ISIS, tuple(questions.values()))
    monkeypatch.setattr(many_predictions, "QUESTIONS", questions)
    monkeypatch.setattr(many_predictions, "WORLD", world)
    run_here(module.SWEEP, monkeypatch, "--seeds", 2, "--trials", 30, "--out", tmp_path)
    assert_figures(tmp_path, module.SWEEP.name, 2 if module is robustness else 1)


def test_partial_control(tmp_path, monkeypatch):
    monkeypatch.delitem(partial_control.WORLDS, "CartPole")
    for method in ("fixed traces", "generated state"):  # the docs' example runs such a host
        monkeypatch.delitem(partial_control.METHODS, method)
    run_here(partial_control.SWEEP, monkeypatch, "--seeds", 1, "--steps", 9000, "--out", tmp_path)
    assert_figures(tmp_path, "partial_control", 1)


def test_tuning_keeps_the_best_third_at_each_step_size(tmp_path, monkeypatch):
    shapes = ({"units": 2},)
    axes = {"step_size": [0, 0.01], "lambda_": [0, 0.5, 0.9, 1]}
    monkeypatch.setitem(RIVALS, "RTU", RIVALS["RTU"]._replace(shapes=shapes, axes=axes))
    flags = ["--rivals", "RTU", "--trials", "270", "--out", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["rival_tuning", *flags])
    rival_tuning.main()
    rows = [row for row in read_csv(tmp_path / "rival_tuning.csv") if row["step_size"] == "0.01"]
    assert [row["trials"] for row in rows] == ["30"] * 4 + ["90"] * 2 + ["270"]
    ranked = sorted(rows[:4], key=lambda row: float(row["final_rmsre"]))
    assert [row["lambda_"] for row in rows[4:6]] == [row["lambda_"] for row in ranked[:2]]
    tuned = json.loads((tmp_path / "rival_tuning.json").read_text())["RTU"]
    assert tuned["steps"] == 2 * 110 * (4 * 30 + 2 * 90 + 270)
    assert tuned["settings"]["isi10"] == {
        "units": 2,
        "step_size": 0.01,
        "lambda_": float(rows[-1]["lambda_"]),
    }


def test_the_table_names_a_rival_that_wins():
    numbers = [("default", 1.1, 2), ("fast", 1.5, 1), ("slow", 1.05, 9), ("blown up", np.nan, 1)]
    rows = [
        {"task": "t", "diverged": 0, "method": m, "ratio": r, "microseconds": us}
        for m, r, us in numbers
    ]
    verdict = leaderboard.verdict(rows)
    assert [verdict[name] for name in ("best_as_fast", "best_any", "winner")] == [
        "fast",
        "slow",
        "slow",
    ]


def test_the_leaderboard_times_no_kernel(monkeypatch):
    monkeypatch.setattr(leaderboard, "METHODS", ["thesis"])
    monkeypatch.setattr(jaxgt.Study, "run", lambda _, backend="auto", **__: sys.exit(backend))
    with pytest.raises(SystemExit, match="plain"):
        leaderboard.microseconds(["isi10"])


def test_recovery_by_hand():
    msre, ends = np.r_[np.ones(50), np.full(7, 100), np.full(43, 4)], 10 * np.arange(1, 101)
    assert changing_world.recovery(msre, ends, allowed=2)["steps_to_recover"] == 170
    assert np.isnan(changing_world.recovery(msre, ends, allowed=1)["steps_to_recover"])


def test_the_us_follows_a_then_b_alone():
    observations, cumulants = stream(Order(), 40_000)
    times, cues = np.nonzero(np.diff(observations[:, 1:3], axis=0, prepend=0) > 0)
    times, cues = (values[: len(values) // 2 * 2 - 2].reshape(-1, 2) for values in (times, cues))
    assert set(np.diff(times).ravel()) == set(range(6, 13))
    assert np.bincount(cues @ [2, 1]).min() > 60
    rewarded = times[(cues == [0, 1]).all(axis=1), 1]
    expected = sorted([*rewarded + 10, *rewarded + 11])
    assert np.flatnonzero(cumulants[: times[-1, 1] + 20]).tolist() == expected


def test_altered_and_switching_streams():
    plain, cumulants = stream(jaxgt.TraceConditioning(), 3000)
    altered = stream(Altered("isi10"), 3000, input_scale=2, input_shift=3, cumulant_noise=0.5)
    np.testing.assert_array_equal(altered[0], 2 * plain + 3)
    assert np.std(altered[1] - cumulants) == pytest.approx(0.5, 0.05)

    swapped, _ = stream(Switching("isi10", rotated=(1, 11)), 3000, switch_step=1000)
    np.testing.assert_array_equal(swapped[:1000], plain[:1000])
    np.testing.assert_array_equal(swapped[1000:, [11, 1]], plain[1000:, [1, 11]])
    later, _ = stream(Switching("isi10", later_isi=15), 3000, switch_step=1000)
    us, cs = (np.flatnonzero(np.diff(later[:, row], prepend=0) > 0) for row in (0, 1))
    np.testing.assert_array_equal(us - cs[: len(us)], np.where(cs[: len(us)] < 1000, 10, 15))


def test_each_of_several_predictions_has_its_own_error():
    world = many_predictions.WORLD
    agent = jaxgt.Agent(world.num_inputs, 0, num_predictions=4)
    study = jaxgt.prediction_study(agent, world, seeds=1, steps=2500, record=slice(None))
    run = study.run(progress=False).select(seed=0)
    for k, question in enumerate(world.questions):
        prediction = run["recorded_prediction"][:, k]
        targets = returns(run["recorded_cumulant"][:, k], question.discount, prediction[-1])
        assert run["msre"][k] == pytest.approx(np.mean((prediction - targets) ** 2), rel=1e-3)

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
from sweeps._common.tasks import TASKS
from sweeps.changing_world import Switching
from sweeps.cue_order import CueOrder
from sweeps.robustness import Altered
from tests.helpers import returns, stream
from tests.sweeps.figures import (
    assert_close,
    assert_lines,
    column,
    ideal_level,
    labels,
    lines,
    split,
)

pytestmark = pytest.mark.usefixtures("_quick_compiles")
TINY = "--seeds 2 --trials 30"


@pytest.fixture(autouse=True)
def _tasks_without_slots(monkeypatch):
    """An agent with no search to do compiles sooner, and these tasks share its compilation."""
    for name, isi in (("isi10", 10), ("patterning", 12)):
        task = TASKS["isi10"]._replace(name=name, title=name, values={"isi": isi}, max_traces=0)
        monkeypatch.setitem(TASKS, name, task)


def assert_learning_curves(ax, result, statistic=np.mean):
    bins = result["binned_msre"]
    curves = statistic(np.sqrt(bins.reshape(-1, *bins.shape[-2:])), axis=1)
    for (_, drawn), expected in zip(lines(ax), curves, strict=False):
        assert_close(drawn, expected[np.isfinite(expected)])


def assert_ratios(rows, ideal):
    for end in ("", "_se"):
        assert_close(column(rows, f"ratio{end}"), column(rows, f"final_rmsre{end}") / ideal)


def test_default_agent(run):
    out = run(default_agent, TINY)
    for ax, row in zip(*out.axes, out.rows("default_agent"), strict=True):
        assert_learning_curves(ax, out.result("default_agent").select(task=ax.get_title()))
        assert_close([ideal_level(ax), float(row["ideal_rmsre"])], TASKS[row["task"]].ideal().rmsre)
        assert_ratios([row], ideal_level(ax))
        assert float(row["worst_ratio"]) > float(row["ratio"])


def test_default_ablations(run, monkeypatch):
    monkeypatch.setattr(default_ablations, "CHANGES", {"default": {}, "still": {"step_size": 0}})
    out = run(default_ablations, TINY)
    ((ax,),), rows = out.axes, out.rows("default_ablations")
    assert_lines(ax, rows, x="ratio", se="ratio_se")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["default", "still"]
    assert_ratios(rows, TASKS["isi10"].ideal().rmsre)


def test_robustness(run, monkeypatch):
    """The altered streams are tested below, so here the plain one stands in for them."""
    monkeypatch.setattr(robustness, "LONGER", 2)
    monkeypatch.setattr(robustness, "Altered", lambda name: TASKS[name].problem)
    monkeypatch.setattr(robustness, "ALTERATIONS", {"unaltered": {}, "later": {"isi": 12}})
    out = run(robustness, TINY)
    ((step_sizes,), (long,)), rows = out.axes, out.rows("robustness")
    rows.sort(key=lambda row: float(row["meta_step_size"]))
    columns = "step_size", "final_rmsre", "final_rmsre_se"
    assert_lines(step_sizes, rows, "meta_step_size", *columns, named=False)
    assert_lines(long, rows := out.rows("robustness_long"), "task", y="ratio")
    assert_close(column(rows, "ratio"), column(rows, "rmsre") / TASKS["isi10"].ideal().rmsre)
    rows, units = out.rows("robustness_units"), out.result("robustness_units")
    errors = units["final_rmsre"][0].mean(axis=1)
    assert_close(column(rows, "to_unaltered"), errors / errors[0])

    robustness.ALTERATIONS["later"] = {"cumulant_scale": 1000}
    row = robustness._in_own_units(units.table("final_rmsre")[1], units)
    assert_close(1000 * row["to_unaltered"], errors[1] / errors[0])


def test_changing_world(run, monkeypatch):
    monkeypatch.setattr(changing_world, "AGENTS", {"fixed": changing_world.AGENTS["fixed"]})
    out = run(changing_world, "--seeds 3 --trials 30")
    ((ax,),), (row,), result = out.axes, out.rows("changing_world"), out.result("changing_world")
    assert_learning_curves(ax, result, np.median)
    old, new = TASKS["isi10"].ideal().rmsre, float(row["ideal_rmsre_after"])
    assert_close(lines(ax)[-1], [[0, 1650, 3300], [old, new, new]])
    assert result.settings[0]["params"]["problem"] == {"switch_step": 1650}


def test_cue_order(run, monkeypatch):
    monkeypatch.setattr(
        cue_order, "METHODS", {"default": (jaxgt.DesignedAgent(13, "presence"), {})}
    )
    monkeypatch.setattr(CueOrder.ideal_rmsre, "__defaults__", (100_000,))
    out = run(cue_order, TINY)
    ((ax,),), (row,) = out.axes, out.rows("cue_order")
    assert_learning_curves(ax, out.result("cue_order"))
    assert_close(ideal_level(ax), float(row["ideal_rmsre"]))
    assert 0.02 < ideal_level(ax) < float(row["final_rmsre"]) / 2


@pytest.mark.slow
def test_many_predictions(run, monkeypatch):
    questions = dict(list(many_predictions.QUESTIONS.items())[:1])
    world = many_predictions.ParallelStreams((10,), (*questions.values(),))
    monkeypatch.setattr(many_predictions, "ISIS", world.isis)
    monkeypatch.setattr(many_predictions, "QUESTIONS", questions)
    monkeypatch.setattr(many_predictions, "WORLD", world)
    monkeypatch.setattr(many_predictions, "SLOTS", 0)
    out = run(many_predictions, TINY)
    ((ax,),), rows = out.axes, out.rows("many_predictions")
    assert_lines(ax, rows, "method", y="ratio", se="ratio_se")
    ideal = 1000 * TASKS["isi10"].ideal().rmsre
    assert_close(
        float(rows[0]["ratio"]), out.result("many_predictions")["final_rmsre"].mean() / ideal
    )


def test_leaderboard(run, monkeypatch):
    def on_every_device(study, *folder, devices=None, **options):  # and so compiled already
        return usual(study, *folder, **options)

    usual = jaxgt.Study.run
    monkeypatch.setattr(jaxgt.Study, "run", on_every_device)
    methods = {"default": leaderboard.METHODS["default"], "presence": {"marker": "X"}}
    monkeypatch.setattr(leaderboard, "METHODS", methods)
    monkeypatch.setattr(leaderboard, "_TIMED_STEPS", 2000)
    monkeypatch.setattr(leaderboard, "_TURNS", 2)
    out = run(leaderboard, TINY)
    ((ax,),), rows = out.axes, out.rows("leaderboard")
    labelled = [
        row | {"method": methods[row["method"]].get("label", row["method"])} for row in rows
    ]
    assert_lines(ax, labelled, "method", "microseconds", "final_rmsre", "final_rmsre_se")
    assert_ratios(rows, ideal_level(ax))
    assert (
        out.rows("leaderboard_winners")[0]["winner"]
        == rows[column(rows, "ratio").argmin()]["method"]
    )


def test_partial_control(run, monkeypatch):
    """Both methods see the cue, and so share a program, but the first one's actor is still."""
    monkeypatch.setattr(
        partial_control, "WORLDS", {"T-maze": lambda hidden: jaxgt.TMaze(hidden=False)}
    )
    monkeypatch.setitem(partial_control.TUNED, "T-maze", ((0.0, 0.003), (0.003, 0.003)))
    for method in ("fixed traces", "generated state"):  # the docs' example runs such a host
        monkeypatch.delitem(partial_control.METHODS, method)
    out = run(partial_control, "--seeds 1 --steps 30000")
    ((ax,),), (rows,) = out.axes, split(out.rows("partial_control"), "task")
    assert labels(ax) == [row["method"] for row in rows]
    assert_close([y for _, y in lines(ax)], out.result("partial_control")["binned_return"][0, :, 0])
    still, full = column(rows, "final_return")
    assert full > 0.8 > 0.6 > still  # it learns to use the cue
    assert_close(column(rows, "share_of_full"), [still / full, 1])


def test_only_the_full_state_shows_what_is_hidden():
    for method in partial_control.METHODS:
        world, *_ = vars(partial_control.setting("T-maze", method, 40, 0.1, 0.1).job).values()
        assert world == jaxgt.TMaze(hidden=method != "full state")


def test_tuning_keeps_the_best_third_at_each_step_size(run, monkeypatch):
    shapes = ({"units": 2},)
    axes = {"step_size": [0, 0.01], "lambda_": [0, 0.5, 0.9, 1]}
    monkeypatch.setitem(RIVALS, "RTU", RIVALS["RTU"]._replace(shapes=shapes, axes=axes))
    out = run(rival_tuning, "--rivals RTU --trials 270")
    rows = [row for row in out.rows("rival_tuning") if row["step_size"] == "0.01"]
    assert [row["trials"] for row in rows] == ["30"] * 4 + ["90"] * 2 + ["270"]
    ranked = sorted(rows[:4], key=lambda row: float(row["final_rmsre"]))
    assert [row["lambda_"] for row in rows[4:6]] == [row["lambda_"] for row in ranked[:2]]
    tuned = json.loads((out.folder / "rival_tuning.json").read_text())["RTU"]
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
    found = leaderboard.winners(rows)
    assert [found[name] for name in ("best_as_fast", "best_any", "winner")] == [
        "fast",
        "slow",
        "slow",
    ]


def test_the_leaderboard_times_one_device_and_no_kernel(monkeypatch):
    def run(_, devices, backend, **options):
        sys.exit(f"{backend} on {len(devices)}")

    monkeypatch.setattr(leaderboard, "METHODS", ["thesis"])
    monkeypatch.setattr(jaxgt.Study, "run", run)
    with pytest.raises(SystemExit, match="plain on 1"):
        leaderboard.microseconds([TASKS["isi10"]])


def test_recovery_by_hand():
    msre, ends = np.r_[np.ones(50), np.full(7, 100), np.full(43, 4)], 10 * np.arange(1, 101)
    assert changing_world.recovery(msre, ends, allowed=2)["steps_to_recover"] == 170
    assert np.isnan(changing_world.recovery(msre, ends, allowed=1)["steps_to_recover"])


def test_the_us_follows_a_then_b_alone():
    observations, cumulants = stream(CueOrder(), 40_000)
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
    world = many_predictions.ParallelStreams((10, 20), many_predictions.WORLD.questions[:3])
    agent = jaxgt.LinearAgent(world.num_inputs, num_predictions=3)
    study = jaxgt.prediction_study(agent, world, seeds=1, steps=2500, record=slice(None))
    run = study.run(progress=False).select(seed=0)
    for k, question in enumerate(world.questions):
        prediction = run["recorded_prediction"][:, k]
        targets = returns(run["recorded_cumulant"][:, k], question.discount, prediction[-1])
        assert run["recorded_cumulant"][:, k].max() == question.scale
        assert run["msre"][k] == pytest.approx(np.mean((prediction - targets) ** 2), rel=1e-3)

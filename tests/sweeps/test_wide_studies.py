"""The wide benchmarks. `Agent.v2` is slow to compile, so SwiftTD stands in for it."""

import json

import jax
import numpy as np
import pytest

import jaxgt
from sweeps import atari, sounds, wide_cost, wide_tuning
from sweeps._common import groups, wide, wide_report
from sweeps._common.output import Output
from tests.helpers import returns
from tests.sweeps.figures import column

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def test_adaptive_groups_learn_as_if_one_step_at_a_time():
    rng, agent = np.random.default_rng(0), groups.AdaptiveGroups(14, groups=3, period=10)
    seen, cumulants = np.float32(rng.random((45, 14)) < 0.4), np.float32(rng.random(45))
    params = agent.params(discount=0.9, step_size=1e-4, sensor_step_size=0.02)
    first = agent.init(params, jax.random.key(0))
    last, info = jax.lax.scan(lambda s, x: agent.step(params, s, *x), first, (seen, cumulants))

    members, layer = np.array(first.grouping.members), np.array(first.layer)
    (w, z, before), (own_z, x_before) = np.zeros((3, 315)), np.zeros((2, 14))
    own = np.zeros((3, 14))
    for t, (x, c) in enumerate(zip(seen, cumulants, strict=True)):
        now = np.concatenate([x, [1], np.maximum(x[members] @ layer - 4, 0).ravel()])
        assert info.prediction[t] == pytest.approx(w @ now, abs=1e-5)
        z, own_z = 0.72 * z + before, 0.72 * own_z + x_before
        w = w + 1e-4 * (c + 0.9 * w @ now - w @ before) * z
        own = own + 0.02 * np.outer(x[:3] + 0.9 * own @ x - own @ x_before, own_z)
        before, x_before = now, x
        if t % 10 == 9:
            members = np.sort(np.argsort(-np.abs(own), kind="stable")[:, :10])
    np.testing.assert_array_equal(last.grouping.members, members)


@pytest.mark.slow
def test_atari_reports_the_lifetime_error_of_each_game(run):
    pytest.importorskip("ale_py")
    out = run(atari, "--steps 600 --games Pong Boxing --methods SwiftTD")
    problem = jaxgt.Atari("Pong", out.folder / "random_actions", rows=600)
    make, settings = wide_report.methods("atari")["SwiftTD"]
    study = wide.study(make, problem, 1, 600, settings, record=slice(None))
    result = study.run(progress=False).select(game="Pong", seed=0)
    guesses = result["recorded_prediction"]
    wanted = np.mean((guesses - returns(result["recorded_cumulant"], 0.98, guesses[-1])) ** 2)
    assert wanted > 0
    assert column(out.rows("atari"), "SwiftTD")[0] == pytest.approx(wanted, rel=1e-4)
    assert column(out.rows("atari_curves"), "mean")[99] == pytest.approx(wanted, rel=1e-4)


def test_what_was_found_is_drawn_at_its_pixel(outputs):
    pytest.importorskip("ale_py")
    utility = np.zeros(268_821)
    utility[(7 * 80 + 5) * 32 + np.array([0, 31])], utility[-1] = 0.3, 0.4
    problem = jaxgt.Atari("Pong", pixels=True, rows=5)
    atari.draw_found(utility, [-1, 268_820, 9 * 32], problem, Output(outputs.folder, "atari"))
    assert outputs.rows("atari_found") == [{"row": "7", "column": "5", "utility": "0.6"}]
    assert outputs.figures[0].axes[1].collections[0].get_offsets().tolist() == [[9, 0]]


def test_a_quick_run_compares_two_methods(run, monkeypatch, capsys):
    monkeypatch.setattr(jaxgt.Agent, "v2", staticmethod(jaxgt.SwiftTdAgent))
    (row,) = run(sounds, "--steps 1000").rows("sounds")
    ratio = float(row["v2"]) / float(row["SwiftTD"])
    assert f"with {ratio:.3g} times its error" in capsys.readouterr().out


def test_tuning_keeps_the_best_that_it_tried(run):
    out = run(wide_tuning, "--steps 1000")
    best = min(out.rows("wide_tuning"), key=lambda row: float(row["error"]))
    won = json.loads((out.folder / "wide_tuning.json").read_bytes())["sounds"]["SwiftTD"]
    assert won == {name: float(best[name]) for name in won}


def test_every_rival_has_a_tuned_setting_on_its_ladders():
    for name, benchmark in wide.BENCHMARKS.items():
        for rival, ladders in benchmark.rivals.items():
            _, tuned = wide_report.methods(name)[rival]
            assert all(tuned[axis] in rungs for axis, rungs in ladders.rungs.items())


def test_the_cost_has_the_size_of_the_state(run):
    row = run(wide_cost, "--steps 8 --seeds 1").rows("wide_cost")[0]
    assert float(row["state_megabytes"]) == pytest.approx(9 * 4 * 275e-6, rel=0.01)

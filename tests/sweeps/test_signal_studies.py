"""The studies of `Agent.v2`. It is slow to compile, so most run a linear agent in its place."""

import json

import numpy as np
import pytest

import jaxgt
from sweeps import (
    headline,
    reservoir_tasks,
    signal_tuning,
    signals,
    v2_ablations,
    v2_cost,
    v2_robustness,
    v2_state,
)
from sweeps._common import signal_rivals
from sweeps._common.signals import sample, unit
from tests.helpers import returns, stream
from tests.sweeps.figures import assert_close, column

pytestmark = pytest.mark.usefixtures("_quick_compiles")


@pytest.fixture
def _linear(monkeypatch):
    monkeypatch.setattr(jaxgt.Agent, "v2", staticmethod(jaxgt.LinearAgent))


@pytest.mark.usefixtures("_linear")
@pytest.mark.slow
def test_signals_reports_errors_as_shares_of_the_return(run, monkeypatch):
    monkeypatch.setattr(signals, "METHODS", {name: signals.METHODS[name] for name in ("v2", "GRU")})
    out = run(signals, "--seeds 2 --steps 2000")
    (row,) = out.rows("signals")
    errors = np.sqrt(out.result("signals")["binned_msre"][0, :, 75:].mean(axis=1))
    deviation = returns(sample("product", 5)[1], 0.5).std()
    assert float(row["v2"]) == pytest.approx(errors.mean() / deviation, rel=0.05)
    assert_close(float(row["to_gru"]), float(row["v2"]) / float(row["GRU"]))


@pytest.mark.usefixtures("_quick_compiles")
@pytest.mark.slow
def test_the_state_is_drawn_from_a_recorded_study(run, monkeypatch):
    class WithoutSearch(jaxgt.LeastSquaresAgent):  # which is most of the compiling
        def step(self, *given):
            return super().step(*given, search=False)

    monkeypatch.setattr(v2_state, "AGENT", WithoutSearch(1, slots=8))
    out = run(v2_state, "--steps 3000")
    worth, result = column(out.rows("v2_state"), "worth"), out.result("v2_state")
    assert worth.sum() == pytest.approx(1, abs=1e-3)
    assert (np.diff(worth) <= 0).all()
    misses = result["recorded_prediction"][0, :-1] - result["recorded_cumulant"][0, 1:]
    assert misses.std() < 0.99 * result["recorded_cumulant"].std()


@pytest.mark.usefixtures("_linear")
def test_ablations_are_ratios_to_the_whole_agent(run, monkeypatch):
    monkeypatch.setattr(
        v2_ablations, "CHANGES", {"nothing": {}, "same": {}, "fast": {"step_size": 0}}
    )
    ratios = column(run(v2_ablations, "--seeds 1 --steps 2000").rows("v2_ablations"), "product")
    assert ratios[0] == 1 != ratios[1]


def test_every_ablation_names_parameters():
    agent = jaxgt.Agent.v2(1)
    changes = v2_ablations.CHANGES.values()
    assert len({str(agent.params(**change)) for change in changes}) == len(changes) == 15


@pytest.mark.usefixtures("_linear")
def test_robustness_sees_the_harm_that_a_glitch_does_a_linear_agent(run):
    rows = {row["fault"]: row for row in run(v2_robustness, "--steps 4000").rows("v2_robustness")}
    assert float(rows["a cumulant of 10⁶"]["soon_after"]) > 10
    assert float(rows["an input that is never there"]["final"]) == 1


def test_memory_capacity_counts_the_delays_that_are_recalled():
    seen, targets = map(np.asarray, stream(reservoir_tasks.Delays(3), 500)[-2:])
    recalled = np.column_stack([np.roll(seen, 1), -2 * np.roll(seen, 2), 0 * seen])
    assert_close(reservoir_tasks.capacity(recalled[None, 5:-1], targets[None, 6:]), [2])


def test_cost_is_relative_to_the_gru(run, monkeypatch):
    agents = {"GRU": jaxgt.LinearAgent(1), "v2": jaxgt.EsnAgent(1, 200, 10)}
    monkeypatch.setattr(v2_cost, "agents", lambda *_, **__: agents)
    rows = run(v2_cost, "--steps 100 --seeds 1").rows("v2_cost")
    assert_close(
        column(rows, "to_gru"), column(rows, "microseconds") / float(rows[0]["microseconds"])
    )
    assert float(rows[1]["state_megabytes"]) > 4e-6 * 202**2


def test_tuning_climbs_until_no_neighbour_is_better(run, monkeypatch):
    def error(point):  # the best y depends on x, so one pass does not do
        return 1 + (point["x"] - 7) ** 2 + (point["y"] - point["x"]) ** 2 / 2

    assert signal_tuning.climb(error, {"x": 0, "y": 0}, dict.fromkeys("xy", range(10))) == {
        "x": 7,
        "y": 7,
    }
    ladders = signal_rivals.Ladders(jaxgt.LinearAgent, {"step_size": 0}, {"step_size": [0, 0.1]})
    monkeypatch.setitem(signal_rivals.SIGNAL_RIVALS, "GRU", ladders)
    out = run(signal_tuning, "--streams narma --steps 20000")
    assert json.loads((out.folder / "signal_tuning.json").read_text()) == {
        "GRU": {"narma": {"step_size": 0.1}}
    }


@pytest.mark.usefixtures("_linear")
@pytest.mark.slow
def test_the_headline_pairs_new_seeds(run):
    out = run(headline, "--seeds 2 --steps 2000")
    (row,), result = out.rows("headline"), out.result("headline_dead_zone")
    assert result.axes == {"method": ["v2", "GRU"], "seed": [100, 101]}
    errors = np.sqrt(result["binned_msre"][..., 75:].mean(axis=-1))
    ours, theirs = errors / [[unit("dead_zone", raw=True)], [unit("dead_zone")]]
    ends = [float(row[name]) for name in ("low", "high")]
    assert ends == pytest.approx(sorted(ours - theirs), rel=1e-4)
    assert int(row["seeds_won"]) == np.sum(ours < theirs)

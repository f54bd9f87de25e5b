"""The studies of the thesis's agent at a tiny size. Each static setting is a compilation."""

import dataclasses
import functools
import os
import shutil
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxgt
from sweeps import (
    ablations,
    capacity,
    designed,
    illustrations,
    protection,
    search_rates,
    stepsize_grid,
    trace_conditioning,
    trace_patterning,
)
from sweeps._common import last_trials
from sweeps._common.example_runs import Run
from sweeps._common.tasks import CONDITIONING, PATTERNING, TASKS, Task
from tests.sweeps.figures import (
    assert_close,
    assert_columns,
    assert_lines,
    assert_stacked,
    column,
    ideal_level,
    lines,
    split,
)

pytestmark = pytest.mark.usefixtures("_quick_compiles")
USUAL_BACKEND = "kernel" if shutil.which(os.environ.get("CXX", "c++")) else "plain"
PROBED = "has_imprint", "imprint_weight", "cs_weight"


@pytest.fixture(autouse=True)
def _one_representation(monkeypatch):
    monkeypatch.setattr(designed, "REPRESENTATIONS", ["presence"])


@pytest.fixture(autouse=True)
def _compiled_whole(monkeypatch):
    """The reports call these outside `jit`, where each operation would be a compilation."""
    agent, problem = jaxgt.ThesisAgent, jaxgt.TracePatterning
    for owner, name in ((problem, "init"), (agent, "init"), (agent, "inspect")):
        monkeypatch.setattr(owner, name, jax.jit(getattr(owner, name), static_argnums=0))


def assert_sensitivity(axes, rows, x, by=None):
    mean, median = axes
    assert_lines(mean, rows, by, x, "msre", "msre_se", named=False)
    assert_lines(median, rows, by, x, "msre_median", named=False)
    assert_close(ideal_level(mean), CONDITIONING[10].ideal().msre)


def test_stepsize_grid(run):
    out = run(stepsize_grid, "--seeds 3 --trials 200")
    rows, result = out.rows("stepsize_grid"), out.result("stepsize_grid")
    assert len(rows) == 25
    assert 0 < result["diverged"].sum() < 75
    for row in rows:
        runs = result.select(**{name: float(row[name]) for name in stepsize_grid.GRID})
        assert (int(row["seeds"]), int(row["diverged"])) == (3, runs["diverged"].sum())
        for name in ("msre", "final_rmsre"):
            kept = runs[name][~runs["diverged"]]
            assert bool(row[name]) == (len(kept) > 0)
            if len(kept) > 1:
                expected = kept.mean(), kept.std(ddof=1) / np.sqrt(len(kept))
                assert (float(row[name]), float(row[f"{name}_se"])) == pytest.approx(expected, 1e-5)
    rows.sort(key=lambda row: float(row["meta_step_size"]))
    assert_sensitivity(*out.axes, rows, "step_size", by="meta_step_size")


def test_protection(run):
    out = run(protection, "--seeds 3 --trials 20")
    assert_sensitivity(*out.axes, out.rows("protection"), "protection")
    assert out.result("protection").backends == [USUAL_BACKEND]


def test_capacity_and_a_forced_backend(run, monkeypatch, capsys):
    monkeypatch.setitem(capacity.GRID, "max_traces", [100])
    flags = "--seeds 3 --trials 20 --backend"
    out = run(capacity, flags, "plain")
    assert_sensitivity(*out.axes, out.rows("capacity"), "max_traces")
    assert "Backend: plain.\n" in capsys.readouterr().out
    run(capacity, flags, "kernel")
    assert "Backend: plain. Runs found in the checkpoints were kept" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="the kernel cannot run this study"):
        run(designed, flags, "kernel")


def test_designed(run, monkeypatch, capsys):
    for name in ("patterning", "patterning8"):
        monkeypatch.setitem(TASKS, name, TASKS["isi10"]._replace(title=name))
    out = run(designed, "--seeds 2 --trials 20")
    printed = capsys.readouterr().out.splitlines()
    assert min(out.result("designed").axes["seed"]) == 1000
    for ax, rows in zip(*out.axes, split(out.rows("designed"), "task"), strict=True):
        assert_lines(ax, rows, "method", "step_size", "final_rmsre", "final_rmsre_se")
        best = rows[column(rows, "final_rmsre").argmin()]
        start = [*ax.get_title().split(), "presence", best["step_size"]]
        assert any(line.split()[: len(start)] == start for line in printed)


def test_ablations(run, monkeypatch):
    changes = {"preset": {}, "discount 0.8": {"discount": 0.8}}
    monkeypatch.setattr(ablations, "CHANGES", changes)
    monkeypatch.setattr(ablations, "WITH_IMPRINTS", changes | {"wild": {"step_size": 100}})
    out = run(ablations, "--seeds 2 --trials 20")
    rows = out.rows("ablations")
    for ax, own in zip(*out.axes, split(rows, "task"), strict=True):
        assert_lines(ax, own, "change", x="ratio", se="ratio_se", named=False)
    assert [text.get_text() for text in ax.texts] == ["× 2 diverged "]
    ideals = [CONDITIONING[10].ideal(discount).rmsre for discount in (0.9, 0.8)]
    assert_close(column(rows[:2], "ratio"), column(rows[:2], "final_rmsre") / ideals)


@pytest.mark.slow
def test_illustrations(run):
    out = run(illustrations, "--trials 3")  # a single bin, so only the recording compiles
    trial, presence, (microstimuli,), patterning, trace, chain, imprint = out.axes
    assert_stacked(trial[0], rows := out.rows("illustrations"), "CS", "US")
    assert_columns(trial[1], rows, "step", "return")
    assert [row["step"] for row in rows if row["US"] == "1"] == ["15", "16"]
    assert_columns(presence[1], out.rows("illustrations_presence"), "step", "return", "prediction")
    assert_columns(microstimuli, rows := out.rows("illustrations_microstimuli"), *rows[0])
    for (upper, lower), part, names in ((trace, "trace", "a"), (chain, "chain", "abc")):
        assert_stacked(upper, rows := out.rows(f"illustrations_{part}"), "input")
        assert_columns(lower, rows, "step", *names)
    by_column = np.reshape(patterning, (2, 4)).T.flat
    for panels, part in ((by_column, "patterning"), (imprint, "imprint")):
        for ax, rows in zip(panels, split(out.rows(f"illustrations_{part}"), "case"), strict=True):
            assert_stacked(ax, rows, *list(rows[0])[2:])
            assert column(rows, "US").any() == ((rows[0]["CS1"], rows[0]["CS2"]) == ("1", "0"))


def assert_curves(mean, median, rows, summary):
    assert_lines(mean, rows, "method", "steps", "rmsre", "rmsre_se")
    assert_lines(median, rows, "method", "steps", "rmsre_median")
    assert_close(column(summary, "ideal_rmsre"), ideal_level(mean))


def assert_predictions(axes, cases):
    for (upper, lower), rows in zip(np.reshape(axes, (2, -1)).T, cases, strict=True):
        assert_columns(upper, rows, "step", "return", "prediction")
        assert_columns(lower, rows, "step", "td_error")


def assert_graph(ax, rows):
    depths = np.concatenate([dots.get_offsets()[:, 0] for dots in ax.collections[1::2]])
    expected = [row["sources"].count("<") + 1 for row in rows if row["kind"] == "trace"]
    assert sorted(depths[depths > 0]) == sorted(expected)


@pytest.mark.slow
def test_trace_conditioning(run, monkeypatch):
    for isi, task in CONDITIONING.items():
        monkeypatch.setitem(CONDITIONING, isi, task._replace(max_traces=100))
    monkeypatch.setattr(trace_conditioning, "METHODS", {"uniform": {}, "still": {"step_size": 0}})
    out, name = run(trace_conditioning, "--seeds 3 --trials 60"), "trace_conditioning"
    curves, predictions, (features,), (early,), (final,) = out.axes
    tables = (split(out.rows(name + part), "isi") for part in ("", "_summary"))
    for panels in zip(curves[:3], curves[3:], *tables, strict=True):
        assert_curves(*panels)
    assert_predictions(predictions, trials := split(out.rows(f"{name}_predictions"), "isi"))
    for isi, rows in zip(CONDITIONING, trials, strict=True):  # the US lasts two steps
        peak = rows[column(rows, "return").argmax()]
        assert (int(peak["step"]), float(peak["return"])) == pytest.approx(
            (isi - 1, 2 - 1 / isi), 0.03
        )
    assert_stacked(features, rows := out.rows(f"{name}_features"), *list(rows[0])[1:])
    assert_graph(early, out.rows(f"{name}_graph_early"))
    assert_graph(final, out.rows(f"{name}_graph_final"))

    runs = Run.each(CONDITIONING[10], out.result(f"{name}_early"))
    from_cs = [np.mean([trace.sources[-1] == "CS" for trace in own.traces()]) for own in runs]
    assert_close(column(out.rows(f"{name}_descent"), "cs")[0], np.mean(from_cs))


def test_the_probe_finds_the_patterns_imprint(monkeypatch):
    def probe(agent):
        snapshot = jaxgt.study.prediction.Snapshot(
            *(agent, agent.params(), agent.init(agent.params(), key)),
            *(problem, problem.params(), problem.init(problem.params(), key)),
        )
        return trace_patterning.discovery.pattern_probe(snapshot)

    problem, key = PATTERNING.problem, jax.random.key(0)
    for task in trace_patterning.METHODS.values():
        shapes = jax.eval_shape(functools.partial(probe, task.sized(jaxgt.Agent.thesis)))
        assert {name: own.shape for name, own in shapes.items()} == dict.fromkeys(PROBED, ())

    # Three imprints: of the pattern, of five of its CSs, and of it with a distractor.
    pattern, signs = (
        np.zeros((20, 17), np.int8),
        problem.patterns(problem.init(problem.params(), key)),
    )
    pattern[:3, 1:7], pattern[1, 1], pattern[2, 7] = np.where(signs[0], 1, -1), 0, 1
    features = SimpleNamespace(pattern=pattern, weight=-np.arange(1.0, 21))
    monkeypatch.setattr(jaxgt.ThesisAgent, "inspect", lambda *_: features)
    found = jax.jit(lambda: probe(jaxgt.Agent.thesis(17, 0, 2)))()
    assert [found[name] for name in PROBED] == [True, -1, 6.5]


@pytest.mark.slow
def test_trace_patterning(run, monkeypatch):
    """The probe's numbers are made up, since without a probe the kernel can do the runs."""

    def without_probe(*arguments, probe, **options):
        assert probe is trace_patterning.discovery.pattern_probe
        return study(*arguments, **options)

    def probed(result):
        shape = result["binned_msre"].shape
        weights = np.random.default_rng(0).random((2, *shape))
        numbers = dict(zip(PROBED, (weights[0] > 0.3, *weights), strict=True))
        return dataclasses.replace(result, _arrays=result._arrays | numbers)

    study, report, rival = Task.study, trace_patterning.discovery.report, designed.tuned_study
    monkeypatch.setattr(Task, "study", without_probe)
    monkeypatch.setattr(
        trace_patterning.discovery, "report", lambda a, b, out: report(probed(a), probed(b), out)
    )
    monkeypatch.setattr(designed, "tuned_study", lambda _, size: rival(CONDITIONING[10], size))
    monkeypatch.setitem(trace_patterning.METHODS, "traces alone", PATTERNING)
    out, name = run(trace_patterning, "--seeds 2 --trials 60"), "trace_patterning"
    curves, both, alone, (present,), (absent,), (graph,), weights = out.axes
    assert_curves(*curves, out.rows(name), out.rows(f"{name}_summary"))
    for axes, part in ((both, "predictions"), (alone, "predictions_traces_alone")):
        assert_predictions(axes, trials := split(out.rows(f"{name}_{part}"), "pattern"))
        assert [column(rows, "return").max() > 1 for rows in trials] == [True, False]
    for ax, case in ((present, "present"), (absent, "absent")):
        assert_stacked(ax, rows := out.rows(f"{name}_features_{case}"), *list(rows[0])[1:])
    assert_graph(graph, out.rows(f"{name}_graph"))
    for ax, rows in zip(weights, split(out.rows(f"{name}_weights"), "panel"), strict=True):
        assert_lines(ax, rows, "line", "steps", "mean", "se")
    assert (np.diff(lines(weights[1])[0][1]) >= 0).all()  # found means kept from then on
    shares = [row for row in out.rows(f"{name}_discovery") if "share of traces" in row["quantity"]]
    assert_close(column(shares, "mean").sum(), 1)


def made_up(**arrays):
    seeds = len(next(iter(arrays.values())))
    arrays = {"diverged": np.zeros(seeds, bool)} | {k: np.array(v) for k, v in arrays.items()}
    return jaxgt.Result({"seed": [*range(seeds)]}, [{}], [], 0, arrays)


def test_the_example_is_the_run_nearest_the_median():
    examples, runs = made_up(final_rmsre=[1, 7, 4, np.nan]), made_up(final_rmsre=[1, 3, 4.5, 7, 99])
    assert Run.typical(PATTERNING, examples, runs).seed == 2


def test_a_hand_made_recording():
    observation, features = np.zeros((500, 17)), np.zeros((500, 3))
    prediction, td_error = np.zeros(500), np.full(500, -0.01)
    observation[20:24, 1] = observation[130:134, 2] = observation[30:32, 0] = 1
    td_error[[20, 130, 30]] = 0.4, -0.2, 0.1
    prediction[[29, 139]] = 1.5, 0.25
    features[22, 0], features[29, 2], features[133, 0], features[:, 1] = 3, 1, 1, 99
    result = made_up(
        recorded_observation=[observation],
        recorded_features=[features],
        recorded_prediction=[prediction],
        recorded_td_error=[td_error],
    )
    assert last_trials.measure(*Run.each(PATTERNING, result), [0, 2]) == pytest.approx(
        {
            "|TD error| at the CS's onset": 0.3,
            "|TD error| at the US's onset": 0.1,
            "|TD error| at other steps": 0.01,
            "prediction just before the US": 1.5,
            "top traces that peak nearer the US than the CS": 0.5,
            "the same step's prediction, pattern absent": 0.25,
            "top traces' activity, absent / present": 0.25,
        }
    )


@pytest.mark.slow
def test_search_rates_are_compared_with_the_thesis_own(run):
    out = run(search_rates, "--seeds 2 --trials 20")
    errors, rows = out.result("search_rates")["msre"], out.rows("search_rates")
    changes = (errors - errors[0, 0]).reshape(4, 2)
    assert changes[3].all()
    assert_close(column(rows, "msre_change"), changes.mean(axis=1))
    assert_close(column(rows, "msre_change_high"), changes.max(axis=1))

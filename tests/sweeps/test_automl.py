"""The commands of the AutoML paper, on a few of their settings."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.baselines.cells import Lstm
from jaxgt.envs import pong
from jaxgt.io.names import to_named
from sweeps import arithmetic, control, memory, programs
from sweeps._common import intervals
from sweeps._common.command import Sweep
from sweeps._common.output import Output
from sweeps.arithmetic import remedies
from sweeps.control import reporting, table1, timing
from sweeps.memory import lengths as long_copying
from tests.automl.test_dnc import STORY
from tests.sweeps.figures import assert_close, column, labels, lines, split

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def keep(monkeypatch, table, *names):
    for name in set(table) - set(names):
        monkeypatch.delitem(table, name)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.slow
def test_programs(run, monkeypatch):
    monkeypatch.setattr(programs, "AI_PROGRAMMER", {"\4": 10**6})
    keep(monkeypatch, programs.METHODS, "grammar, evolved rates")
    search, _, unseen = programs.PUZZLES["decrement, from + alone"]
    hasty = dataclasses.replace(search, patience=3)
    monkeypatch.setattr(programs, "PUZZLES", {"decrement": (hasty, 1000, unseen)})
    monkeypatch.setattr(programs, "_TIMED_PROGRAMS", 100)
    monkeypatch.setattr(programs, "_TURNS", 1)
    out = run(programs, "--seeds 2 --evaluations 2000")
    ((ax,),), (row,) = out.axes, out.rows("programs")
    ((evaluations, shares),) = lines(ax)
    assert (row["solved"], shares.tolist()) == ("2", [0, 0.5, 1, 1])
    assert_close(evaluations[1:3].mean(), float(row["median_evaluations"]))
    assert evaluations[-1] == int(row["budget"])
    (row,) = out.rows("programs_puzzles")
    assert (row["description"], row["program"], row["right_on_unseen"]) == ("'-'", "'-", "True")


def test_a_users_text_is_found_and_a_users_program_checked(run, capsys):
    run(programs, r"--text \x07\x03 --evaluations 9000")
    program = capsys.readouterr().out.splitlines()[1]
    assert jaxgt.TapeMachine().interpret(program).output[:2] == b"\7\3"
    assert len(program) < 25
    with pytest.raises(SystemExit, match="misses the target"):
        run(programs, "--example 22 4 --program [-<+>]")
    assert "b'22' becomes b'd'" in capsys.readouterr().out


@pytest.mark.slow
def test_greedy_generation_adds_digits():
    search, _, unseen = programs.PUZZLES["add digits"]
    found = jaxgt.find_program(
        {"22": "4", "44": "8", "27": "9"}, "layered", layers=1, evaluations=20_000, progress=False
    )
    assert found.solved
    assert unseen.is_met(search.machine, found.program)


@pytest.mark.slow
def test_arithmetic(run, monkeypatch):
    """The running sums are only traced, and their result is made up."""

    def studies(size):
        return {part: own for part, own in arithmetic.studies(size).items() if part != "lstm"}

    def report(results, output):
        errors = np.array([[[9, 1], [9, 2], [9, 6]]], float)
        arrays = {name: errors * len(name) for name in jax.eval_shape(running_sum)}
        arrays["diverged"] = np.zeros((1, 3), bool)
        lstm = jaxgt.Result({"cell": ["tanh"], "seed": [0, 1, 2]}, [{}], [], 0, arrays)
        arithmetic.report(results | {"lstm": lstm}, output)

    def running_sum():
        job, params, *_ = arithmetic.studies(arithmetic.QUICK)["lstm"]._lanes[0].setting
        return job.probe(params, job.step(params, job.init(params, jax.random.key(0)))[0])

    sweep = dataclasses.replace(arithmetic.SWEEP, studies=studies, report=report)
    monkeypatch.setattr(arithmetic, "SWEEP", sweep)
    monkeypatch.setattr(arithmetic, "QUICK_UNITS", ("tanh", "tanh", "NMU"))
    keep(monkeypatch, arithmetic.ACTIVATIONS, "tanh", "none")
    out = run(arithmetic, "--seeds 2 --updates 2500")
    (rates,), (identity,), (towers,) = out.axes
    success = {row["task"]: float(row["success"]) for row in out.rows("arithmetic")}
    assert (success["x × y"], success["x + y"]) == (1, 0)
    assert [label.get_text() for label in rates.get_xticklabels()] == list(success)
    assert_close(rates.images[0].get_array(), [[*success.values()]])

    far = dict(zip(labels(identity), (y[x >= 10].mean() for x, y in lines(identity)), strict=True))
    assert_close([*far.values()], column(out.rows("arithmetic_identity"), "error_from_10_to_20"))
    assert far["none"] < far["tanh"] / 10
    rows = out.rows("arithmetic_tetration")
    for label, points in zip(labels(towers), lines(towers), strict=True):
        values = np.minimum(column(rows, label.replace(" ", "_")), 100)
        assert_close(points[:, 9::10], [column(rows, "height"), values])
    (row,) = out.rows("arithmetic_lstm")
    assert (row["best_error_10"], row["median_error_100"]) == ("8", "18")
    assert arithmetic.allowed_error("(a + b)(a + b + c + d)") == pytest.approx(1.06e-5, 0.05)


def test_a_ridge_separates_the_blend_from_the_exact_solution():
    left, blend, ridge, exact = map(remedies.best_fit, (-2, -0.4, 2, 10))
    assert exact["training_mse"] < blend["training_mse"] < left["training_mse"]
    assert ridge["training_mse"] > 100 * blend["training_mse"]
    assert (exact["weight"], exact["bias"]) == pytest.approx((1, 3), abs=1e-3)
    assert exact["test_error"] < 0.01 < blend["test_error"]


def test_the_best_restart_is_chosen_without_the_test_error():
    errors = np.array([[0.5, 0.001], [0.005, 0.2], [np.nan, np.nan]])
    arrays = {"error": errors, "fit": np.array([[1, 0.3], [1, 0.1], [np.nan, np.nan]])}
    arrays["diverged"] = np.array([False, False, True])
    row = remedies._row("2x", "none", jaxgt.Result({"seed": [0, 1, 2]}, [{}], [], 0, arrays))
    assert list(row.values())[2:] == [3, 1, 1, 2, 0.2]


@pytest.mark.slow
def test_remedies_let_a_nalub_add_a_constant(run, monkeypatch):
    monkeypatch.setattr(remedies, "FUNCTIONS", ("x + 3",))
    out = run(remedies, "--seeds 8")
    solved = {row["remedy"]: int(row["solved_at_end"]) for row in out.rows("arithmetic_remedies")}
    assert solved["none"] == 0 < min(solved["wide initial gate"], solved["separate biases"])
    ((ax,),), rows = out.axes, out.rows("arithmetic_remedies_landscape")
    assert_close(lines(ax), [[column(rows, "gate_weight"), column(rows, "training_mse")]])


def test_both_of_a_grafts_memories_are_resized():
    resized = long_copying.with_slots(jaxgt.Dnc(16).grafted(), 96)
    assert resized == jaxgt.Dnc(16, slots=96).grafted(slots=96)
    assert long_copying.with_slots(Lstm(4), 96) == Lstm(4)


@pytest.mark.slow
def test_a_small_controller_copies_longer_sequences(run, monkeypatch):
    keep(monkeypatch, long_copying.MODELS, "DNC of 16 units")
    out = run(long_copying, "--seeds 1 --updates 2000")
    (panels,), rows = out.axes, out.rows("memory_lengths")
    errors = {(row["memory"], row["items"]): float(row["error"]) for row in rows}
    assert errors["96 slots", "10"] < 10 < errors["1 slot", "5"]
    for ax, own in zip(panels, split(rows, "memory"), strict=True):
        assert_close(lines(ax)[0][1], column(own, "median_error"))


@pytest.mark.slow
def test_memory(run, tmp_path, monkeypatch):
    for model in memory.MODELS:  # which then share their compilations
        monkeypatch.setitem(memory.MODELS, model, Lstm(8))
    monkeypatch.setattr(memory.babi, "cut_short", lambda story: [story])
    made, questions = {}, memory.Questions
    monkeypatch.setattr(memory, "Questions", lambda *a: made.setdefault("one", questions(*a)))
    monkeypatch.setattr(memory, "_TURNS", 2)
    for name in ("train", "test"):
        (tmp_path / f"qa1_{name}.txt").write_text(STORY)
    monkeypatch.setattr(memory, "COPYING", memory.COPYING._replace(share=0.3))
    timed = memory.costs(memory.COPYING)
    monkeypatch.setattr(memory, "costs", lambda task: [timed[1] | {"task": task.name}])
    out = run(memory, "--seeds 1 --updates 340 --data", tmp_path)
    errors = {row["task"]: float(row["error"]) for row in out.rows("memory")}
    assert errors["babi"] == 0
    assert 20 < errors["copying"] < 55
    assert [row["task"] for row in out.rows("memory_speed")] == ["copying", "short", "babi"]


@pytest.mark.slow
def test_memory_without_data_is_copying_alone(run, monkeypatch, capsys):
    asked = []
    monkeypatch.setattr(Sweep, "run", lambda _, flags, tasks: asked.extend(tasks))
    run(memory, "")
    assert asked == [memory.COPYING]
    assert "copying alone" in capsys.readouterr().out


def test_each_model_has_as_many_memories_as_its_name_says():
    def memories(model):
        def setting(make, seeds):
            return make()

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(jaxgt, "Study", setting)
            job, params, *_ = memory.studies(memory.QUICK, [memory.COPYING])[model]
        state = jax.eval_shape(lambda: to_named(job.init(params, jax.random.key(0))))
        return sum(n.startswith("weights") and n.endswith("interface.weight") for n in state)

    assert [memories(memory.COPYING.part(model)) for model in ("LSTM", "DNC", "graft")] == [0, 1, 2]


def test_the_memory_report_tells_the_models_apart(outputs, monkeypatch):
    def result(error):
        errors = np.array([[0.5, error - 0.01], [0.5, error + 0.01]])
        arrays = {"error": errors, "error_by_length": errors[..., None] * [1, 2, 3, 4]}
        arrays |= {"diverged": np.zeros(2, bool), "bin_ends": np.array([[10, 20]])}
        return jaxgt.Result({"seed": [0, 1]}, [{}], [], 0, arrays)

    seconds = {"LSTM": np.full(3, 1e-3), "DNC": np.full(3, 4e-3), "graft": np.full(3, 8e-3)}
    monkeypatch.setattr(memory, "seconds_a_unit", lambda *_: seconds)
    results = {"copying_lstm": result(0.2), "": result(0.1), "copying_graft": result(0.05)}
    memory.report(results, Output(outputs.folder, "memory"), [memory.COPYING])
    ((curves, lengths),), rows = outputs.axes, outputs.rows("memory")
    errors = np.array([column(own, "error") for own in split(rows, "task")])
    assert labels(curves) == labels(lengths) == [row["model"] for row in rows[:3]]
    assert_close(errors[0], [20, 10, 5])
    assert_close([y[-1] for _, y in lines(curves)], errors[0])
    assert_close([y for _, y in lines(lengths)], errors.T)
    assert_close(column(outputs.rows("memory_graft"), "difference"), [-5, -10, -15, -20])
    assert_close(column(outputs.rows("memory_speed"), "ratio"), [0.25, 1, 2])


def test_a_task_with_no_short_form_leaves_no_panel_empty(outputs, monkeypatch):
    errors = np.array([[0.5, 0.1], [0.5, 0.2]])
    arrays = {"error": errors, "error_by_length": errors[..., None] * [1, 2, 3, 4]}
    arrays |= {"diverged": np.zeros(2, bool), "bin_ends": np.array([[10, 20]])}
    result = jaxgt.Result({"seed": [0, 1]}, [{}], [], 0, arrays)
    tasks = [memory.COPYING, memory.COPYING._replace(name="babi", title="whole")]
    monkeypatch.setattr(memory, "costs", lambda task: [{"task": task.name}])
    results = {task.part(model): result for task in tasks for model in memory.MODELS}
    memory.report(results, Output(outputs.folder, "memory"), tasks)
    (panels,) = outputs.axes
    assert [ax.get_title() for ax in panels][1:] == ["Copying longer sequences", "whole"]


@pytest.mark.slow
def test_control(run, monkeypatch):
    """The plain agent learns, and Pong lacks its emulator."""
    monkeypatch.setattr(pong, "is_installed", lambda: False)
    monkeypatch.setitem(timing.EPISODES, "state", 3)
    out = run(control, "--rows 29, 32 --seeds 1 --episodes 500 --pixel-steps 30")
    atari, plain = out.rows("control")
    assert "pip install" in atari["outcome"]
    assert (plain["outcome"], plain["share_ten"]) == ("1 solved", "1")

    ((ax,),) = out.axes
    ((episodes, returns),) = lines(ax)
    assert ax.get_title() == "plain"
    assert episodes[-1] == int(plain["median_episodes_played"]) // 50 * 50  # the last whole bin
    assert_close(returns, out.result("control")["binned_return"][0, 0, : len(returns)])


def test_a_capsule_dqn_is_cut_short_and_its_pictures_drawn(outputs, monkeypatch):
    """It is slow to compile, so it is only traced, and its result is made up in those shapes."""
    monkeypatch.setattr(timing, "speeds", lambda rows: [{"agent": row.agent} for row in rows])
    request = control.Request([25], episodes=None, pixel_seeds=1, pixel_steps=30)
    job, (_, params) = table1.ROWS[25].job, request.budget(table1.ROWS[25], control.QUICK)
    network = dataclasses.replace(job.network, encoder="convolutions", iterations=1)
    job = dataclasses.replace(job, network=network)

    def episode(params, key):
        return job.probe(params, job.step(params, job.init(params, key))[0])

    shapes, random = jax.eval_shape(episode, params, jax.random.key(0)), np.random.default_rng(0)
    arrays = {
        name: random.random((1, 1, 1, *v.shape)).astype(v.dtype) for name, v in shapes.items()
    }
    counts = {"episodes": 2, "world_steps": 41, "bin_ends": 4, "binned_return": 20.5}
    arrays |= {name: np.full((1, 1, 1), count) for name, count in counts.items()}
    arrays["diverged"] = np.zeros((1, 1), bool)
    result = jaxgt.Result({"row": [25], "seed": [0]}, [{"params": params._asdict()}], [], 0, arrays)
    control.report({"capsule_dqn": result}, Output(outputs.folder, "control"), request)

    (row,), ((curve,), pictures) = outputs.rows("control"), outputs.axes
    assert row["outcome"] == "1 cut short at 30 steps"
    assert (row["step_budget"], row["share_ten"]) == ("30", "")
    assert_close(lines(curve), [[[2], [20.5]]])
    actual, decoded = (
        np.array([ax.images[0].get_array() for ax in pictures[n::3]]) for n in (0, 1)
    )
    assert_close([actual, decoded], [arrays[name][0, 0, 0] for name in ("actual", "decoded")])
    errors = [np.sum(each**2) / len(actual) for each in (actual - decoded, actual)]
    assert_close(errors, [*map(float, outputs.rows("control_reconstructions")[0].values())][1:])


def test_contrasts_cap_what_is_unsolved():
    def runs(*solved):
        arrays = {"solved_by_streak": np.array(solved)[:, None]}
        return jaxgt.Result({"seed": [0, 1]}, [{"params": {"episodes": 100}}], [], 0, arrays)

    (row,) = reporting.contrasts({7: runs(0, 0), 1: runs(0, 40), 31: runs(0, 0)})
    assert (row["rows"], row["unsolved"], row["difference"]) == ("7 less 1", "2 and 1", 30)


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        (control, "--rows 1, 99", "got '99'; pass rows from 1 to"),
        (control, "--pixel-steps 3000000000", "pass at most 2147483647"),
        (programs, "--text hi --seeds 5", "pass --seed for another search"),
        (programs, "--text hi --backend plain", "--backend is for the study"),
    ],
)
def test_mistaken_flags_are_named(command, flags, message, run, capsys):
    with pytest.raises(SystemExit):
        run(command, flags)
    assert message in capsys.readouterr().err


def test_intervals():
    assert intervals.of_share(8, 16) == pytest.approx((0.28, 0.72), abs=0.001)
    # The standard error is 1, with 2 degrees of freedom.
    found = intervals.of_difference([4, 4, 4], [1 - 3**0.5, 1, 1 + 3**0.5, np.nan])
    assert list(found.values()) == pytest.approx([3, 3 - 4.303, 3 + 4.303], abs=0.001)
    # The logarithms to base 2 are 0 and 2, with a standard error of 1.
    found = intervals.of_ratio([3, 20], [3, 5])
    assert np.log2(list(found.values())) == pytest.approx([1, 1 - 12.706, 1 + 12.706], abs=0.001)
    assert np.isnan(intervals.of_difference([9, 9], [9, 9])["low"])

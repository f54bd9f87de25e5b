"""The commands of the AutoML paper, on a few of their settings."""

import dataclasses
import functools

import numpy as np
import pytest

import jaxgt
from jaxgt.baselines.cells import Lstm
from jaxgt.envs import pong
from sweeps import arithmetic, control, memory, programs
from sweeps._common import intervals
from sweeps.control import table1, tables, timing
from tests.automl.test_dnc import STORY
from tests.sweeps.processes import assert_figures, read_csv, run_here

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def keep(monkeypatch, table, *names):
    for name in set(table) - set(names):
        monkeypatch.delitem(table, name)


def test_programs(tmp_path, monkeypatch):
    keep(monkeypatch, programs.AI_PROGRAMMER, "hi")
    keep(monkeypatch, programs.METHODS, "grammar, evolved rates")
    keep(monkeypatch, programs.PUZZLES, "decrement, from + alone")
    monkeypatch.setattr(programs, "_TIMED_PROGRAMS", 100)
    run_here(programs, monkeypatch, "--seeds", 2, "--evaluations", 500, "--out", tmp_path)
    assert_figures(tmp_path, "programs", 1)
    (row,) = read_csv(tmp_path / "programs_puzzles.csv")
    assert (row["description"], row["program"], row["right_on_unseen"]) == ("'-'", "'-", "True")


def test_a_users_text_is_found_and_a_users_program_checked(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(jaxgt, "configure_cpu", lambda: None)
    run_here(programs, monkeypatch, "--text", r"\x07\x03", "--evaluations", 9000, "--out", tmp_path)
    program = capsys.readouterr().out.splitlines()[1]
    assert jaxgt.TapeMachine().interpret(program).output[:2] == b"\7\3"
    assert len(program) < 25
    with pytest.raises(SystemExit, match="misses the target"):
        run_here(programs, monkeypatch, "--example", "22", "4", "--program", "[-<+>]")
    assert "b'22' becomes b'd'" in capsys.readouterr().out


def test_greedy_generation_adds_digits():
    search, _, unseen = programs.PUZZLES["add digits"]
    found = jaxgt.find_program(
        {"22": "4", "44": "8", "27": "9"}, "layered", layers=1, evaluations=20_000, progress=False
    )
    assert found.solved
    assert unseen.is_met(search.machine, found.program)


def test_arithmetic(tmp_path, monkeypatch):
    monkeypatch.setattr(arithmetic, "QUICK", ("tanh", "tanh", "NMU"))
    run_here(arithmetic.SWEEP, monkeypatch, "--seeds", 2, "--updates", 2500, "--out", tmp_path)
    assert_figures(tmp_path, "arithmetic", 3)
    success = {row["task"]: row["success"] for row in read_csv(tmp_path / "arithmetic.csv")}
    assert (success["x × y"], success["x + y"]) == ("1", "0")
    rows = {row["activation"]: row for row in read_csv(tmp_path / "arithmetic_identity.csv")}
    linear, tanh = (float(rows[name]["error_from_10_to_20"]) for name in ("none", "tanh"))
    assert linear < tanh / 10
    assert arithmetic.allowed_error("(a + b)(a + b + c + d)") == pytest.approx(1.06e-5, 0.05)


def test_memory(tmp_path, monkeypatch, capsys):
    for model in memory.MODELS:  # which then share their compilations
        monkeypatch.setitem(memory.MODELS, model, Lstm(8))
    monkeypatch.setitem(memory.SHARES, "babi", 1)
    monkeypatch.setattr(memory.babi, "cut_short", lambda story: [])
    for split in ("train", "test"):
        (tmp_path / f"qa1_{split}.txt").write_text(STORY)
    flags = "--seeds", 2, "--updates", 100, "--out", tmp_path
    run_here(memory, monkeypatch, *flags, "--data", tmp_path)
    assert_figures(tmp_path, "memory", 1)
    errors = {row["task"]: float(row["error"]) for row in read_csv(tmp_path / "memory.csv")}
    assert errors["babi"] == 0
    assert 20 < errors["copying"] < 55
    assert len(read_csv(tmp_path / "memory_speed.csv")) == 6
    run_here(memory, monkeypatch, *flags)
    assert "copying alone" in capsys.readouterr().out


def test_control(tmp_path, monkeypatch):
    """The plain agent learns; a small capsule DQN is cut short; and Pong lacks its emulator."""
    monkeypatch.setattr(pong, "is_installed", lambda: False)
    monkeypatch.setitem(timing.EPISODES, "state", 3)
    timed = timing.speeds
    monkeypatch.setattr(timing, "speeds", lambda _: timed([]))
    small = functools.partial(table1.AGENTS["capsule DQN"], batch=2, capacity=20)
    network = dataclasses.replace(small.keywords["network"], encoder="convolutions", iterations=1)
    monkeypatch.setitem(table1.AGENTS, "capsule DQN", functools.partial(small, network=network))
    flags = "--seeds", 1, "--episodes", 500, "--pixel-steps", 30, "--out", tmp_path
    run_here(control, monkeypatch, "--rows", "25,29", 32, *flags)
    assert_figures(tmp_path, "control", 2)
    dqn, atari, plain = read_csv(tmp_path / "control.csv")
    assert dqn["outcome"] == "1 cut short at 30 steps"
    assert (dqn["step_budget"], dqn["share_ten"], plain["share_ten"]) == ("30", "", "1")
    assert "pip install" in atari["outcome"]
    assert plain["outcome"] == "1 solved"


def test_contrasts_cap_what_is_unsolved():
    def runs(*solved):
        arrays = {"solved_by_streak": np.array(solved)[:, None]}
        return jaxgt.Result({"seed": [0, 1]}, [{"params": {"episodes": 100}}], [], 0, arrays)

    (row,) = tables.contrasts({7: runs(0, 0), 1: runs(0, 40), 31: runs(0, 0)})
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
def test_mistaken_flags_are_named(command, flags, message, monkeypatch, capsys):
    with pytest.raises(SystemExit):
        run_here(command, monkeypatch, *flags.split())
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

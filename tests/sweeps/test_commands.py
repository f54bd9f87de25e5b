"""What all commands share: their list, their sizes, and bad command lines."""

import importlib
import runpy

import pytest

from jaxgt._xla import cpu
from sweeps import leaderboard, stepsize_grid
from sweeps._common.output import print_rows
from tests.sweeps.processes import ROOT, python

NAMES = sorted(path.stem for path in (ROOT / "sweeps").glob("[a-z]*"))
PREDICTION_STUDIES = """ablations capacity changing_world cue_order default_ablations default_agent
designed leaderboard many_predictions protection robustness"""


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("name", NAMES)
def test_every_study_is_a_command(name, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [name, "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module(f"sweeps.{name}", run_name="__main__")
    assert capsys.readouterr().out.startswith(f"usage: python -m sweeps.{name} ")


@pytest.mark.parametrize("name", PREDICTION_STUDIES.split())
def test_every_setting_of_the_full_size_is_valid(name):
    sweep = importlib.import_module(f"sweeps.{name}").SWEEP
    studies = sweep.studies(sweep.full._replace(seeds=1)).values()
    assert all(study.total_steps > 100 * sweep.full.trials for study in studies)


def test_a_printed_table_has_the_columns_asked_for(capsys):
    rows = [{"a": 1, "a_se": 2}, {"b": 3}]
    print_rows(rows, only="b a")
    print_rows(rows, without="*_se")
    assert capsys.readouterr().out == "b  a\n   1\n3   \n\na  b\n1   \n   3\n\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--seeds", "0"], "at least 1"),
        (["--seeds", "2000000000"], "at most 1000000"),
        (["--seeds", "1000000"], "limit of 1,000,000 runs; with 25 settings, pass at most 40,000"),
        (["--trials", "2000000000"], "at most 10000000"),
        (["--trials", "10000000", "--seeds", "100"], "past the limit of 1,000,000,000"),
        (["--width", "2000000000"], "at most 1000000"),
        (["--trials", "many"], "got 'many'"),
        (["--shard", "0/4"], "I from 1 to N"),
        (["--process", "1/2"], "pass both"),
        (["--checkpoint-seconds", "-1"], "checkpoint_seconds is -1"),
        (["--out", "{}/file"], "a file is in the way"),
        (["--out", "{}/file/below"], "choose a folder that you can write to"),
    ],
)
def test_a_bad_command_line_gets_one_line(flags, message, run, tmp_path, capsys):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit) as stop:
        run(stepsize_grid, "", *(flag.format(tmp_path) for flag in flags))
    assert stop.value.code
    err = capsys.readouterr().err or stop.value.code
    assert message in err
    assert len(err.splitlines()) == 1


def test_the_limit_on_runs_is_for_all_of_a_commands_studies(run):
    with pytest.raises(SystemExit, match="with 15 settings, pass at most 66,666 seeds"):
        run(leaderboard, "--seeds 100000")


def test_the_list_of_studies(capsys):
    runpy.run_module("sweeps", run_name="__main__")
    out = capsys.readouterr().out
    assert [line.split()[0] for line in out.splitlines()[2:]] == NAMES


def test_importing_changes_nothing_and_configuring_late_is_refused():
    program = """
import os, sys, jax
before = dict(os.environ), dict(jax.config.values)
import jaxgt
assert before[0] == dict(os.environ)
assert before[1].items() <= jax.config.values.items()
assert "sweeps" not in sys.modules
import sweeps.benchmark.measure  # whose peak memory is reported
assert not {"matplotlib", "pandas"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # refused if importing had started a backend
jax.numpy.zeros(1)
jaxgt.configure_cpu()
"""
    assert "JAX is already running" in python("-c", program).stderr.splitlines()[-1]


def test_the_users_xla_flags_are_kept(monkeypatch):
    monkeypatch.setattr(cpu, "_FUSES_ONLY_SHORT_LOOPS", False)
    ours = "xla_cpu_small_while_loop_byte_threshold=1000000000"
    assert cpu.with_fused_loops("--a=1") == f"--a=1 --xla_backend_extra_options={ours}"
    assert cpu.with_fused_loops("--xla_backend_extra_options=b=2").endswith(f"options=b=2,{ours}")
    chosen = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=5"
    assert cpu.with_fused_loops(chosen) == chosen

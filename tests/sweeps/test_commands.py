"""Each command at a tiny size, and bad command lines."""

import os
import runpy
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt._xla.cpu import with_fused_loops
from sweeps import (
    ablations,
    benchmark,
    capacity,
    designed,
    illustrations,
    leaderboard,
    protection,
    stepsize_grid,
    trace_conditioning,
    trace_patterning,
)
from sweeps._common.thesis import CONDITIONING
from sweeps.benchmark.measure import Case
from tests.sweeps.processes import ROOT, assert_figures, finish, launch, read_csv, run_here

pytestmark = pytest.mark.usefixtures("_quick_compiles")
USUAL_BACKEND = "kernel" if shutil.which(os.environ.get("CXX", "c++")) else "plain"


@pytest.fixture(autouse=True)
def _one_representation(monkeypatch):
    for name in ("microstimulus", "tile-coded"):  # each is a compilation
        monkeypatch.delitem(designed.REPRESENTATIONS, name)


def test_stepsize_grid(tmp_path):
    flags = "--seeds", 3, "--trials", 400, "--out", tmp_path
    out, _ = finish(launch("sweeps.stepsize_grid", *flags, XDG_CACHE_HOME=str(tmp_path)))
    assert any(tmp_path.glob("jaxgt/jit_start_block-*"))
    assert_figures(tmp_path, "stepsize_grid", 1)
    assert str(tmp_path / "stepsize_grid.csv") in out
    assert f"Backend: {USUAL_BACKEND}.\n" in out
    assert "--full (30 seeds, 20,000 trials) would take about" in out

    rows, result = (
        read_csv(tmp_path / "stepsize_grid.csv"),
        jaxgt.Result.load(tmp_path / "stepsize_grid.npz"),
    )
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


@pytest.mark.parametrize("name", ["illustrations", "trace_patterning"])
def test_studies_with_seven_figures(name, tmp_path, monkeypatch):
    command = illustrations if name == "illustrations" else trace_patterning.SWEEP
    run_here(command, monkeypatch, "--seeds", 2, "--trials", 60, "--out", tmp_path)
    assert_figures(tmp_path, name, 7)


def test_trace_conditioning(tmp_path, monkeypatch):
    # Each size and each method is a compilation.
    for isi, task in CONDITIONING.items():
        monkeypatch.setitem(CONDITIONING, isi, task._replace(agent=jaxgt.Agent.thesis(12, 100)))
        monkeypatch.setitem(trace_conditioning.ISIS, isi, {"isi": isi})
    for method in ("weighted", "weighted + inherit"):
        monkeypatch.delitem(trace_conditioning.METHODS, method)
    run_here(trace_conditioning.SWEEP, monkeypatch, "--seeds", 2, "--trials", 60, "--out", tmp_path)
    assert_figures(tmp_path, "trace_conditioning", 5)


@pytest.mark.parametrize(
    "module", [protection, capacity, designed, ablations], ids=lambda m: m.SWEEP.name
)
def test_studies_with_one_figure(module, tmp_path, monkeypatch):
    assert all(study.total_steps > 10**7 for study in module.studies(module.SWEEP.full).values())
    # Each static setting is a compilation, so only some of them are run.
    monkeypatch.setitem(capacity.GRID, "max_traces", [5, 10])
    monkeypatch.setattr(ablations, "CHANGES", {"preset": {}, "discount 0.8": {"discount": 0.8}})
    monkeypatch.setattr(ablations, "IMPRINT_CHANGES", {"wild": {"step_size": 100}})
    run_here(module.SWEEP, monkeypatch, "--seeds", 2, "--trials", 20, "--out", tmp_path)
    assert_figures(tmp_path, module.SWEEP.name, 1)
    if module in (protection, capacity):
        result = jaxgt.Result.load(tmp_path / f"{module.SWEEP.name}.npz")
        assert result.backends == [USUAL_BACKEND]


def test_a_backend_can_be_forced(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(capacity.GRID, "max_traces", [5])
    flags = "--seeds", 2, "--trials", 20, "--out", tmp_path, "--backend"
    run_here(capacity.SWEEP, monkeypatch, *flags, "plain")
    assert "Backend: plain.\n" in capsys.readouterr().out
    run_here(capacity.SWEEP, monkeypatch, *flags, "kernel")
    assert "Backend: plain. Runs found in the checkpoints were kept" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="the kernel cannot run this study"):
        run_here(designed.SWEEP, monkeypatch, *flags, "kernel")


@pytest.mark.parametrize("has_compiler", [True, False])
def test_the_benchmark_goes_on_without_a_compiler(has_compiler, tmp_path, monkeypatch, capsys):
    if not has_compiler:
        monkeypatch.setenv("PATH", "")
    elif not benchmark.build_baseline(tmp_path):
        pytest.skip("no C compiler")
    case = Case("study" if has_compiler else "vmap", "paced", "conditioning", 100, [(1, 2, 5)], 1)
    monkeypatch.setattr(benchmark, "cases", lambda *_: [case])
    monkeypatch.setattr(sys, "argv", ["benchmark", "--out", str(tmp_path)])
    benchmark.main()
    (row,) = read_csv(tmp_path / "benchmark.csv")
    assert float(row["steps_per_s"]) > 0
    assert (row["backend"], row["jax"]) == ("kernel" if has_compiler else "plain", jax.__version__)
    assert bool(row["ratio_to_c"]) == has_compiler
    assert ("No C compiler" in capsys.readouterr().out) != has_compiler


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
def test_a_bad_command_line_gets_one_line(flags, message, tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    flags = "--out", tmp_path, *(flag.format(tmp_path) for flag in flags)
    with pytest.raises(SystemExit) as stop:
        run_here(stepsize_grid.SWEEP, monkeypatch, *flags)
    assert stop.value.code
    err = capsys.readouterr().err or stop.value.code
    assert message in err
    assert len(err.splitlines()) == 1


def test_the_limit_on_runs_is_for_all_of_a_commands_studies(tmp_path, monkeypatch):
    with pytest.raises(SystemExit, match="with 14 settings, pass at most 71,428 seeds"):
        run_here(leaderboard.SWEEP, monkeypatch, "--seeds", 100_000, "--out", tmp_path)


def test_the_list_of_studies(capsys):
    runpy.run_module("sweeps", run_name="__main__")
    out = capsys.readouterr().out
    modules = {path.stem for path in (ROOT / "sweeps").glob("[a-z]*")}
    assert {line.split()[0] for line in out.splitlines()[2:]} == modules


def test_importing_changes_nothing_and_configuring_late_is_refused():
    program = """
import os, sys, jax
before = dict(os.environ), dict(jax.config.values)
import jaxgt
assert before[0] == dict(os.environ)
assert before[1].items() <= jax.config.values.items()
assert not {"matplotlib", "pandas", "sweeps"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # refused if importing had started a backend
jax.numpy.zeros(1)
jaxgt.configure_cpu()
"""
    environment = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}
    child = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, env=environment, capture_output=True
    )
    assert b"JAX is already running" in child.stderr.splitlines()[-1]


def test_the_users_xla_flags_are_kept(monkeypatch):
    monkeypatch.setattr(jaxgt._xla.cpu, "_FUSES_ONLY_SHORT_LOOPS", False)
    ours = "xla_cpu_small_while_loop_byte_threshold=1000000000"
    assert with_fused_loops("--a=1") == f"--a=1 --xla_backend_extra_options={ours}"
    assert with_fused_loops("--xla_backend_extra_options=b=2").endswith(f"options=b=2,{ours}")
    chosen = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=5"
    assert with_fused_loops(chosen) == chosen

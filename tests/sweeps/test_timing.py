"""The benchmark, and the command for an accelerator with the CPU standing in."""

import contextlib
import io
import runpy
from types import SimpleNamespace

import jax
import pytest

import jaxgt
from jaxgt.kernels import host, kernel
from sweeps import accelerator, stepsize_grid
from sweeps.accelerator import agents, agreement
from sweeps.benchmark import __main__ as benchmark
from sweeps.benchmark import measure
from tests.kernels.builds import needs_compiler
from tests.sweeps.figures import assert_close, column, lines

pytestmark = pytest.mark.usefixtures("_quick_compiles")


@needs_compiler
@pytest.mark.skipif(jax.default_backend() != "cpu", reason="run the command itself")
@pytest.mark.slow
def test_it_times_everything_and_fails_on_a_wrong_kernel(run, outputs, monkeypatch):
    def build(text, device):
        return host.build(text.replace("= last_discount * lambda", "= last_discount"))

    monkeypatch.setattr(kernel, "build", build)
    monkeypatch.setattr(accelerator, "FULL", accelerator.FULL._replace(seeds=1, trials=20))
    monkeypatch.setitem(stepsize_grid.GRID, "step_size", [0.01])
    without_search = jaxgt.Agent.thesis(12, 0), jaxgt.TraceConditioning()  # compiles sooner
    monkeypatch.setitem(agreement.AGENTS, "thesis", without_search)
    monkeypatch.setattr(host, "FLAGS", (*host.FLAGS, "-O1"))  # as does this
    monkeypatch.setitem(agents.AGENTS, "thesis", (without_search[0], 2048))
    with pytest.raises(SystemExit, match=r"these disagree with the CPU: thesis \(kernel\)$"):
        run(accelerator, "--agents thesis --lanes 4")

    checks = outputs.rows("accelerator_agreement")
    assert {row["backend"]: row["passed"] for row in checks} == {"kernel": "False", "plain": "True"}
    timed = outputs.rows("accelerator_agents")
    assert [(row["lanes"], row["steps"]) for row in timed] == [("30", "2048"), ("1000", "2048")]
    assert all(column(timed, "steps_per_s") > 0)
    rows = {row["backend"]: row for row in outputs.rows("accelerator")[2:]}
    speeds = {name: int(row["steps"]) / float(row["compute_s"]) for name, row in rows.items()}
    assert {name: int(row["steps"]) for name, row in rows.items()} == dict.fromkeys(
        ("kernel", "plain", "C"), 4 * 20 * 110
    )
    for other in ("plain", "C"):
        ratio = float(rows["kernel"][f"speed_over_{other.lower()}"])
        assert ratio == pytest.approx(speeds["kernel"] / speeds[other], 1e-3)


def test_it_checks_every_public_agent():
    public = {getattr(jaxgt, name) for name in jaxgt.__all__ if name.endswith("Agent")}
    assert public <= {type(agent) for agent, _ in agreement.AGENTS.values()}


@pytest.fixture
def _cores_left_alone(monkeypatch):
    monkeypatch.delattr("os.sched_setaffinity", raising=False)
    monkeypatch.setattr(jaxgt, "configure_cpu", lambda _: None)


@needs_compiler
@pytest.mark.usefixtures("_cores_left_alone")
@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_the_benchmark(run, monkeypatch):
    """One case stands in for the others, and the child's module is run in this process."""

    def child(command, **options):
        monkeypatch.setattr("sys.argv", command[2:])
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_module(command[2], run_name="__main__")
        return SimpleNamespace(returncode=0, stdout=printed.getvalue())

    monkeypatch.setattr(benchmark, "subprocess", SimpleNamespace(run=child))
    case = measure.Case("study", "thesis", "conditioning", 100, [(1, 2, 5), (1, 3, 5)], 1)
    timed = benchmark._measure

    def on_both_problems(case, program):
        rows = timed(case, program)
        return rows + [row | {"problem": "patterning", "traces": 200} for row in rows]

    monkeypatch.setattr(benchmark, "cases", lambda *_: [case])
    monkeypatch.setattr(benchmark, "_measure", on_both_problems)
    out = run(benchmark, "--seeds 2")
    rows, ((by_slots, by_lanes, *_),) = out.rows("benchmark")[:2], out.axes
    assert (rows[0]["backend"], rows[0]["jax"]) == ("kernel", jax.__version__)
    assert [bool(row["compile_s"]) for row in rows] == [True, False]
    ours, theirs = column(rows, "ns"), column(rows, "c_ns")
    assert_close(column(rows, "steps_per_s"), 1e9 / ours)
    assert_close(column(rows, "ratio_to_c"), ours / theirs)
    assert_close(column(rows, "speedup"), ours[0] / ours)
    assert_close(lines(by_lanes), [([2, 3], ours / 1000), ([2, 3], theirs / 1000)])
    assert_close(lines(by_slots), [([100], ours[:1] / 1000), ([100], theirs[:1] / 1000)])


@pytest.mark.usefixtures("_cores_left_alone")
def test_the_benchmark_goes_on_without_a_compiler(run, monkeypatch, capsys):
    def here(case, program):
        return [
            row | {"driver": "study", "problem": problem, "traces": traces}
            for row in measure.measure(case, program)
            for problem, traces in benchmark.USUAL_TRACES.items()
        ]

    monkeypatch.setenv("PATH", "")
    case = measure.Case("vmap", "paced", "conditioning", 0, [(1, 2, 5)], 1)
    monkeypatch.setattr(benchmark, "cases", lambda *_: [case])
    monkeypatch.setattr(benchmark, "_measure", here)
    row = run(benchmark, "--seeds 2").rows("benchmark")[0]
    assert float(row["steps_per_s"]) > 0
    assert (row["backend"], row["ratio_to_c"]) == ("plain", "")
    assert "No C compiler" in capsys.readouterr().out

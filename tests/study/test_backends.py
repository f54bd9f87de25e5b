"""Which backend a study takes, and that the choice changes nothing else."""

import dataclasses
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.checks import JaxgtError
from jaxgt.kernels import host
from jaxgt.study.runner import Runner
from tests.kernels.builds import needs_compiler
from tests.released import cases
from tests.study.toys import SMALL, Counter, Shifted, small_study

pytestmark = pytest.mark.usefixtures("_quick_compiles")
SHORT = {"steps": 450, "bin_size": 100}  # too short for the search to amplify rounding


def assert_close(actual, expected):
    assert sorted(actual.names) == sorted(expected.names)
    for name in expected.names:
        np.testing.assert_allclose(
            actual[name], expected[name], 1e-3, 1e-5, err_msg=name, strict=True
        )


@needs_compiler
def test_both_give_the_same_records_and_states(tmp_path):
    study = small_study(
        {"step_size": [0.01, 1e9]}, **SHORT, record=slice(150, 320), keep_state=True
    )
    fast, plain = (study.run(progress=False, backend=name) for name in ("auto", "plain"))
    assert fast["diverged"].sum() == 3
    assert_close(fast, plain)
    like = SMALL.init(SMALL.params(), jax.random.key(0))
    states = (each.select(step_size=0.01, seed=2).state(like) for each in (fast, plain))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-3, 1e-6), *states)
    fast.save(tmp_path / "fast.npz")
    assert jaxgt.Result.load(tmp_path / "fast.npz").backends == ["kernel"]
    assert plain.backends == ["plain"]


@needs_compiler
@pytest.mark.parametrize(("first", "second"), [("kernel", "plain"), ("plain", "kernel")])
def test_a_run_begun_by_one_is_finished_by_the_other(first, second, tmp_path, monkeypatch, capsys):
    def save_and_stop(runner, runs):
        save(runner, runs)
        raise KeyboardInterrupt

    study, save = small_study(**SHORT), Runner._save
    with monkeypatch.context() as patch:
        patch.setattr(Runner, "_save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            study.run(tmp_path, backend=first, chunk_steps=200, checkpoint_seconds=0)
    result = study.run(tmp_path, backend=second, chunk_steps=200)
    assert "3 under way" in capsys.readouterr().err
    assert result.backends == ["kernel", "plain"]
    assert_close(result, study.run(progress=False, backend="plain", chunk_steps=200))


@needs_compiler
def test_the_kernel_carries_on_from_a_released_checkpoint(tmp_path):
    agent, problem = jaxgt.Agent.thesis(12, 4), jaxgt.TraceConditioning()
    study = jaxgt.prediction_study(agent, problem, seeds=1, steps=400, bin_size=100)
    result = study.run(cases.copy("checkpoint", tmp_path), progress=False, backend="kernel")
    saved = jaxgt.Result.load(cases.FOLDER / "result.npz")
    assert (result.backends, saved.backends) == (["kernel", "plain"], ["plain"])
    assert_close(result, saved)


@needs_compiler
def test_x64_changes_nothing_that_the_kernel_reads():
    with jax.enable_x64():
        study = small_study(**SHORT)
        assert_close(*(study.run(progress=False, backend=name) for name in ("kernel", "plain")))


@dataclasses.dataclass(frozen=True)
class Mine(jaxgt.ThesisAgent):
    pass


@pytest.mark.parametrize(
    ("agent", "problem", "options", "reason"),
    [
        (jaxgt.LinearAgent(12), jaxgt.TraceConditioning(), {}, "only Agent.thesis"),
        (Mine(12, 4), jaxgt.TraceConditioning(), {}, "only Agent.thesis"),
        (SMALL, Shifted(), {"settings": {"discount": 0.9}}, "only trace conditioning"),
        (SMALL, jaxgt.TraceConditioning(), {"probe": lambda _: {}}, "cannot call a probe"),
        (jaxgt.Agent.thesis(33, 4), jaxgt.TraceConditioning(31), {}, "at most 32 inputs"),
    ],
)
def test_what_the_kernel_does_not_cover_is_named(agent, problem, options, reason):
    with pytest.raises(JaxgtError, match=reason):
        jaxgt.prediction_study(agent, problem, seeds=1, steps=5, **options).run(backend="kernel")


def test_what_it_does_not_cover_takes_the_plain_path_in_silence(capsys):
    study = jaxgt.Study(lambda: jaxgt.Setting(Counter(), 9, steps=5), seeds=1)
    assert study.run().backends == ["plain"]
    assert "kernel" not in capsys.readouterr().err
    with pytest.raises(JaxgtError, match="unknown backend 'kernal'"):
        study.run(backend="kernal")


@pytest.mark.parametrize(
    ("compiler", "reason"), [("absent++", "no C++ compiler"), ("false", "could not build")]
)
def test_without_a_compiler_a_study_goes_on_and_says_why(compiler, reason, monkeypatch, capsys):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setattr(host, "build", host.build.__wrapped__)
    assert small_study(**SHORT).run(chunk_steps=200).backends == ["plain"]
    assert reason in capsys.readouterr().err


@needs_compiler
def test_a_built_kernel_is_kept_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "_cache_folder", lambda: tmp_path / "kernels")
    sources = ['extern "C" int answer() { return %d; }' % n for n in (1, 2, 1)]  # noqa: UP031
    times = []
    for source, answer in zip(sources, (1, 2, 1), strict=True):
        assert host._library(source).answer() == answer
        times.append({path: path.stat().st_mtime_ns for path in Path(tmp_path).glob("kernels/*")})
    assert [*map(len, times)] == [1, 2, 2]
    assert times[1] == times[2]

    (tmp_path / "damaged").mkdir()  # another folder, since a process loads a path only once
    (emptied := tmp_path / "damaged" / next(iter(times[0])).name).touch()
    monkeypatch.setattr(host, "_cache_folder", lambda: tmp_path / "damaged")
    assert host._library(sources[0]).answer() == 1
    assert emptied.stat().st_size

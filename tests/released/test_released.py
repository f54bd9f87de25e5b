"""What a release wrote still opens and carries on, and what it offered is still there.

Never write the files again: migrate, and add a folder.
"""

import collections
import functools
import json
import re
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxgt
from tests.released import cases, format2, interface, program, warm_start
from tests.released.cases import AGENTS, FOLDER, play

pytestmark = [
    pytest.mark.usefixtures("_quick_compiles"),
    pytest.mark.filterwarnings("ignore:the log is under", "ignore:an earlier jaxgt saved runs"),
]
INTERFACE = json.loads(interface.FILE.read_text())
RELEASES = {"0.1": INTERFACE, "0.2": json.loads(format2.INTERFACE.read_text())}


@functools.cache
def expected(part):
    """What the release computed."""
    with np.load(FOLDER / "expected.npz") as archive:
        return {
            key.partition(":")[2]: archive[key] for key in archive if key.startswith(f"{part}:")
        }


def signals():
    return expected("signals")["observations"], expected("signals")["cumulants"]


def assert_as_released(actual, released):
    """Another CPU may round otherwise, but must make the same choices."""
    for name, values in released.items():
        if values.dtype.kind == "f":
            assert np.shape(actual[name]) == values.shape, name
            slack = 2e-5 * np.abs(values[np.isfinite(values)]).max(initial=0)
            np.testing.assert_allclose(actual[name], values, 1e-4, slack, err_msg=name)
        else:
            np.testing.assert_array_equal(actual[name], values, name)


def load_whole(path, agent):
    """A hundred steps do not read every array, so each must also be found, under any name."""
    loaded = jaxgt.load_state(path, agent)
    leaves = collections.Counter(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(loaded))
    with np.load(path) as archive:
        saved = {name: archive[name].tobytes() for name in archive if name != "header"}
    lost = collections.Counter(saved.values()) - leaves
    assert [name for name, content in saved.items() if content in lost] == []
    return loaded


def assert_result_as_released(name, result, released=None):
    assert_as_released(result, released or expected(f"results/{name}"))
    assert_as_released(cases.seen_in_kept_state(name, result, signals()), expected(f"kept/{name}"))


@pytest.mark.parametrize("name", AGENTS)
def test_a_state_carries_on(name):
    agent, released = AGENTS[name][0], expected(f"states/{name}")
    params, state = load_whole(FOLDER / "states" / f"{name}.npz", agent)
    assert params == cases.params_of(name)
    assert released["replaced"].any() or not hasattr(agent, "max_traces")
    assert_as_released(play(agent, params, state, *signals())[1], released)


def test_a_batch_of_states_carries_on():
    agent = AGENTS["v1"][0]
    batch = load_whole(FOLDER / "states" / "batch.npz", agent)
    lanes = [jax.tree.map(lambda x, k=k: np.asarray(x)[k], batch) for k in range(2)]
    seen = [play(agent, *jax.device_put(lane), *signals())[1] for lane in lanes]
    assert_as_released(jax.tree.map(lambda *x: np.stack(x), *seen), expected("states/batch"))


@pytest.mark.parametrize("name", ["v1", "thesis", "paced"])
def test_a_state_of_a_preset_opens(name):
    agent = getattr(jaxgt.Agent, name)(3, 4, 2)
    features = agent.inspect(*load_whole(FOLDER / f"{name}.npz", agent))
    assert_as_released(features._asdict(), expected(name))


@pytest.mark.parametrize("name", ["v1", "probe"])
def test_a_result_opens(name):
    result = jaxgt.Result.load(FOLDER / "saved_results" / f"{name}.npz")
    assert (result.axes, result.settings[0]["steps"]) == ({"seed": [0]}, cases.STEPS)
    assert result.seconds == expected(f"seconds/{name}")["seconds"]
    assert_result_as_released(name, result)


@pytest.mark.parametrize("name", cases.FINISHED)
def test_finished_runs_are_not_computed_again(name, tmp_path, capsys):
    result = cases.FINISHED[name]().run(cases.copy(f"finished/{name}", tmp_path))
    count = result["steps"].size
    assert f"Found {count} of {count} runs finished" in capsys.readouterr().err
    assert result.seconds == pytest.approx(expected(f"seconds/{name}")["seconds"], 1e-12)
    assert_result_as_released(name, result)


@pytest.mark.filterwarnings("ignore:.* is NaN or infinite in")
@pytest.mark.parametrize("name", cases.UNDER_WAY)
def test_runs_under_way_carry_on_from_where_they_were(name, tmp_path, capsys):
    # A run that started afresh would end the same, so its first bin is marked with NaN.
    folder = cases.copy(f"under_way/{name}", tmp_path)
    (path,) = folder.glob("runs-*.npz")
    with np.load(path) as archive:
        arrays = dict(archive)
    for key, values in arrays.items():
        if key.startswith("run.bin.") and values.dtype.kind == "f":
            values[:, 0] = np.nan
    np.savez(path, **arrays)

    result = cases.UNDER_WAY[name]().run(folder, devices=jax.devices()[:1])
    assert f"and {result['steps'].size} under way" in capsys.readouterr().err
    released = {key: values.copy() for key, values in expected(f"results/{name}").items()}
    for key, values in released.items():
        if key.startswith("binned_"):
            values[(slice(None),) * len(result.shape) + (0,)] = np.nan
            released[key.removeprefix("binned_")][...] = np.nan
    assert_result_as_released(name, result, released)


def test_a_checkpoint_carries_on_to_the_saved_result(tmp_path, capsys):
    agent, problem = jaxgt.Agent.thesis(12, 4), jaxgt.TraceConditioning()
    study = jaxgt.prediction_study(agent, problem, seeds=1, steps=400, bin_size=100)
    result = study.run(cases.copy("checkpoint", tmp_path), devices=jax.devices()[:1])
    assert "1 under way" in capsys.readouterr().err
    saved = jaxgt.Result.load(FOLDER / "result.npz")
    for name in saved.names:
        np.testing.assert_allclose(result[name], saved[name], 1e-4, err_msg=name)


def test_a_job_that_holds_states_finds_its_own_runs_alone(tmp_path, capsys):
    folder = cases.copy("warm_start", tmp_path)
    for seed, found in (1, False), (0, True):
        warm_start.study(seed).run(folder)
        assert ("Found 1 of 1 runs finished" in capsys.readouterr().err) == found


def test_gathering_still_waits_for_a_missing_shard(tmp_path):
    with pytest.raises(jaxgt.JaxgtError, match=r"shards missing .*: 2/2"):
        cases.FINISHED["own"]().run(cases.copy("one_shard", tmp_path))


@pytest.mark.parametrize("search", cases.PROGRAMS)
def test_a_program_is_not_searched_for_again(search, tmp_path, capsys):
    folder = cases.copy("programs", tmp_path)
    found = jaxgt.find_program(cases.PROGRAMS[search], search, evaluations=500, folder=folder)
    assert "Found 1 of 1 runs finished" in capsys.readouterr().err
    assert found._asdict() == expected(f"programs/{search}")


def test_a_forecaster_carries_on():
    log = {"level": np.sin(np.arange(60) / 3)}
    forecast = jaxgt.predict(log, resume=FOLDER / "forecaster.npz", progress=False)
    released = np.loadtxt(FOLDER / "forecast.txt")
    np.testing.assert_allclose(forecast.predictions["level"], released, atol=1e-3)


def test_a_forecaster_remembers_how_its_log_was_read():
    log = cases.log(cases.LOG_ROWS, cases.LOG_ROWS + 2 * cases.NEXT)
    forecast = jaxgt.predict(log, resume=FOLDER / "states" / "forecaster.npz", progress=False)
    assert forecast.summary["earlier_rows"] == cases.LOG_ROWS
    released = expected("forecast")["level"]
    np.testing.assert_allclose(forecast.predictions["level"], released, rtol=0, atol=1e-4)


@pytest.mark.parametrize("part", program.PARTS)
def test_a_released_program_passes_its_own_asserts(part, tmp_path):
    assert program.PARTS[part](tmp_path) is None


def test_the_program_uses_every_released_name():
    used = set(re.findall(r"\b(?:jaxgt|plots)\.(\w+)", Path(program.__file__).read_text()))
    matches = (re.fullmatch(r"jaxgt\.(?:plots\.)?(\w+)", name) for name in INTERFACE["names"])
    assert {match[1] for match in matches if match} <= used


def broken_calls(released, today):
    """The parameters that are lost, moved or changed, and new ones that a call must now pass."""
    old, new = ([text.split(" ", 2) for text in own] for own in (released, today))
    by_name = {name: (place, *rest) for place, (name, *rest) in enumerate(new)}
    for place, (name, kind, *default) in enumerate(old):
        if kind.startswith("VAR_"):
            if kind not in [each[1] for each in new]:
                yield name
            continue
        new_place, new_kind, *new_default = by_name.get(name, (None, None))
        is_in_place = new_place == place or kind == "KEYWORD_ONLY"
        is_same_default = not default or default == new_default
        if not (new_kind in (kind, "POSITIONAL_OR_KEYWORD") and is_in_place and is_same_default):
            yield name
    for name, kind, *default in new:
        if not (default or kind.startswith("VAR_") or name in [each[0] for each in old]):
            yield name


@pytest.mark.parametrize("release", RELEASES)
def test_names_and_signatures_are_kept(release):
    today, broken = interface.names(), {}
    for name, released in RELEASES[release]["names"].items():
        if name not in today or today[name].get("fields") != released.get("fields"):
            broken[name] = today.get(name, "missing")
        elif lost := [*broken_calls(*(x.get("parameters", []) for x in (released, today[name])))]:
            broken[name] = lost
    assert broken == {}


def test_params_keep_their_fields_and_defaults():
    assert interface.params() == INTERFACE["params"]


@pytest.mark.parametrize(
    ("release", "command"),
    [(n, name) for n, own in RELEASES.items() for name in own if name not in ("names", "params")],
)
def test_a_command_keeps_its_flags(release, command):
    today, flags = interface.flags(command), RELEASES[release][command]
    assert {flag for flag, own in today.items() if own["required"]} <= set(flags)
    for flag, released in flags.items():
        choices = today[flag]["choices"]
        assert choices is None or set(released["choices"]) <= set(choices), flag
        assert today[flag] | {"choices": released["choices"]} == released, flag

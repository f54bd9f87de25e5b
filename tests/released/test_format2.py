"""What version 0.2.0 saved still opens, whole, and carries on."""

import shutil

import numpy as np
import pytest

import jaxgt
from tests.released import format2
from tests.released.test_released import load_whole

pytestmark = [
    pytest.mark.usefixtures("_quick_compiles"),
    pytest.mark.filterwarnings("ignore:the log is under"),
]


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(format2.ARCHIVE, tmp_path)
    return tmp_path


def expected(folder, name):
    with np.load(folder / "expected.npz") as archive:
        return archive[name]


@pytest.mark.parametrize(("name", "agent"), (format2.AGENTS | {"memory": format2.MEMORY}).items())
def test_a_state_opens_whole(name, agent, folder):
    load_whole(folder / f"{name}.npz", agent)
    assert jaxgt.load_agent(folder / f"{name}.npz")[0] == agent


@pytest.mark.slow
@pytest.mark.parametrize("name", format2.AGENTS)
def test_an_agent_carries_on(name, folder):
    loaded = jaxgt.load_agent(folder / f"{name}.npz")
    predictions = format2.predictions(*loaded, format2.SAVED_AT, 2 * format2.SAVED_AT)[1]
    # Later, rounding may send the search another way.
    np.testing.assert_allclose(predictions[:10], expected(folder, name)[:10], atol=1e-3)
    assert np.std(predictions - expected(folder, name)) < 0.3 * np.std(predictions)


@pytest.mark.slow
def test_a_memory_and_a_forecaster_carry_on(folder):
    features = format2.remembered(jaxgt.load_agent(folder / "memory.npz")[2])
    np.testing.assert_allclose(features, expected(folder, "memory"), atol=1e-4)
    np.testing.assert_allclose(format2.forecast(folder), expected(folder, "forecast"), atol=0.05)


def test_finished_runs_are_not_computed_again(folder, capsys):
    result = format2.agents_study().run(folder / "finished")
    assert "Found 4 of 4 runs finished" in capsys.readouterr().err
    np.testing.assert_array_equal(result["msre"], expected(folder, "msre"))


def test_a_search_opens_and_carries_on(folder, capsys):
    resumed = format2.search().run(folder / "under_way")
    assert "2 under way" in capsys.readouterr().err
    for result in resumed, jaxgt.Result.load(folder / "result.npz"):
        assert result.listed == {"setting": {"period": [3, 5]}}
        np.testing.assert_array_equal(result["binned_score"][:, 0], [[3, 6, 10.5], [np.nan, 5, 10]])

"""Files that a release wrote still open. Never write them again: migrate, and add a folder."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxgt
from jaxgt.study.trees import to_named

pytestmark = pytest.mark.usefixtures("_quick_compiles")
FOLDER = Path(__file__).parent / "format1"
AGENTS = {
    "v1": jaxgt.Agent.v1(3, 4, 2),
    "thesis": jaxgt.Agent.thesis(3, 4, 2),
    "paced": jaxgt.Agent.paced(3, 4, 2),
}
STUDY = jaxgt.prediction_study(
    jaxgt.Agent.thesis(12, 4), jaxgt.TraceConditioning(), seeds=1, steps=400, bin_size=100
)
LOG = {"level": np.sin(np.arange(60) / 3)}


@pytest.mark.parametrize("name", AGENTS)
def test_a_state_opens_whole(name):
    params, state = jaxgt.load_state(FOLDER / f"{name}.npz", AGENTS[name])
    with np.load(FOLDER / f"{name}.npz") as archive:
        saved = {key: archive[key] for key in archive if key != "header"}
    loaded = to_named({"params": params, "state": state})
    np.testing.assert_equal({key: np.asarray(value) for key, value in loaded.items()}, saved)


def test_a_checkpoint_carries_on_to_the_saved_result(tmp_path, capsys):
    result = STUDY.run(shutil.copytree(FOLDER / "checkpoint", tmp_path / "copy"))
    assert "1 under way" in capsys.readouterr().err
    saved = jaxgt.Result.load(FOLDER / "result.npz")
    for name in saved.names:
        np.testing.assert_allclose(result[name], saved[name], 1e-4, err_msg=name)


@pytest.mark.filterwarnings("ignore:the log is under")
def test_a_forecaster_carries_on():
    forecast = jaxgt.predict(LOG, resume=FOLDER / "forecaster.npz", progress=False)
    expected = np.loadtxt(FOLDER / "forecast.txt")
    np.testing.assert_allclose(forecast.predictions["level"], expected, atol=1e-3)

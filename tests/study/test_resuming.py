"""What a resumed study takes from its folder, and what it reports."""

import dataclasses
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.io import archive
from jaxgt.study.checkpoints import Checkpoints
from jaxgt.study.episodes import Episodes
from jaxgt.study.progress import Progress
from tests.study.toys import Counter

pytestmark = pytest.mark.usefixtures("_quick_compiles")
STUDY = jaxgt.Study(
    lambda limit: jaxgt.Setting(Counter(), limit, 50, 10), {"limit": [15, 99]}, seeds=1
)
OPTIONS = {"chunk_steps": 10, "checkpoint_seconds": 0, "progress": False}


@pytest.fixture
def saves(tmp_path_factory, monkeypatch):
    """A copy of the checkpoint after each of the five bins."""
    copies, save = [], Checkpoints.save

    def save_and_copy(checkpoints, runs):
        save(checkpoints, runs)
        (path,) = checkpoints.folder.glob("*.npz")
        copies.append(shutil.copy(path, path.with_name(f"copy{len(copies)}")))

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_and_copy)
        STUDY.run(tmp_path_factory.mktemp("runs"), **OPTIONS)
    return copies[:5]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_the_furthest_copy_goes_on_with_its_time_and_progress(order, saves, tmp_path, monkeypatch):
    for name, path in zip(order, saves[1:3], strict=True):
        header, arrays = archive.read(path, "checkpoint")
        header["seconds"] = [1000, 2000]
        archive.write(tmp_path / f"runs-{name}.npz", "checkpoint", header, arrays)
    shown = []
    monkeypatch.setattr(Progress, "show", lambda _, *steps: shown.append(steps))
    result = STUDY.run(tmp_path, **OPTIONS)
    assert shown[:2] == [(10, 100, 10), (0, 100, 20)]  # left, in all, and computed
    assert result.seconds == pytest.approx(3000, abs=100)
    assert result["binned_count"][1, 0].tolist() == [5.5, 15.5, 25.5, 35.5, 45.5]


def test_a_checkpoint_with_other_arrays_is_refused(saves, tmp_path):
    header, arrays = archive.read(saves[0], "checkpoint")
    arrays["run.carry.state.0"] = arrays["run.carry.state.0"].astype(np.float32)
    archive.write(tmp_path / "runs-a.npz", "checkpoint", header, arrays)
    with pytest.raises(jaxgt.JaxgtError, match="the job's code has changed"):
        STUDY.run(tmp_path, **OPTIONS)


def test_an_episode_counts_whole_in_the_bin_where_it_ends():
    @dataclasses.dataclass(frozen=True)
    class ThreeSteps(jaxgt.Job):
        reducer = Episodes()

        def init(self, params, key):
            return jnp.float32(1)

        def step(self, params, count):
            return count + 1, {"reward": count, "ended": count % 3 == 0}

    study = jaxgt.Study(lambda: jaxgt.Setting(ThreeSteps(), 0, 6, 2), seeds=1)
    result = study.run(progress=False).select(seed=0)
    np.testing.assert_array_equal(result["binned_return"], [np.nan, 6, 15])
    assert (result["mean_return"], result["final_return"]) == (10.5, 15)

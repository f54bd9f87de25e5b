"""Who may take over the runs of a checkpoint that does not say whose code computed them."""

import json

import numpy as np
import pandas as pd
import pytest

from jaxgt.io.settings import fingerprint
from tests.study.test_identity import Holder, study_of

pytestmark = pytest.mark.usefixtures("_quick_compiles")
MARK = 99


def job(value, extra=None):
    held = type("Constant", (), {"value": value})()
    held.extra = extra
    return Holder(held)


def save_as_version1(job, folder, python=None):
    """Its value is replaced by MARK, by which a run that was not computed again is known."""
    study_of(job).run(folder, progress=False)
    (path,) = folder.glob("*.npz")
    with np.load(path) as archive:
        arrays, header = dict(archive), json.loads(archive["header"].item())
    (setting,) = header["settings"].values()
    if python:
        header["versions"][0]["python"] = python
    if isinstance(setting["job"]["held"]["extra"], dict):
        setting["job"]["held"]["extra"] |= {"code": "other bytecode"} if python else {}
    key = fingerprint(setting)
    header |= {"format_version": 1, "runs": [f"{key}-0"], "settings": {key: setting}}
    path.unlink()
    changed = {"header": json.dumps(header), "run.value": np.array([MARK], float)}
    np.savez(folder / "runs-old.npz", **arrays | changed)


def values(folder, *jobs):
    return study_of(*jobs).run(folder, progress=False)["value"].ravel().tolist()


def test_the_first_setting_adopts_them_and_no_later_one_does(tmp_path):
    save_as_version1(job(1), tmp_path)
    with pytest.warns(UserWarning, match="if you have edited it since"):
        assert values(tmp_path, job(1)) == [MARK]
    assert values(tmp_path, job(2)) == [2]
    assert values(tmp_path, job(1), job(2)) == [MARK, 2]


def test_settings_that_it_could_not_tell_apart_are_computed_again(tmp_path):
    save_as_version1(job(1), tmp_path / "twins")
    with pytest.warns(UserWarning, match="without what tells your settings apart"):
        assert values(tmp_path / "twins", job(1), job(2)) == [1, 2]
    save_as_version1(job(1, pd.Series([1.0])), tmp_path / "series")
    with pytest.warns(UserWarning, match="without a Series"):
        assert values(tmp_path / "series", job(1, pd.Series([2.0]))) == [1]


@pytest.mark.filterwarnings("ignore:an earlier jaxgt")
def test_bytecode_counts_only_if_this_python_made_it(tmp_path):
    first, second = (lambda: 1), (lambda: 2)
    save_as_version1(job(1, first), tmp_path / "same")
    assert values(tmp_path / "same", job(1, second)) == [1]
    save_as_version1(job(1, first), tmp_path / "other", python="3.9.0")
    assert values(tmp_path / "other", job(1, first)) == [MARK]

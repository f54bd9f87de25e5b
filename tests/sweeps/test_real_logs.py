"""The comparison on public logs, with a made-up one in their place."""

import functools

import numpy as np
import pytest

import jaxgt
from sweeps import real_logs
from tests.forecasting.test_faults import CLEAN
from tests.sweeps.figures import assert_close, column

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def test_it_reports_each_case_and_their_mean_over_the_ridge(run, tmp_path, monkeypatch):
    (tmp_path / "room.csv").write_text(CLEAN)
    monkeypatch.setattr(
        jaxgt, "predict", functools.partial(jaxgt.predict, max_traces=0, max_imprints=0)
    )
    for name, value in {"LOGS": {"room.csv": ["light"]}, "HORIZONS": (1, 5), "SHORT": 200}.items():
        monkeypatch.setattr(real_logs, name, value)
    out = run(real_logs, "--data", tmp_path)
    cases, means = out.rows("real_logs"), out.rows("real_logs_ratios")
    assert column(cases, "rows").tolist() == [300, 300, 200, 200]
    ratios = (column(cases, "rmse") / column(cases, "rmse_ridge")).reshape(2, 2)
    assert_close(column(means, "rmse"), np.sqrt(ratios.prod(axis=1)))

    with pytest.raises(SystemExit, match=r"has no room\.csv"):
        run(real_logs, "--data", tmp_path / "elsewhere")

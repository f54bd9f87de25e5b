"""`jaxgt predict` and `jaxgt.predict`. Every log has one shape, so that they share a program."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxgt
from jaxgt.cli import main as command
from jaxgt.forecasting.mixing import Mix
from jaxgt.forecasting.score import Scorer

pytestmark = pytest.mark.usefixtures("_quick_compiles")
SIZES = {"max_traces": 12, "max_imprints": 0}
NAME = "=cmd|$\\x$/../river"


@pytest.fixture(scope="module")
def log():
    """The river is high from 4 to 6 steps after rain."""
    rng = np.random.default_rng(0)
    rain = (rng.random(8000) < 0.03).astype(float)
    river = 500 + 20 * np.convolve(rain, [0, 0, 0, 0, 1, 1, 1])[:8000] + rng.normal(size=8000)
    river[[0, 4999, 5000]] = np.nan
    days = pd.date_range("2024-01-01", periods=8000, freq="h", name="when")
    return pd.DataFrame({"rain": rain, NAME: river.round(2)}, days)


@pytest.fixture(scope="module")
def whole(log):
    return jaxgt.predict(log, NAME, horizon=2, **SIZES)


def realised(values, discount):
    sums, weights = np.zeros(len(values)), np.zeros(len(values))
    for t in reversed(range(len(values) - 1)):
        sums[t], weights[t] = values[t + 1] + discount * sums[t + 1], 1 + discount * weights[t + 1]
    return sums[:-1] / weights[:-1]


def test_the_errors_are_those_of_the_predictions_and_features_help(log, whole):
    held, own = log[NAME].ffill(), whole.summary["targets"][NAME]
    methods = {"": whole.predictions[NAME], "_last_value": held}
    for name, predictions in (methods | {"_running_mean": held.expanding().mean()}).items():
        errors = (predictions.to_numpy()[:-1] - realised(held.to_numpy(), 0.5))[4000:]
        assert own[f"rmse{name}"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-9)
    assert own["rmse"] < 0.8 * own["rmse_no_features"]
    assert "rain" in own["features"][0]
    assert "raises" in own["features"][0]


def test_there_is_no_look_ahead(log, whole):
    changed = log.copy()
    changed.iloc[3000:] *= 1000
    predictions = jaxgt.predict(changed, NAME, horizon=2, **SIZES).predictions
    pd.testing.assert_frame_equal(predictions[:3000], whole.predictions[:3000], check_exact=True)


def test_the_command_carries_on_as_one_long_file_would(log, whole, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "configure_cpu", lambda: None)
    jaxgt.predict(log[:5000], NAME, horizon=np.float32(2), missing=-1, **SIZES).save("agent.npz")
    log[5000:][[NAME, "rain"]].fillna(-1).to_csv("tomorrow.csv", sep=";", decimal=",")
    command.main(["predict", "tomorrow.csv", "--resume", "agent.npz", "--save", "agent.npz"])

    written = pd.read_csv("results/predictions.csv", index_col="when", parse_dates=True)
    assert list(written) == ["'" + NAME]
    assert written.index.equals(log.index[5000:])
    np.testing.assert_allclose(written, whole.predictions[5000:], rtol=1e-11)
    summary = json.loads((tmp_path / "results/summary.json").read_text())
    assert (summary["rows"], summary["earlier_rows"], summary["missing"]) == (3000, 5000, {NAME: 1})
    assert Path("results/predictions.png").read_bytes().startswith(b"\x89PNG")
    assert "no generated features" in capsys.readouterr().out

    for flags, message in {
        "--horizon 3": "the saved agent has discount 0.5",
        "--save tomorrow.csv": "would be written over",
    }.items():
        with pytest.raises(SystemExit, match=message):
            command.main(["predict", "tomorrow.csv", "--resume", "agent.npz", *flags.split()])


def test_a_gap_between_two_logs_is_warned_of(log, whole):
    with pytest.warns(UserWarning, match="time has a gap once, at row 0"):
        jaxgt.predict(log[:100].shift(8005, "h"), resume=whole)


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_the_mix_finds_the_share_that_predicts_exactly(share):
    by_levels, by_changes = np.random.default_rng(2).normal(size=(2, 20_001, 1))
    exact = share * by_levels + (1 - share) * by_changes
    values = (exact[:-1] - 0.5 * exact[1:]) / 0.5  # whose discounted average is `exact`
    mix, mixed = Mix(*np.zeros((4, 1))).update(values, by_levels[1:], by_changes[1:], 0.5)
    assert mix.share == pytest.approx(share, abs=0.03)
    np.testing.assert_allclose(mixed[-100:], exact[-100:], atol=0.1)


@pytest.mark.parametrize("discount", [0.0, 0.9, 0.9999])
def test_a_score_does_not_depend_on_its_blocks(discount):
    rng = np.random.default_rng(1)
    values = 1e9 + rng.normal(size=(1003, 1)).cumsum(axis=0)
    predictions, score = values + rng.normal(size=(1, 1003, 1)), Scorer(1003, discount)
    for rows in np.split(np.arange(1003), [1, 333, 340]):
        score.add(predictions[:, rows], values[rows])
    errors = (predictions[0, :-1, 0] - 1e9 - realised(values[:, 0] - 1e9, discount))[501:]
    assert score.errors().second_half == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-6)

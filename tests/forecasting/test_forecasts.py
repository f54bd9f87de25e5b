"""`jaxgt predict` and `jaxgt.predict`. Every log has one shape, so that they share a program."""

import dataclasses
import io
import json
from pathlib import Path
from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxgt
from jaxgt.cli import main as command
from jaxgt.forecasting.forecaster import Forecaster
from tests.forecasting.test_faults import FILES, FRAME, PANEL
from tests.forecasting.test_parts import realised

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


def test_the_errors_are_those_of_the_predictions_and_features_help(log, whole):
    held, own = log[NAME].ffill(), whole.summary["targets"][NAME]
    methods = {"": whole.predictions[NAME], "_last_value": held}
    for name, predictions in (methods | {"_running_mean": held.expanding().mean()}).items():
        errors = (predictions.to_numpy()[:-1] - realised(held.to_numpy(), 0.5))[4000:]
        errors = errors[log[NAME].notna()[4001:]]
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

    Path("notes.txt").write_text("mine")
    for flags, message in {
        "--horizon 3": "the saved agent has discount 0.5",
        "--agent v2": "the saved agent has agent v1",
        "--save tomorrow.csv": "would be written over",
        "--save results/../notes.txt": "is not a saved forecaster",
    }.items():
        with pytest.raises(SystemExit, match=message):
            command.main(["predict", "tomorrow.csv", "--resume", "agent.npz", *flags.split()])


def test_a_gap_between_two_logs_is_warned_of(log, whole):
    with pytest.warns(UserWarning, match="time has a gap once, at row 0"):
        jaxgt.predict(log[:100].shift(8005, "h"), resume=whole)


def predict_file(name, target, **options):
    frame = pd.read_csv(io.StringIO(FILES[name]))[["time", "humidity", target]]
    return jaxgt.predict(frame, target, horizon=5, **options)


@dataclasses.dataclass(frozen=True)
class Wild:
    """Stands in for `v2`, which is slow to compile. It sums what it sees, and predicts that."""

    num_inputs: int
    num_predictions: int

    def params(self, discount):
        return ()

    def init(self, params, key):
        return jnp.zeros(())

    def step(self, params, total, observation, cumulant):
        total = 0.9 * total + jnp.nansum(observation)
        return total, SimpleNamespace(prediction=jnp.full(self.num_predictions, total))


@pytest.fixture
def _stand_in(monkeypatch):
    monkeypatch.setattr(jaxgt.Agent, "v2", Wild)
    monkeypatch.setattr(Forecaster, "top_features", lambda self, _: [[]] * len(self.config.targets))


@pytest.mark.usefixtures("_stand_in")
@pytest.mark.parametrize("options", [{}, SIZES], ids=["v2", "v1"])
def test_predictions_are_possible_ones(options):
    warm = predict_file("warm_start.csv", "temperature", **options).predictions
    assert 12 < warm.min().item() < warm.max().item() <= 24
    dark = predict_file("goes_dark.csv", "light", **options)
    assert dark.predictions.min().item() == dark.lower.min().item() == 0
    with pytest.warns(UserWarning, match="nothing could be scored for 'temperature'"):
        held = predict_file("held_target.csv", "temperature", **options)
    assert held.summary["targets"]["temperature"]["rmse"] is None


@pytest.mark.usefixtures("_stand_in")
def test_the_blend_uses_the_calendar_and_says_when_it_loses(log):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"load": 3.0 * (log.index.day_of_week > 4) + rng.normal(size=8000)}, log.index
    )
    dated, counted = (
        jaxgt.predict(x, "load", horizon=10) for x in (frame, {"load": [*frame["load"]]})
    )
    dated, counted = (forecast.summary["targets"]["load"] for forecast in (dated, counted))
    assert dated["rmse"] < 0.8 * min(counted["rmse"], dated["rmse_ridge"])
    assert (dated["season"], counted["season"], dated["verdict"][:14]) == (
        24,
        168,
        "The agent wins",
    )
    assert counted["verdict"].startswith("The seasonal naive wins")
    assert 0.87 < dated["coverage"] < 0.93


@pytest.mark.usefixtures("_stand_in")
def test_an_offset_of_a_billion_changes_nothing():
    level = np.random.default_rng(0).integers(-1, 2, 500).cumsum() + 100.0
    near, far = (jaxgt.predict({"x": level + x}, "x", horizon=3).predictions for x in (0, 1e9))
    np.testing.assert_allclose(far - 1e9, near, rtol=0, atol=1e-6)


@pytest.mark.usefixtures("_stand_in")
def test_each_series_is_learned_as_if_alone_and_carries_on(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "configure_cpu", lambda: None)
    late = FRAME[200:].assign(device="=3, late")
    panel = pd.concat([PANEL.astype({"device": str}), late]).sort_values("time", kind="stable")
    panel = panel.assign(mode=np.where(panel["light"] > 0, "day", "night")).reset_index(drop=True)
    options = {"target": ["temperature", "light"], "horizon": 2}
    whole = jaxgt.predict(panel, series="device", **options)
    for name, own in panel.groupby("device"):
        alone = jaxgt.predict(own.drop(columns="device"), **options)
        pd.testing.assert_frame_equal(whole.predictions.loc[own.index], alone.predictions)
        assert whole.summary["series"][name]["targets"] == alone.summary["targets"]

    jaxgt.predict(panel[:301], series="device", **options).save("agent.npz")
    panel[250:].to_csv("overlap.csv", index=False)
    command.main(["predict", "overlap.csv", "--resume", "agent.npz"])
    assert "Skipped 51 rows" in capsys.readouterr().out
    written, bounds = (pd.read_csv(f"results/{name}.csv") for name in ("predictions", "intervals"))
    assert set(written["device"]) == {"1", "2", "'=3, late"}
    np.testing.assert_allclose(written[options["target"]], whole.predictions[301:], atol=1e-7)
    np.testing.assert_allclose(bounds["light_upper"], whole.upper["light"][301:], atol=1e-7)

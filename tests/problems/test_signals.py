"""The real-valued streams, against their equations in NumPy."""

import numpy as np
import pytest
from scipy.signal import lfilter

import jaxgt
from jaxgt.problems.dynamics import DYNAMICS
from tests.helpers import stream

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def sample(name, **values):
    seen, cumulants = stream(jaxgt.Signal(name), 1500, **values)[-2:]
    return np.asarray(seen, float).T, np.asarray(cumulants, float)


def _narma(seen, y):
    (u,) = seen
    inner = 0.3 * y + 0.05 * y * lfilter(np.ones(10), 1, y) + 1.5 * np.roll(u, 9) * u + 0.1
    return np.roll(inner, 1)


def _dead_zone(u, _):
    pressure = lfilter([0, 0.15], [1, -1.8, 0.9], u[0]) + lfilter([0.2], [1, -0.95], u[1])
    return np.roll(np.clip(pressure - 0.5, 0, 1), 2)


LAWS = {
    "delay": lambda seen, _: np.roll(seen[0], 13),
    "product": lambda seen, _: np.roll(seen[0] * seen[1], 3),
    "narma": lambda *given: np.tanh(_narma(*given)),
    "narma10": _narma,
    "dead_zone": _dead_zone,
    "cue_size": lambda seen, _: np.roll(seen[0], 12),
    "backlash": lambda seen, gear: np.roll(np.clip(gear, seen[0] - 0.7, seen[0] + 0.7), 1),
    "ramp": lambda _, level: np.roll(level, 1) + 1,
}


@pytest.mark.parametrize("name", DYNAMICS)
def test_a_stream_varies_and_follows_its_law(name):
    seen, cumulants = sample(name)
    assert len(seen) == jaxgt.Signal(name).num_inputs
    assert np.isfinite(seen).all()
    assert min(*seen[:, 750:].std(axis=1), cumulants[750:].std()) > 0.05
    if name in LAWS:
        np.testing.assert_allclose(cumulants[20:], LAWS[name](seen, cumulants)[20:], atol=1e-4)


def test_the_pendulum_and_mackey_glass_follow_theirs():
    (cos, sin, torque), height = sample("pendulum")
    speed = np.diff(np.unwrap(np.arctan2(sin, cos))) / 0.05
    change = 0.05 * (torque[1:-1] - 10 * sin[1:-1] - 0.5 * speed[:-1])
    np.testing.assert_allclose(np.diff(speed), change, atol=1e-3)
    np.testing.assert_array_equal(height, -cos)
    x = sample("mackey_glass")[1]
    misses = x[18:] - 0.9 * x[17:-1] - 0.2 * x[:-18] / (1 + x[:-18] ** 10)
    assert 0.01 < misses[50:].std() < 0.016  # the sensor's noise alone


def test_sensor_noise_is_on_the_inputs_alone():
    (clean, cumulants), (noisy, same) = sample("delay"), sample("delay", sensor_noise=0.5)
    assert (noisy - clean).std() == pytest.approx(0.5, rel=0.1)
    assert (cumulants == same).all()
    with pytest.raises(jaxgt.JaxgtError, match="did you mean 'pendulum'"):
        jaxgt.Signal("pendulm")

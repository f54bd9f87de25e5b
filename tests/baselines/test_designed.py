import numpy as np
import pytest

import jaxgt
from tests.helpers import run, start

pytestmark = pytest.mark.usefixtures("_quick_compiles")


def code(representation, y):
    if representation == "microstimulus":
        return [np.exp(-((y - i / 16) ** 2) / (2 * 0.08**2)) for i in range(1, 17)]
    if representation == "tile_coded":
        return [*np.eye(8)[int(7 * y)], *np.eye(8)[int(7 * y + 0.5)]]
    return []


@pytest.mark.parametrize("representation", ["presence", "microstimulus", "tile_coded"])
def test_agrees_with_plain_numpy(representation):
    agent = jaxgt.DesignedAgent(2, representation)
    observations = (np.random.default_rng(0).random((300, 2)) < [0.05, 0.3]).astype(np.float32)
    cumulants = np.roll(observations[:, 0], 4)
    _, info = run(agent, *start(agent, discount=0.9, step_size=1e-3), observations, cumulants)

    y, last = np.zeros((2, 2))
    before, w, z, m, v = np.zeros((5, info.features.shape[1]))
    for t, (observation, cumulant) in enumerate(zip(observations, cumulants, strict=True)):
        y, last = np.where(observation > last, 1, 0.81 * y), observation
        f = np.hstack([*(code(representation, each) for each in y), observation, 1])
        np.testing.assert_allclose(info.features[t], f, atol=1e-5)
        assert info.prediction[t] == pytest.approx(w @ f, abs=1e-3)
        z = 0.81 * z + before
        gradient = (cumulant + 0.9 * w @ f - w @ before) * z
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
        w = w + 1e-3 * m / (1 - 0.9 ** (t + 1)) / (np.sqrt(v / (1 - 0.999 ** (t + 1))) + 1e-8)
        before = f

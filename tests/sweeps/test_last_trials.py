import numpy as np
import pytest

from sweeps._common.last_trials import measure
from sweeps._common.thesis import PATTERNING


def test_a_hand_made_recording():
    observation, features = np.zeros((500, 17)), np.zeros((500, 3))
    prediction, td_error = np.zeros(500), np.full(500, -0.01)
    observation[20:24, 1] = observation[130:134, 2] = observation[30:32, 0] = 1
    td_error[[20, 130, 30]] = 0.4, -0.2, 0.1
    prediction[[29, 139]] = 1.5, 0.25
    features[22, 0], features[29, 2], features[133, 0], features[:, 1] = 3, 1, 1, 99
    run = {
        "recorded_observation": observation,
        "recorded_features": features,
        "recorded_prediction": prediction,
        "recorded_td_error": td_error,
    }
    assert measure(PATTERNING, run, [0, 2]) == pytest.approx(
        {
            "|TD error| at the CS's onset": 0.3,
            "|TD error| at the US's onset": 0.1,
            "|TD error| at other steps": 0.01,
            "prediction just before the US": 1.5,
            "top traces that peak nearer the US than the CS": 0.5,
            "the same step's prediction, pattern absent": 0.25,
            "top traces' activity, absent / present": 0.25,
        }
    )

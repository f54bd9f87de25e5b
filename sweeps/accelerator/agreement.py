"""Whether each agent predicts on some devices as it does on a CPU."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

import jaxgt
from jaxgt.io.names import stored
from jaxgt.study.agreement import agreeing_lanes

_SEEDS = 16
_STEPS = 500  # enough for a few rounds, and too few for the search to amplify rounding


class _Info(NamedTuple):
    prediction: Array


@stored("_Built", "builder")
@dataclasses.dataclass(frozen=True)
class _Built:
    """A builder as an agent, which "predicts" the mean of its features."""

    builder: jaxgt.StateBuilder

    def params(self, discount: float) -> Any:
        return self.builder.params()

    def init(self, params: Any, key: Array) -> Any:
        return self.builder.init(params, key)

    def step(self, params: Any, state: Any, observation: Array, cumulant: Array) -> Any:
        state, features = self.builder.step(params, state, observation)
        return self.builder.search(params, state, utility=features**2)[0], _Info(features.mean())


_CONDITIONING, _PATTERNING = jaxgt.TraceConditioning(), jaxgt.TracePatterning()
AGENTS: dict[str, tuple[Any, Any]] = {
    "thesis": (jaxgt.Agent.thesis(12, 100), _CONDITIONING),
    "imprints": (jaxgt.Agent.thesis(17, 200, 60), _PATTERNING),
    "paced": (jaxgt.Agent.paced(12, 100), _CONDITIONING),
    "v1": (jaxgt.Agent.v1(17, 30, 10, period=20), _PATTERNING),
    "builder": (_Built(jaxgt.StateBuilder(12, 20, period=20)), _CONDITIONING),
    "linear": (jaxgt.LinearAgent(12), _CONDITIONING),
    "designed": (jaxgt.DesignedAgent(12, "microstimulus"), _CONDITIONING),
    "BPTT": (jaxgt.BpttAgent(12), _CONDITIONING),
    "RTRL": (jaxgt.RtrlAgent(12), _CONDITIONING),
    "RTU": (jaxgt.RtuAgent(12), _CONDITIONING),
    "CCN": (jaxgt.CcnAgent(12), _CONDITIONING),
}


def compare(name: str, devices: Sequence[Any], backends: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each backend that covers the agent. All runs go in one batch."""
    agent, problem = AGENTS[name]
    study = jaxgt.prediction_study(agent, problem, seeds=_SEEDS, steps=_STEPS, record=slice(None))

    def run(**options: Any) -> dict[str, Any]:
        result = study.run(progress=False, **options)
        return {key: result[key] for key in ("recorded_prediction", "recorded_observation")}

    expected, rows = run(devices=jax.local_devices(backend="cpu")[:1], backend="plain"), []
    for backend in backends if isinstance(agent, jaxgt.ThesisAgent) else ["plain"]:
        actual = run(devices=devices, backend=backend, width=_SEEDS)
        agreeing = int(agreeing_lanes(actual, expected, np.zeros(_SEEDS, bool)).sum())
        gaps = np.abs(actual["recorded_prediction"] - expected["recorded_prediction"]).max(axis=1)
        rows.append(
            {"agent": name, "backend": backend, "runs": _SEEDS, "agreeing": agreeing}
            # A last bit may tip the search of a run or two another way.
            | {"median_gap": float(np.median(gaps)), "passed": 4 * agreeing >= 3 * _SEEDS}
        )
    return rows

"""Whether each agent predicts on some devices as it does on a CPU."""

import dataclasses
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxgt
from jaxgt.base import Params, State
from jaxgt.study.agreement import agreeing_lanes
from sweeps._common.output import Row

_SEEDS = 16
_STEPS = 500  # enough for a few rounds, and too few for the search to amplify rounding


@dataclasses.dataclass(frozen=True)
class _BuilderAsAgent:
    """A builder as an agent, which "predicts" the mean of its features."""

    builder: jaxgt.StateBuilder

    def params(self, discount: float) -> Params:
        return self.builder.params()

    def init(self, params: Params, key: Array) -> State:
        return self.builder.init(params, key)

    def step(self, params: Params, state: State, observation: Array, _: Array) -> tuple[State, Any]:
        state, features = self.builder.step(params, state, observation)
        info = SimpleNamespace(prediction=features.mean())
        return self.builder.search(params, state, utility=features**2)[0], info


@dataclasses.dataclass(frozen=True)
class _MemoryAsAgent:
    """The same for a memory, which searches after every step."""

    memory: jaxgt.Memory

    def params(self, discount: float) -> Params:
        return self.memory.params(period=_STEPS / 4)

    def init(self, params: Params, key: Array) -> State:
        bank = self.memory.init(params, key)
        return bank, self.memory.initial_carry(bank)

    def step(self, params: Params, state: State, seen: Array, target: Array) -> tuple[State, Any]:
        features = self.memory.step(state[0], state[1], seen)[1]
        carries, rollout = jax.tree.map(lambda x: x[None], state[1]), seen[None, None]
        given = carries, rollout, None, jnp.zeros((1, 1), bool), target[None, None]
        bank, carries, _ = self.memory.search(params, state[0], *given)
        carry = jax.tree.map(lambda x: x[0], carries)
        return (bank, carry), SimpleNamespace(prediction=features.mean())


@dataclasses.dataclass(frozen=True)
class _AsIndices(jaxgt.TraceConditioning):
    """The same stream, with sparse observations."""

    def _step(self, params: Params, state: State) -> tuple[State, tuple[Array, Array]]:
        state, (seen, cumulant) = super()._step(params, state)
        return state, (jnp.where(seen > 0, jnp.arange(len(seen)), -1), cumulant)


_CONDITIONING, _PATTERNING = jaxgt.TraceConditioning(), jaxgt.TracePatterning()
AGENTS: dict[str, tuple[Any, Any]] = {
    "thesis": (jaxgt.Agent.thesis(12, 100), _CONDITIONING),
    "imprints": (jaxgt.Agent.thesis(17, 200, 60), _PATTERNING),
    "paced": (jaxgt.Agent.paced(12, 100), _CONDITIONING),
    "v1": (jaxgt.Agent.v1(17, 30, 10, period=20), _PATTERNING),
    "v2": (jaxgt.Agent.v2(12, slots=32), _CONDITIONING),
    "wide": (jaxgt.WideAgent(12, slots=32), _CONDITIONING),
    "sparse": (jaxgt.WideAgent(12, max_active=12, slots=32), _AsIndices()),
    "builder": (_BuilderAsAgent(jaxgt.StateBuilder(12, 20, period=20)), _CONDITIONING),
    "memory": (_MemoryAsAgent(jaxgt.Memory(12, slots=8, candidates=8)), _CONDITIONING),
    "linear": (jaxgt.LinearAgent(12), _CONDITIONING),
    "designed": (jaxgt.DesignedAgent(12, "microstimulus"), _CONDITIONING),
    "BPTT": (jaxgt.BpttAgent(12), _CONDITIONING),
    "RTRL": (jaxgt.RtrlAgent(12), _CONDITIONING),
    "RTU": (jaxgt.RtuAgent(12), _CONDITIONING),
    "ESN": (jaxgt.EsnAgent(12, 30), _CONDITIONING),
    "SwiftTD": (jaxgt.SwiftTdAgent(12, max_active=12), _AsIndices()),
    "CCN": (jaxgt.CcnAgent(12), _CONDITIONING),
}


def compare(name: str, devices: Sequence[jax.Device], backends: Sequence[str]) -> list[Row]:
    """Returns a row for each backend that covers the agent. All runs go in one batch."""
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

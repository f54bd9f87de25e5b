"""The speed of the agents that have no kernel, on some devices and on all of the CPU's cores."""

from collections.abc import Sequence
from typing import NamedTuple

import jax

import jaxgt
from jaxgt.base import Predictor
from sweeps._common.output import Row

# With the steps to time. The rounds of `v2` take that many to reach their usual length.
AGENTS: dict[str, tuple[Predictor, int]] = {
    "v1": (jaxgt.Agent.v1(12), 8192),
    "v2": (jaxgt.Agent.v2(12), 16_384),
    "BPTT": (jaxgt.BpttAgent(12), 1024),
}
LANES = 30, 1000
_CHUNK = 1024  # steps; runs of any length then share a program
_LANES_A_CORE = 8  # a core takes them in turn, so more would only take longer


class Case(NamedTuple):
    agent: str
    lanes: int
    devices: Sequence[jax.Device]

    def _speed(self, devices: Sequence[jax.Device], steps: int) -> float:
        on_cpu = devices[0].platform == "cpu"
        lanes = min(self.lanes, _LANES_A_CORE * len(devices)) if on_cpu else self.lanes
        agent, problem = AGENTS[self.agent][0], jaxgt.TraceConditioning()
        study = jaxgt.prediction_study(agent, problem, seeds=lanes, steps=steps, bin_size=_CHUNK)
        result = study.run(progress=False, devices=devices, chunk_steps=_CHUNK)
        return float(result["steps"].sum() / result.seconds)

    def compile(self) -> None:
        for devices in self.devices, jax.local_devices(backend="cpu"):
            self._speed(devices, _CHUNK)

    def time(self) -> Row:
        cores, steps = jax.local_devices(backend="cpu"), AGENTS[self.agent][1]
        speed = self._speed(self.devices, steps)
        theirs = speed if list(self.devices) == cores else self._speed(cores, steps)
        row = {"agent": self.agent, "lanes": self.lanes, "steps": steps, "steps_per_s": speed}
        return row | {"cpu_steps_per_s": theirs, "speed_over_cpu": speed / theirs}

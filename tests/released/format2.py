"""What version 0.2.0 saved in `format2.zip`, by `python -m tests.released.format2`.

Never run it with later code: migrate, and add another archive.
"""

import contextlib
import dataclasses
import shutil
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxgt
from tests.released import cases, interface

ARCHIVE = Path(__file__).with_name("format2.zip")
INTERFACE = Path(__file__).with_name("interface2.json")
SAVED_AT = 500
AGENTS = {
    "v2": jaxgt.Agent.v2(2, slots=16),
    "wide": jaxgt.WideAgent(2, picks=1, slots=16),
    "esn": jaxgt.EsnAgent(2, units=8, update_every=50),
    "swifttd": jaxgt.SwiftTdAgent(2),
}
MEMORY = jaxgt.Memory(2, slots=8, candidates=8, reach=8)


def signals(start, stop):
    steps = np.arange(start, stop, dtype=np.float32)
    observations = np.stack([np.sin(steps / 3), steps % 7 < 2], axis=1)
    return observations, np.sin((steps - 4) / 3) * (steps % 7 < 3)


def predictions(agent, params, state, start, stop):
    def step(state, signals):
        state, info = agent.step(params, state, *signals)
        return state, info.prediction

    return jax.jit(lambda *given: jax.lax.scan(step, *given))(state, signals(start, stop))


def remembered(bank):
    def step(carry, observation):
        return MEMORY.step(bank, carry, observation)

    return jax.lax.scan(step, MEMORY.initial_carry(bank), signals(0, 40)[0])[1]


@dataclasses.dataclass(frozen=True)
class Episodic(jaxgt.Job):
    chunk_steps = 4

    def init(self, period, key):
        return jnp.float32(0)

    def step(self, period, time):
        return time + 1, {"score": jnp.where(time % period == period - 1, time + 1, jnp.nan)}


def search():
    draws = [{"period": 3}, {"period": 5}]
    return jaxgt.Study(lambda period: jaxgt.Setting(Episodic(), period, 12, 4), draws, seeds=1)


def agents_study():
    grid = {"agent": {name: {"agent": agent} for name, agent in AGENTS.items()}}
    return jaxgt.prediction_study(None, jaxgt.Signal("demand"), grid, seeds=1, steps=300)


def forecast(folder):
    log = cases.log(SAVED_AT, SAVED_AT + 100)
    return jaxgt.predict(log, resume=folder / "forecaster.npz", progress=False).predictions["level"]


def _stop(report):
    raise InterruptedError


def write(folder):
    expected = {}
    for name, agent in AGENTS.items():
        params = agent.params(discount=0.5)
        state = agent.init(params, jax.random.key(0))
        state, _ = predictions(agent, params, state, 0, SAVED_AT)
        jaxgt.save_state(folder / f"{name}.npz", agent, params, state)
        expected[name] = predictions(agent, params, state, SAVED_AT, 2 * SAVED_AT)[1]
    bank = MEMORY.init(MEMORY.params(), jax.random.key(0))
    jaxgt.save_state(folder / "memory.npz", MEMORY, MEMORY.params(), bank)
    expected["memory"] = remembered(bank)
    expected["msre"] = agents_study().run(folder / "finished")["msre"]
    search().run().save(folder / "result.npz")
    with contextlib.suppress(InterruptedError):
        search().run(folder / "under_way", callback=_stop)
    first = jaxgt.predict(cases.log(0, SAVED_AT), "level", horizon=3, missing=[-999])
    first.save(folder / "forecaster.npz")
    np.savez(folder / "expected.npz", forecast=forecast(folder), **expected)


if __name__ == "__main__":
    if jaxgt.__version__ != "0.2.0" or ARCHIVE.exists():
        sys.exit("format2.zip is written once, by version 0.2.0")
    jaxgt.configure_cpu(1)
    from tests.released import format2  # so that `Episodic` is not in `__main__`

    with tempfile.TemporaryDirectory() as scratch:
        format2.write(Path(scratch))
        shutil.make_archive(ARCHIVE.with_suffix(""), "zip", scratch)
    INTERFACE.write_text(interface.as_text(interface.snapshot()))

"""The agent that follows a log, with its three baselines, and all that must carry over a night."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax
from numpy.typing import NDArray

from jaxgt.agents.v1 import Agent
from jaxgt.features.description import FeatureDescription, describe
from jaxgt.forecasting.logs.table import rows_in_a_block
from jaxgt.forecasting.mixing import Floats, Mix
from jaxgt.io import archive
from jaxgt.io.names import from_named, stored, to_named, under

METHODS = ("agent", "last_value", "running_mean", "no_features")


@stored("Setup", "inputs targets discount max_traces max_imprints seed")
@dataclasses.dataclass(frozen=True)
class Setup:
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    discount: float
    max_traces: int
    max_imprints: int
    seed: int

    @property
    def columns(self) -> list[int]:
        return [self.inputs.index(target) for target in self.targets]

    @property
    def agents(self) -> tuple[Agent, Agent]:
        """With generated features, and without. Each predicts the levels, then the changes."""
        make = functools.partial(Agent.v1, len(self.inputs), num_predictions=2 * len(self.targets))
        return make(self.max_traces, self.max_imprints), make(0, 0)


@stored("_Carry", "origin last total counted rows pace")
class _Carry(NamedTuple):
    """In float64, on the host. The agents see each column less its first value, in float32."""

    origin: Floats
    last: Floats
    total: Floats  # of each target, less its origin
    counted: Floats
    rows: NDArray[np.int64]
    pace: Floats  # the last time, and the usual step


@functools.partial(jax.jit, static_argnums=0)
def _follow(
    agent: Agent, params: Any, state: Any, inputs: Array, cumulants: Array, count: Array
) -> tuple[Any, Array]:
    """Over the first `count` rows. One program for any length keeps a resumed run bit for bit."""

    def step(row: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        state, info = agent.step(params, carry[0], inputs[row], cumulants[row])
        return state, lax.dynamic_update_index_in_dim(carry[1], info.prediction, row, 0)

    result: tuple[Any, Array] = lax.fori_loop(0, count, step, (state, jnp.zeros_like(cumulants)))
    return result


@dataclasses.dataclass
class Forecaster:
    setup: Setup
    states: list[Any]
    carry: _Carry
    mix: Mix  # [agents, targets]
    missing: tuple[str, ...] = ()  # how earlier logs were read
    mark: str | None = None

    @classmethod
    def start(cls, setup: Setup) -> "Forecaster":
        key = jax.random.key(setup.seed)
        states = [agent.init(agent.params(discount=setup.discount), key) for agent in setup.agents]
        unknown, zeros = np.full(len(setup.inputs), np.nan), np.zeros(len(setup.targets))
        carry = _Carry(unknown, unknown, zeros, zeros, np.zeros((), np.int64), np.full(2, np.nan))
        return cls(setup, states, carry, Mix(*np.zeros((len(Mix._fields), 2, len(zeros)))))

    def follow(self, values: Floats) -> Floats:
        """[METHODS, rows, targets], in the targets' units; NaN before a target's first value."""
        setup, carry, columns = self.setup, self.carry, self.setup.columns
        held = pd.DataFrame(np.vstack([carry.last, values])).ffill().to_numpy()[1:]
        firsts = held[np.isnan(held).argmin(axis=0), np.arange(held.shape[1])]
        origin = np.where(np.isnan(carry.origin), firsts, carry.origin)
        moved = held - origin
        known = ~np.isnan(moved[:, columns])
        totals = np.vstack([carry.total, np.nan_to_num(moved[:, columns])]).cumsum(axis=0)[1:]
        counts = carry.counted + known.cumsum(axis=0)

        levels = moved[:, columns]
        changes = np.diff(levels, axis=0, prepend=[(carry.last - origin)[columns]])
        sums = self._learn(moved, np.hstack([levels, changes]))
        by_levels, by_changes = np.split(sums, 2, axis=-1)
        levels = np.nan_to_num(levels)[:, None]
        discount = float(np.float32(setup.discount))  # as the agents have it
        self.mix, learned = self.mix.follow(
            levels, (1 - discount) * by_levels, levels + by_changes, discount
        )

        rows = carry.rows + len(values)
        self.carry = _Carry(origin, held[-1], totals[-1], counts[-1], rows, carry.pace)
        means = totals / np.maximum(counts, 1)
        predictions = np.stack([learned[:, 0], levels[:, 0], means, learned[:, 1]])
        return np.where(known, origin[columns] + predictions, np.nan)

    def _learn(self, inputs: Floats, cumulants: Floats) -> Floats:
        """The predicted sums, [rows, agents, cumulants]."""
        count, room = len(inputs), rows_in_a_block(inputs.shape[1])
        padded = [
            np.pad(x.astype(np.float32), ((0, room - count), (0, 0))) for x in (inputs, cumulants)
        ]
        followed = [
            _follow(
                agent, agent.params(discount=self.setup.discount), state, *padded, np.int32(count)
            )
            for agent, state in zip(self.setup.agents, self.states, strict=True)
        ]
        self.states = [state for state, _ in followed]
        return np.stack([np.asarray(sums, np.float64)[:count] for _, sums in followed], axis=1)

    def features(self, target: int) -> tuple[str, list[FeatureDescription]]:
        """The route that is trusted more, "level" or "change", and its features, best first."""
        agent, state, by_level = (
            self.setup.agents[0],
            self.states[0],
            self.mix.share[0, target] > 0.5,
        )
        features = agent.inspect(agent.params(discount=self.setup.discount), state)
        prediction = target + (0 if by_level else len(self.setup.targets))
        used = (f for f in describe(features, self.setup.inputs, prediction) if f.utility > 0)
        return "level" if by_level else "change", sorted(used, key=lambda f: -f.utility)

    def save(self, path: archive.PathLike) -> None:
        header: dict[str, Any] = {"setup": dataclasses.asdict(self.setup), "agent": "v1"}
        header |= {"missing": self.missing, "mark": self.mark}
        arrays = jax.device_get(to_named(self.states, "state.")) | self.carry._asdict()
        arrays |= to_named(self.mix, "mix.")
        archive.write(path, "forecaster", header | {"versions": archive.versions()}, arrays)

    @classmethod
    def load(cls, path: archive.PathLike) -> "Forecaster":
        header, arrays = archive.read(path, "forecaster")
        names = {name: tuple(header["setup"][name]) for name in ("inputs", "targets")}
        setup = Setup(**header["setup"] | names)
        like = [jax.eval_shape(a.init, a.params(), jax.random.key(0)) for a in setup.agents]
        carry = _Carry(*(arrays[name] for name in _Carry._fields))
        states, mix = from_named(arrays, like, "state."), Mix(**under("mix.", arrays))
        return cls(setup, states, carry, mix, tuple(header["missing"]), header["mark"])

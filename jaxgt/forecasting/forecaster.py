"""The agent that predicts a log, its three baselines, and the file that saves them."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax
from numpy.typing import NDArray

from jaxgt.agents.v1 import Agent
from jaxgt.base import Params, State
from jaxgt.features.description import FeatureDescription, describe
from jaxgt.forecasting.logs.table import block_rows
from jaxgt.forecasting.mixing import Mix
from jaxgt.io import archive
from jaxgt.io.names import STORED, from_named, stored, stored_fields, to_named
from jaxgt.study.result import Floats

METHODS = {  # each one's key in a summary, and its title
    "rmse": "agent",
    "rmse_last_value": "last value",
    "rmse_running_mean": "running mean",
    "rmse_no_features": "no generated features",
}
_TOP_FEATURES = 5


@stored("Setup", "inputs targets discount max_traces max_imprints seed")
@dataclasses.dataclass(frozen=True)
class Config:
    inputs: Sequence[str]
    targets: Sequence[str]
    discount: float
    max_traces: int
    max_imprints: int
    seed: int

    @property
    def agents(self) -> list[tuple[Agent, Params]]:
        """The agents with and without generated features. Each predicts levels, then changes."""
        make = functools.partial(Agent.v1, len(self.inputs), num_predictions=2 * len(self.targets))
        agents = make(self.max_traces, self.max_imprints), make(0, 0)
        return [(agent, agent.params(discount=self.discount)) for agent in agents]

    def init(self) -> list[State]:
        return [agent.init(params, jax.random.key(self.seed)) for agent, params in self.agents]


@stored("_Carry", "origin last total counted rows pace")
class _History(NamedTuple):
    """What is kept of the rows so far, in float64. Agents see values less `origin`, in float32."""

    origin: Floats  # each column's first value
    last: Floats
    total: Floats  # of each target, less its origin
    counted: Floats
    rows: NDArray[np.int64]
    spacing: Floats  # the last time, and the usual step


@functools.partial(jax.jit, static_argnums=0)
def _run_rows(
    agent: Agent, params: Params, state: State, inputs: Array, cumulants: Array, count: Array
) -> tuple[State, Array]:
    """Runs the first `count` rows. One program for any count keeps a resumed run bit for bit."""

    def step(row: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        state, info = agent.step(params, carry[0], inputs[row], cumulants[row])
        return state, lax.dynamic_update_index_in_dim(carry[1], info.prediction, row, 0)

    state, predictions = lax.fori_loop(0, count, step, (state, jnp.zeros_like(cumulants)))
    return state, predictions


@dataclasses.dataclass
class Forecaster:
    config: Config
    states: list[State]
    history: _History
    mix: Mix  # [agents, targets]
    missing: Sequence[str] = ()  # how earlier logs were read
    decimal: str | None = None

    @classmethod
    def start(cls, config: Config) -> "Forecaster":
        nans, zeros = np.full(len(config.inputs), np.nan), np.zeros(len(config.targets))
        history = _History(nans, nans, zeros, zeros, np.zeros((), np.int64), np.full(2, np.nan))
        mix = Mix(*np.zeros((len(Mix._fields), 2, len(zeros))))
        return cls(config, config.init(), history, mix)

    def update(self, values: Floats) -> Floats:
        """Learns, and returns predictions [METHODS, rows, targets], NaN before a first value."""
        past, columns = self.history, list(map(self.config.inputs.index, self.config.targets))
        held = pd.DataFrame(np.vstack([past.last, values])).ffill().to_numpy()[1:]
        origin = pd.DataFrame(np.vstack([past.origin, held])).bfill().to_numpy()[0]
        centred = held - origin

        levels = centred[:, columns]
        changes = np.diff(levels, axis=0, prepend=[(past.last - origin)[columns]])
        by_levels, by_changes = np.split(self._learn(centred, np.hstack([levels, changes])), 2, -1)
        known, levels = ~np.isnan(levels), np.nan_to_num(levels)
        discount = float(np.float32(self.config.discount))  # as the agents have it
        self.mix, mixed = self.mix.update(
            levels[:, None], (1 - discount) * by_levels, levels[:, None] + by_changes, discount
        )

        totals = np.vstack([past.total, levels]).cumsum(axis=0)[1:]
        counts, rows = past.counted + known.cumsum(axis=0), past.rows + len(values)
        self.history = _History(origin, held[-1], totals[-1], counts[-1], rows, past.spacing)
        predictions = np.stack([mixed[:, 0], levels, totals / np.maximum(counts, 1), mixed[:, 1]])
        return np.where(known, origin[columns] + predictions, np.nan)

    def _learn(self, inputs: Floats, cumulants: Floats) -> Floats:
        """Steps both agents, and returns their predicted sums, [rows, agents, cumulants]."""
        padding = (0, block_rows(inputs.shape[1]) - len(inputs)), (0, 0)
        padded = [np.pad(array.astype(np.float32), padding) for array in (inputs, cumulants)]
        runs = [
            _run_rows(agent, params, state, *padded, np.int32(len(inputs)))
            for (agent, params), state in zip(self.config.agents, self.states, strict=True)
        ]
        self.states = [state for state, _ in runs]
        return np.stack([np.asarray(sums, np.float64)[: len(inputs)] for _, sums in runs], axis=1)

    def top_features(self, target: int) -> list[str]:
        """Describes the most useful features for the level or the change, whichever counts more."""
        (agent, params), by_level = self.config.agents[0], self.mix.share[0, target] > 0.5
        what, row = ("level", target) if by_level else ("change", target + len(self.config.targets))
        features = describe(agent.inspect(params, self.states[0]), self.config.inputs, row)
        useful = sorted((f for f in features if f.utility >= 0.01), key=lambda f: -f.utility)
        return [
            f"{_in_words(f)} ({'raises' if f.weight > 0 else 'lowers'} the {what}; {f.utility:.0%})"
            for f in useful[:_TOP_FEATURES]
        ]

    def save(self, path: archive.PathLike) -> None:
        header: dict[str, Any] = {"setup": stored_fields(self.config), "agent": "v1"}
        header |= {"missing": self.missing, "mark": self.decimal, "versions": archive.versions()}
        arrays = jax.device_get(to_named(self.states, "state.")) | to_named(self.history)
        archive.write(path, "forecaster", header, arrays | to_named(self.mix, "mix."))

    @classmethod
    def load(cls, path: archive.PathLike) -> "Forecaster":
        header, arrays = archive.read(path, "forecaster")
        config = Config(*(header["setup"][name] for name in STORED[Config].fields.values()))
        states = from_named(arrays, jax.eval_shape(config.init), "state.")
        # Not `from_named`, which would round these to float32.
        history = _History(*(arrays[name] for name in STORED[_History].fields.values()))
        mix = Mix(*(arrays[f"mix.{name}"] for name in STORED[Mix].fields.values()))
        return cls(config, states, history, mix, header["missing"], header["mark"])


def _in_words(feature: FeatureDescription) -> str:
    if feature.kind == "timer":
        return f"a timer on {feature.sources[-1]}, {feature.timing}"
    if feature.kind == "trace":
        *between, root = feature.sources
        of = "".join(f"a {source.split()[0]} of " for source in between)
        return f"an average over {1 / max(1 - feature.decay, 1e-9):.3g} steps of {of}{root}"
    return feature.name if feature.kind == "input" else f"the pattern {feature.name}"

"""The agents that predict a log's series, as lanes of a `vmap`, and the file that saves them."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import in_turn
from jaxgt.base import Params, State
from jaxgt.features.description import FeatureDescription, describe
from jaxgt.forecasting.config import Config
from jaxgt.forecasting.mixing import Mix
from jaxgt.forecasting.series import Context, Predicted, PreparedRows, Series
from jaxgt.io import archive
from jaxgt.io.names import STORED, from_named, stored_fields, to_named
from jaxgt.study.result import Floats

MAX_ROWS = 4096  # the most rows of a series in one update
_LANES = 4  # in a batch, whose states are copied at each call
_TOP_FEATURES = 5


def _run_rows(
    agent: Any, params: Params, state: State, inputs: Array, cumulants: Array, count: Array
) -> tuple[State, Array]:
    """Runs the first `count` rows. One program for any count keeps a resumed run bit for bit."""

    def step(row: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        state, info = agent.step(params, carry[0], inputs[row], cumulants[row])
        return state, lax.dynamic_update_index_in_dim(carry[1], info.prediction, row, 0)

    state, predictions = lax.fori_loop(0, count, step, (state, jnp.zeros_like(cumulants)))
    return state, predictions


@functools.partial(jax.jit, static_argnums=0)
def _run_lanes(agent: Any, params: Params, lanes: list[Any]) -> list[tuple[State, Array]]:
    """Runs `_run_rows` on each lane's arguments, as one batch."""
    run = functools.partial(_run_rows, agent)
    if len(lanes) == 1:
        return [run(params, *lanes[0])]
    stacked = jax.tree.map(lambda *each: jnp.stack(each), *lanes)
    batch = jax.vmap(lambda lane: in_turn(run)(params, *lane))(stacked)
    return [jax.tree.map(lambda x, lane=lane: x[lane], batch) for lane in range(len(lanes))]


class Lane(NamedTuple):
    """All that is learned from one series: its agents' states, and the rest."""

    states: list[State]
    series: Series


@dataclasses.dataclass
class Forecaster:
    """An agent for each series, and how the logs so far were read."""

    config: Config
    lanes: dict[str, Lane]  # by the series' name, which is "" if the log is one series
    missing: Sequence[str] = ()  # how earlier logs were read
    decimal: str | None = None
    encoding: str | None = None
    categories: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)

    def open_series(self, name: str, spacing: Sequence[float]) -> None:
        """Makes a lane for a series if it is new, and notes the time at which its log ends."""
        states, series = self.lanes.get(name) or (self.config.init(), Series.start(self.config))
        history = series.history._replace(spacing=np.array(spacing, np.float64))
        self.lanes = self.lanes | {name: Lane(states, series._replace(history=history))}

    def update(self, rows: Mapping[str, tuple[Floats, Floats]]) -> Iterator[tuple[str, Predicted]]:
        """Learns from some series' values and local times, and yields their predictions."""
        config, names, width = self.config, list(rows), _LANES if self.config.series else 1
        for batch in (names[first : first + width] for first in range(0, len(names), width)):
            prepared = [self.lanes[name].series.prepare(config, *rows[name]) for name in batch]
            runs = []
            for index, (agent, params) in enumerate(config.agents):
                states = (self.lanes[name].states[index] for name in batch)
                lanes = list(map(_padded, states, prepared))
                spare = [(*lanes[0][:-1], np.int32(0))] * (width - len(batch))
                runs.append(_run_lanes(agent, params, lanes + spare))
            for name, given, *own in zip(batch, prepared, *runs, strict=False):
                wait = functools.partial(_fetched, [sums for _, sums in own], len(given.held))
                series, predicted = self.lanes[name].series.update(config, given, wait)
                self.lanes[name] = Lane([state for state, _ in own], series)
                yield name, predicted

    def top_features(self, name: str) -> list[list[str]]:
        """Describes each target's best features: for its level or change, whichever counts more."""
        (agent, params), (states, series) = self.config.agents[0], self.lanes[name]
        table, mix, described = agent.inspect(params, states[0]), series.mix, []
        predicted = [*self.config.targets, *(f"the change in {n}" for n in self.config.targets)]
        for k in range(targets := len(self.config.targets)):
            shares = (mix.share[0, k], 0.5) if isinstance(mix, Mix) else mix.agent_shares(k)
            by_level, is_v1 = shares[0] > shares[1], self.config.agent == "v1"
            what, row = ("level", k) if by_level else ("change", k + targets)
            features = describe(table, self.config.observed, row, cumulant_names=predicted)
            useful = sorted((f for f in features if f.utility >= 0.01), key=lambda f: -f.utility)
            described.append([_in_words(f, what, is_v1) for f in useful[:_TOP_FEATURES]])
        return described

    def save(self, path: archive.PathLike) -> None:
        header: dict[str, Any] = {"setup": stored_fields(self.config), "agent": self.config.agent}
        header |= {"missing": self.missing, "mark": self.decimal, "encoding": self.encoding}
        header |= {"categories": self.categories, "series": list(self.lanes)}
        arrays: dict[str, Any] = {}
        for index, (states, series) in enumerate(self.lanes.values()):
            arrays |= jax.device_get(to_named(states, f"{_prefix(index)}state."))
            for part, tree in zip(_PARTS, series, strict=True):
                arrays |= to_named(tree, _prefix(index) + part)
        archive.write(path, "forecaster", header | {"versions": archive.versions()}, arrays)

    @classmethod
    def load(cls, path: archive.PathLike) -> "Forecaster":
        header, arrays = archive.read(path, "forecaster")
        setup, fields = header["setup"], STORED[Config].fields.items()
        config, lanes = Config(**{own: setup[name] for own, name in fields if name in setup}), {}
        states, blank = jax.eval_shape(config.init), Series.start(config)

        def exactly(like: Any, prefix: str) -> Any:  # `from_named` would round to float32
            leaves = (arrays[name] for name in to_named(like, prefix))
            return jax.tree.unflatten(jax.tree.structure(like), leaves)

        for index, name in enumerate(header.get("series", [""])):
            history, context, mix = (_prefix(index) + part for part in _PARTS)
            past = exactly(blank.history, history)
            own = exactly(blank.context, context) if "series" in header else None
            series = Series(past, own or Context.start(config, past), exactly(blank.mix, mix))
            lanes[name] = Lane(from_named(arrays, states, f"{_prefix(index)}state."), series)
        read = header["missing"], header["mark"], header.get("encoding")
        return cls(config, lanes, *read, header.get("categories", {}))


_PARTS = "", "context.", "mix."  # in a file, of the fields of a `Series`


def _prefix(index: int) -> str:
    return f"series{index}." if index else ""


def _padded(state: State, rows: PreparedRows) -> tuple[Any, ...]:
    """Returns a lane's arguments for `_run_rows`, padded so that all share one compiled program."""
    padding = (0, MAX_ROWS - len(rows.held)), (0, 0)
    arrays = (np.pad(x.astype(np.float32), padding) for x in (rows.observations, rows.cumulants))
    return state, *arrays, np.int32(len(rows.held))


def _fetched(sums: list[Array], rows: int) -> Floats:
    """Waits for the agents' predictions, and returns them as [rows, agents, cumulants]."""
    return np.stack(sums, axis=1, dtype=np.float64)[:rows]


def _in_words(feature: FeatureDescription, what: str, is_v1: bool) -> str:
    """Describes a feature for the summary. `what` is the prediction that it serves."""
    words = feature.name if feature.kind == "input" else feature.timing or feature.name
    if is_v1 and feature.kind == "timer":
        words = f"a timer on {feature.sources[-1]}, {feature.timing}"
    elif is_v1 and feature.kind == "trace":
        *between, root = feature.sources
        of = "".join(f"a {source.split()[0]} of " for source in between)
        words = f"an average over {1 / max(1 - feature.decay, 1e-9):.3g} steps of {of}{root}"
    elif is_v1 and feature.kind != "input":
        words = f"the pattern {feature.name}"
    effect = "raises" if feature.weight > 0 else "lowers"
    return f"{words} ({effect} the {what}; {feature.utility:.0%})"

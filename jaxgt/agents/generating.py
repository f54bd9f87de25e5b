"""The feature half of `Agent.v1`, which `StateBuilder` shares: scale, advance and renew."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import join, select
from jaxgt._xla.random import Stream
from jaxgt.base import FeatureGenerator, FeatureKind, FeatureScores, FeatureTester, Params, State
from jaxgt.checks import MOST_SLOTS, JaxgtError, check_count, check_part, is_concrete
from jaxgt.features.bank import Activations, Bank, advance
from jaxgt.features.layout import Layout
from jaxgt.features.scaling import Scaler
from jaxgt.features.table import Features
from jaxgt.io.names import stored
from jaxgt.params import make_params
from jaxgt.search.dry_run import dry_run, warn_of_drops
from jaxgt.search.kinds import empty_pool
from jaxgt.search.renewal import Renewal
from jaxgt.search.sampling import Reservoir
from jaxgt.search.stats import FeatureStats

T = TypeVar("T")
_SUSPICIOUS_DROPS = 20  # with an empty pool; the default generator never comes near it


@stored("Slots", "activations bank stats")
class Slots(NamedTuple):
    """All that a round of the search changes."""

    activations: Activations
    bank: Bank
    stats: FeatureStats


@stored("FeatureState", "scaler slots reservoir stream")
class FeatureState(NamedTuple):
    """The state of the features and of their search."""

    scaler: Scaler
    slots: Slots
    reservoir: Reservoir
    stream: Stream

    @property
    def values(self) -> Array:
        return self.slots.activations.features


class SearchMixin(abc.ABC):
    """Gives a bank of features, and its search, to a dataclass that has these fields."""

    num_inputs: int
    max_traces: int
    max_imprints: int
    period: int
    generate_per_round: int
    generator: FeatureGenerator
    tester: FeatureTester
    kinds: Sequence[FeatureKind]

    def _check_search(self) -> None:
        for name in ("num_inputs", "period"):
            check_count(name, getattr(self, name), 1, 2**24)
        for name in ("max_traces", "max_imprints"):
            check_count(name, getattr(self, name), 0, MOST_SLOTS)
        check_count("generate_per_round", self.generate_per_round, 1, MOST_SLOTS)
        check_part("generator", self.generator, FeatureGenerator)
        check_part("tester", self.tester, FeatureTester)
        if not isinstance(self.kinds, tuple | list):
            raise JaxgtError(f"kinds is {self.kinds!r}; pass a list of them")
        object.__setattr__(self, "kinds", tuple(self.kinds))
        for kind in self.kinds:
            check_part("kind", kind, FeatureKind)
            check_count(f"{type(kind).__name__}.slots", getattr(kind, "slots", None), 1, MOST_SLOTS)

    @property
    def _layout(self) -> Layout:
        return Layout(self.max_traces, self.max_imprints, self.num_inputs, tuple(self.kinds))

    @property
    def num_features(self) -> int:
        """The length of the feature vector, which holds all the slots, the inputs and the bias."""
        return self._layout.num_features

    @property
    def _has_slots(self) -> bool:
        return bool(self.max_traces or self.max_imprints or self.kinds)

    def dropped(self, state: State) -> dict[str, Array | int]:
        """Counts the proposals that were dropped as invalid, to help you debug a generator.

        Args:
            state: a state of this agent or builder.

        Returns:
            A dict of counts since `init`, under "traces", "imprints", and each added kind's class
            name in lower case.
        """
        drops = _drops(state._features.slots)
        return {name: sum(count for each, count in drops if each == name) for name, _ in drops}

    def _fits(self, state: State) -> bool:
        """Returns whether a `FeatureState` is of one stream, and has this object's sizes."""
        if not isinstance(state, FeatureState):
            return False
        shapes = state.values.shape, state.slots.bank.gates.shape, state.scaler.mean.shape
        kinds = tuple(pool.kind for pool in state.slots.bank.pools)
        sizes = self.num_features, self.max_imprints, self.num_inputs
        return shapes == tuple((size,) for size in sizes) and kinds == self.kinds

    def inspect(self, params: Params, state: State) -> Features:
        """Returns a `Features` table, with a row for each feature. Pass it to `describe`.

        It works under `jit` and `vmap`. Outside them, it warns if every proposal for some kind of
        slot has been dropped as invalid.

        Args:
            params: the params that the state was run with.
            state: one stream's state.
        """
        features, layout = self._tabulate(params, state), self._layout
        added = map(layout.rows_of_kind, range(len(self.kinds)))
        pools = slice(self.max_traces), slice(self.max_traces, layout.num_slots), *added
        for (name, count), rows in zip(_drops(state._features.slots), pools, strict=True):
            is_known = is_concrete(count, features.live)
            if is_known and int(count) >= _SUSPICIOUS_DROPS and not features.live[rows].any():
                warn_of_drops(f"all {int(count):,} proposals of {name}", stacklevel=3)
        return features

    @abc.abstractmethod
    def _tabulate(self, params: Params, state: State) -> Features: ...

    def _params(self, kind: type[T], defaults: dict[str, Any], values: dict[str, Any]) -> T:
        dry_run(self._layout, self.generator)
        slots = {"trace_capacity": self.max_traces, "imprint_capacity": self.max_imprints}
        return make_params(kind, defaults, values, **slots)

    def _first_features(self, key: Array, cumulant_shape: tuple[int, ...]) -> FeatureState:
        layout = self._layout
        bank = Bank.empty(layout)._replace(pools=tuple(empty_pool(k, layout) for k in self.kinds))
        blank = Activations.blank(layout, bank)
        slots = Slots(blank, bank, FeatureStats.empty(layout))
        reservoir = Reservoir.start(layout, blank, cumulant_shape)
        return FeatureState(Scaler.zeros(self.num_inputs), slots, reservoir, Stream.from_key(key))

    def _advance(
        self,
        state: FeatureState,
        observation: Array,
        adapt: Array,
        reset: Array | bool,
        binary: Array | None = None,
    ) -> tuple[FeatureState, Array, Array]:
        """Returns the next state, fₜ₋₁ and fₜ. `binary` are further inputs, not to be scaled."""
        layout, slots = self._layout, state.slots
        scaler = state.scaler.adapt(observation, adapt)
        blank = Activations.blank(layout, slots.bank)
        before = select(jnp.asarray(reset, bool), blank, slots.activations)
        values, on = scaler.read(observation, before.on[self.max_imprints :][: self.num_inputs] > 0)
        if binary is not None:
            values, on = jnp.append(values, binary.astype(jnp.float32)), jnp.append(on, binary)
        slots = slots._replace(activations=advance(layout, slots.bank, before, values, on))
        state = FeatureState(scaler, slots, state.reservoir, state.stream.advance())
        return state, before.features, state.values

    def _sample(
        self, state: FeatureState, error: Array, first: Array, stream: Stream
    ) -> FeatureState:
        """Offers this step to the reservoir, from which the generator gets one step a round."""
        kept = state.reservoir.offer(self._layout, state.slots.activations, error, first, stream)
        return state._replace(reservoir=kept)

    def _renew(
        self,
        params: Params,
        slots: Slots,
        scores: FeatureScores,
        signals: Array,
        stream: Stream,
        searching: Array | bool = True,
    ) -> tuple[Slots, Array]:
        """Runs a round. Returns the slots after it, and bool[features]: those that changed."""
        renewal = Renewal(self._layout, self.generator, self.tester, self.generate_per_round)
        activations, bank, stats = slots
        bank, stats, replaced = renewal.run(params, bank, stats, scores, signals, stream, searching)
        # Many arrays read this mask, so it is made once, in 32 bits, which vectorise with theirs.
        rows = join(replaced.astype(jnp.int32), jnp.zeros(1, jnp.int32)) != 0
        return Slots(activations.cleared(self._layout, bank, rows), bank, stats), rows


def _drops(slots: Slots) -> list[tuple[str, Array]]:
    stats, pools = slots.stats, slots.bank.pools
    added = [(pool.name, own.dropped) for pool, own in zip(pools, stats.pools, strict=True)]
    return [("traces", stats.dropped_traces), ("imprints", stats.dropped_imprints), *added]

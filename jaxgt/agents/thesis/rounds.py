"""A round of the search: both generators and the tester, applied to both pools."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import run_if, unfused
from jaxgt._xla.random import Stream, below
from jaxgt._xla.reductions import NONE
from jaxgt._xla.varying import varying_as
from jaxgt.agents.thesis.draws import Draws
from jaxgt.agents.thesis.selection import select_inputs
from jaxgt.agents.thesis.slots import Occupancy, Pool, Slots, mask_of, no_slots
from jaxgt.agents.thesis.tester import cull
from jaxgt.features.imprints import Imprints, pack
from jaxgt.features.traces import Traces, weighted_source
from jaxgt.io.names import stored


@stored("Structure", "traces trace_pool imprints imprint_pool")
class Structure(NamedTuple):
    """Which features exist. Positions in the feature vector run: traces, imprints, inputs."""

    traces: Traces
    trace_pool: Pool
    imprints: Imprints
    imprint_pool: Pool

    def count_dependant(self, source: Array, change: int) -> "Structure":
        return self._replace(
            trace_pool=self.trace_pool.count_dependant(source, change),
            imprint_pool=self.imprint_pool.count_dependant(source - self.trace_pool.size, change),
        )


class Limits(NamedTuple):
    """The traced numbers that the search obeys."""

    trace_capacity: Array  # int32[]
    imprint_capacity: Array  # int32[]
    protection: Array  # float32[]
    selection_noise: Array  # float32[]


class _NewTrace(NamedTuple):
    slot: Array  # NONE if there is none, and then so is the source
    source: Array
    decay: Array


@dataclasses.dataclass(frozen=True)
class Search:
    """The search's sizes and switches, which `Agent` describes. It reports slots as positions."""

    max_traces: int
    max_imprints: int
    imprintable: tuple[bool, ...]
    generate_per_round: int
    remove_per_round: int
    weighted: bool
    weakest_first: bool
    need_positive: bool
    fallback_inputs: int

    def empty_structure(self) -> Structure:
        return Structure(
            Traces.empty(self.max_traces),
            Pool.empty(self.max_traces, self.remove_per_round),
            Imprints.empty(self.max_imprints, len(self.imprintable)),
            Pool.empty(self.max_imprints, self.remove_per_round),
        )

    def fixed_structure(self, limits: Limits, stream: Stream) -> Structure:
        """Every slot in use holds a trace with a uniform source."""

        def add(_: int, carry: tuple[Structure, Stream]) -> tuple[Structure, Stream]:
            structure, stream = carry
            structure, _slots = self._add_traces(structure, None, limits, Draws(stream), True, 1)
            return structure, stream.advance()

        structure = self.empty_structure()
        if self.max_traces:
            structure, _ = lax.fori_loop(0, self.max_traces, add, varying_as((structure, stream)))
        return structure

    def add_imprints(
        self,
        structure: Structure,
        on: Array,
        input_weights: Array,
        limits: Limits,
        draws: Draws,
        enabled: Array,
    ) -> tuple[Structure, Slots]:
        """Imprints the inputs that are `on` (packed), if any is and a slot is free."""
        imprintable, capacity = np.array(self.imprintable), limits.imprint_capacity
        Carry = tuple[Imprints, Pool, Slots]

        def generate(carry: Carry, weights: Array, on: Array, draws: Draws) -> Carry:
            imprints, pool, _ = carry
            filled = []
            for attempt in range(self.generate_per_round):
                selected = select_inputs(
                    weights,
                    imprintable,
                    limits.selection_noise,
                    self.fallback_inputs,
                    draws,
                    attempt,
                )
                needed = selected & on if self.need_positive else selected
                keep = jnp.any(needed) & ~imprints.holds(selected, on)
                slot = jnp.where(keep, pool.occupancy.free_slot(capacity), NONE)
                imprints, pool = imprints.put(slot, selected, on), pool.fill(slot)
                filled.append(self._imprint_position(slot))
            return imprints, pool, tuple(filled)

        has_room = structure.imprint_pool.occupancy.num_live < capacity
        due = enabled & has_room & jnp.any(on & pack(imprintable))
        unchanged = (structure.imprints, structure.imprint_pool, no_slots(self.generate_per_round))
        imprints, pool, filled = run_if(due, generate, unchanged, input_weights, on, draws)
        return structure._replace(imprints=imprints, imprint_pool=pool), filled

    def replace_features(
        self,
        structure: Structure,
        weights: Array,
        limits: Limits,
        draws: Draws,
        test_due: Array | bool,
        enabled: Array,
    ) -> tuple[Structure, Slots, Slots]:
        """Tests both pools if due, then adds traces. Also returns the slots emptied and filled."""
        Carry = tuple[Structure, Slots, Slots]
        num_new = self.generate_per_round if self.max_traces else 0
        num_pools = bool(self.max_traces) + bool(self.max_imprints)

        def run_round(carry: Carry, weights: Array, limits: Limits, draws: Draws) -> Carry:
            structure, emptied = self._test(carry[0], limits, draws, enabled & test_due)
            remaining = jnp.where(mask_of(emptied, len(weights)), 0, weights)[:-1]
            structure, filled = self._add_traces(
                structure, remaining if self.weighted else None, limits, draws, enabled, num_new
            )
            return structure, emptied, filled

        has_room = structure.trace_pool.occupancy.num_live < limits.trace_capacity
        due = test_due is True or enabled & (test_due | has_room)
        unchanged = (structure, no_slots(num_pools * self.remove_per_round), no_slots(num_new))
        return run_if(due, run_round, unchanged, weights, limits, draws)

    def _test(
        self, structure: Structure, limits: Limits, draws: Draws, due: Array
    ) -> tuple[Structure, Slots]:
        emptied: Slots = ()
        if self.max_imprints:
            pool, slots = cull(
                structure.imprint_pool,
                limits.imprint_capacity,
                limits.protection,
                draws.imprint_removal_lots(self.max_imprints),
                due,
                self.weakest_first,
            )
            imprints = structure.imprints.clear(mask_of(slots, self.max_imprints))
            structure = structure._replace(imprints=imprints, imprint_pool=pool)
            emptied += tuple(map(self._imprint_position, slots))
        if self.max_traces:
            pool, slots = cull(
                structure.trace_pool,
                limits.trace_capacity,
                limits.protection,
                draws.trace_removal_lots(self.max_traces),
                due,
                self.weakest_first,
            )
            sources = unfused(Traces.sources_of, structure.traces, slots)
            traces = structure.traces.clear(mask_of(slots, self.max_traces))
            structure = structure._replace(traces=traces, trace_pool=pool)
            for source in sources:
                structure = structure.count_dependant(source, -1)
            emptied += slots
        return structure, emptied

    def _add_traces(
        self,
        structure: Structure,
        weights: Array | None,
        limits: Limits,
        draws: Draws,
        enabled: Array | bool,
        count: int,
    ) -> tuple[Structure, Slots]:
        """Adds traces while a slot is free, with sources drawn by the weights if given."""

        def decide(traces: Occupancy, imprints: Occupancy) -> list[_NewTrace]:
            decided = []
            for attempt in range(count):
                if weights is None:
                    source = self._uniform_source(traces, imprints, draws, attempt)
                else:
                    source = weighted_source(weights, draws.source_waits(attempt, len(weights)))
                possible = enabled & (source != NONE)
                slot = jnp.where(possible, traces.free_slot(limits.trace_capacity), NONE)
                source = jnp.where(slot == NONE, NONE, source)
                decided.append(_NewTrace(slot, source, draws.decay(attempt)))
                traces = traces.filled(slot)
            return decided

        decided = unfused(decide, structure.trace_pool.occupancy, structure.imprint_pool.occupancy)
        for new in decided:
            structure = structure._replace(
                traces=structure.traces.put(*new), trace_pool=structure.trace_pool.fill(new.slot)
            ).count_dependant(new.source, +1)
        return structure, tuple(new.slot for new in decided)

    def _uniform_source(
        self, traces: Occupancy, imprints: Occupancy, draws: Draws, attempt: int
    ) -> Array:
        num_slots = traces.num_live + imprints.num_live
        rank = below(draws.source_place(attempt), num_slots + len(self.imprintable))
        source = rank - num_slots + self.max_traces + self.max_imprints
        if self.max_imprints:
            imprint = self.max_traces + imprints.nth_live(rank - traces.num_live)
            source = jnp.where(rank < num_slots, imprint, source)
        return jnp.where(rank < traces.num_live, traces.nth_live(rank), source)

    def _imprint_position(self, slot: Array) -> Array:
        return jnp.where(slot == NONE, NONE, slot + self.max_traces)

"""The thesis's search: both generators and the tester, applied to both pools."""

import dataclasses
import enum
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from jaxgt._xla.control import run_if, unfused
from jaxgt._xla.random import Stream, below
from jaxgt._xla.reductions import NONE
from jaxgt._xla.varying import varying_as
from jaxgt.agents.thesis.pool import Occupancy, Pool, Slots, mask_of, no_slots
from jaxgt.agents.thesis.tester import cull
from jaxgt.features.imprints import Imprints, pack
from jaxgt.features.traces import Traces, weighted_source
from jaxgt.io.names import stored

if TYPE_CHECKING:
    from jaxgt.agents.thesis.agent import ThesisAgent


class Purpose(enum.IntEnum):
    """What each of a step's random draws is for."""

    TRACE_REMOVAL, IMPRINT_REMOVAL, SOURCE, DECAY, SELECTION_NOISE, FALLBACK_INPUTS = range(6)

    def at(self, attempt: int) -> int:
        """Returns the purpose of this draw for the step's first, second, … new feature."""
        return self + attempt * len(Purpose)


@stored("Structure", "traces trace_pool imprints imprint_pool")
class Structure(NamedTuple):
    """The features that exist. Positions in the feature vector run: traces, imprints, inputs."""

    traces: Traces
    trace_pool: Pool
    imprints: Imprints
    imprint_pool: Pool

    def count_dependant(self, source: Array, change: int) -> "Structure":
        return self._replace(
            trace_pool=self.trace_pool.count_dependant(source, change),
            imprint_pool=self.imprint_pool.count_dependant(source - self.trace_pool.size, change),
        )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Search:
    """One step's search: its limits and random stream. It reports slots as feature positions."""

    agent: "ThesisAgent" = dataclasses.field(metadata={"static": True})
    trace_capacity: Array  # int32[]
    imprint_capacity: Array  # int32[]
    protection: Array
    selection_noise: Array
    stream: Stream

    def fill_traces(self, structure: Structure) -> Structure:
        """Returns the structure with a trace of a uniform source in every slot in use."""

        def add(_: int, carry: tuple[Structure, Stream]) -> tuple[Structure, Stream]:
            structure, stream = carry
            search = dataclasses.replace(self, stream=stream)
            return search._add_traces(structure, None, True, 1)[0], stream.advance()

        start = varying_as((structure, self.stream))
        structure, _ = lax.fori_loop(0, self.agent.max_traces, add, start)
        return structure

    def add_imprints(
        self, structure: Structure, on: Array, input_weights: Array, enabled: Array
    ) -> tuple[Structure, Slots]:
        """Imprints the inputs that are `on` (packed), if any is. Also returns the slots filled."""
        agent, imprintable = self.agent, np.array(self.agent._imprintable)
        Carry = tuple[Imprints, Pool, Slots]

        def generate(carry: Carry, weights: Array, on: Array, stream: Stream) -> Carry:
            imprints, pool, _ = carry
            filled = []
            for attempt in range(agent.generate_per_round):
                selected = self._select_inputs(weights, imprintable, stream, attempt)
                needed = selected & on if agent.need_positive else selected
                keep = jnp.any(needed) & ~imprints.holds(selected, on)
                slot = jnp.where(keep, pool.occupancy.free_slot(self.imprint_capacity), NONE)
                imprints, pool = imprints.put(slot, selected, on), pool.fill(slot)
                filled.append(self._imprint_position(slot))
            return imprints, pool, tuple(filled)

        has_room = structure.imprint_pool.occupancy.num_live < self.imprint_capacity
        due = enabled & has_room & jnp.any(on & pack(imprintable))
        unchanged = (structure.imprints, structure.imprint_pool, no_slots(agent.generate_per_round))
        imprints, pool, filled = run_if(due, generate, unchanged, input_weights, on, self.stream)
        return structure._replace(imprints=imprints, imprint_pool=pool), filled

    def replace_features(
        self, structure: Structure, weights: Array, test_due: Array | bool, enabled: Array
    ) -> tuple[Structure, Slots, Slots]:
        """Tests both pools if due, then adds traces. Also returns the slots emptied and filled."""
        agent = self.agent
        Carry = tuple[Structure, Slots, Slots]
        num_new = agent.generate_per_round if agent.max_traces else 0
        num_pools = bool(agent.max_traces) + bool(agent.max_imprints)

        def run_round(carry: Carry, weights: Array, search: Search) -> Carry:
            structure, emptied = search._test(carry[0], enabled & test_due)
            remaining = jnp.where(mask_of(emptied, len(weights)), 0, weights)[:-1]
            odds = remaining if agent.weighted else None
            structure, filled = search._add_traces(structure, odds, enabled, num_new)
            return structure, emptied, filled

        has_room = structure.trace_pool.occupancy.num_live < self.trace_capacity
        due = test_due is True or enabled & (test_due | has_room)
        unchanged = (structure, no_slots(num_pools * agent.remove_per_round), no_slots(num_new))
        return run_if(due, run_round, unchanged, weights, self)

    def _select_inputs(
        self, weights: Array, imprintable: NDArray[np.bool_], stream: Stream, attempt: int
    ) -> Array:
        """Returns Eq. 5.2's inputs, packed: those whose |weight| is above average, with noise.

        If that selects none, `fallback_inputs` are taken at random, as in the author's code.
        """
        fallback = self.agent.fallback_inputs
        magnitudes = jnp.where(imprintable, jnp.abs(weights), 0)
        noise = stream.normal(Purpose.SELECTION_NOISE.at(attempt), len(weights))
        bar = (1 + self.selection_noise * noise) * jnp.sum(magnitudes)
        selected = pack(imprintable & (magnitudes * int(imprintable.sum()) > bar))

        def at_random(_: Array, stream: Stream) -> Array:
            priorities = _priorities(stream, Purpose.FALLBACK_INPUTS.at(attempt), len(weights))
            ahead = imprintable[None, :] & (priorities[None, :] > priorities[:, None])
            return pack(imprintable & (jnp.sum(ahead, axis=1, dtype=jnp.int32) < fallback))

        return run_if(~jnp.any(selected), at_random, selected, stream)

    def _test(self, structure: Structure, due: Array) -> tuple[Structure, Slots]:
        def test(pool: Pool, capacity: Array, purpose: Purpose) -> tuple[Pool, Slots]:
            priorities = _priorities(self.stream, purpose, pool.size)
            return cull(pool, capacity, self.protection, priorities, due, self.agent.weakest_first)

        traces, trace_pool, imprints, imprint_pool = structure
        emptied: Slots = ()
        if imprint_pool.size:
            pool, slots = test(imprint_pool, self.imprint_capacity, Purpose.IMPRINT_REMOVAL)
            imprints = imprints.clear(mask_of(slots, pool.size))
            structure = structure._replace(imprints=imprints, imprint_pool=pool)
            emptied += tuple(map(self._imprint_position, slots))
        if trace_pool.size:
            pool, slots = test(trace_pool, self.trace_capacity, Purpose.TRACE_REMOVAL)
            sources = unfused(Traces.sources_of, traces, slots)
            traces = traces.clear(mask_of(slots, pool.size))
            structure = structure._replace(traces=traces, trace_pool=pool)
            for source in sources:
                structure = structure.count_dependant(source, -1)
            emptied += slots
        return structure, emptied

    def _add_traces(
        self, structure: Structure, weights: Array | None, enabled: Array | bool, count: int
    ) -> tuple[Structure, Slots]:
        """Adds traces while a slot is free, with sources drawn by the weights if given."""

        def decide(traces: Occupancy, imprints: Occupancy) -> list[tuple[Array, Array, Array]]:
            decided = []
            for attempt in range(count):
                purpose = Purpose.SOURCE.at(attempt)
                if weights is None:
                    source = self._uniform_source(traces, imprints, purpose)
                else:
                    waits = -jnp.log(self.stream.uniform(purpose, len(weights)))
                    source = weighted_source(weights, waits)
                possible = enabled & (source != NONE)
                slot = jnp.where(possible, traces.free_slot(self.trace_capacity), NONE)
                source = jnp.where(slot == NONE, NONE, source)
                decided.append((slot, source, self.stream.uniform(Purpose.DECAY.at(attempt))))
                traces = traces.filled(slot)
            return decided

        decided = unfused(decide, structure.trace_pool.occupancy, structure.imprint_pool.occupancy)
        for slot, source, decay in decided:
            traces = structure.traces.put(slot, source, decay)
            pool = structure.trace_pool.fill(slot)
            structure = structure._replace(traces=traces, trace_pool=pool)
            structure = structure.count_dependant(source, +1)
        return structure, tuple(slot for slot, _, _ in decided)

    def _uniform_source(self, traces: Occupancy, imprints: Occupancy, purpose: int) -> Array:
        """Returns the position of a live trace, a live imprint or an input, all equally likely."""
        agent, num_slots = self.agent, traces.num_live + imprints.num_live
        rank = below(self.stream.uniform(purpose), num_slots + agent.num_inputs)
        source = rank - num_slots + agent.max_traces + agent.max_imprints
        if agent.max_imprints:
            imprint = agent.max_traces + imprints.nth_live(rank - traces.num_live)
            source = jnp.where(rank < num_slots, imprint, source)
        return jnp.where(rank < traces.num_live, traces.nth_live(rank), source)

    def _imprint_position(self, slot: Array) -> Array:
        return jnp.where(slot == NONE, NONE, slot + self.agent.max_traces)


def _priorities(stream: Stream, purpose: int, size: int) -> Array:
    """Returns random non-negative int32 values, by which to put things in a random order."""
    return (stream.bits(purpose, size) >> 1).astype(jnp.int32)

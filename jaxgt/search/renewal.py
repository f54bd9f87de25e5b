"""A round of the search: the tester frees slots, and the generator fills them."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import put, run_per_lane, select, unfused
from jaxgt._xla.random import Stream, as_key
from jaxgt._xla.reductions import NONE, first_lowest, positions, total
from jaxgt._xla.varying import varying_as
from jaxgt.checks import JaxgtError
from jaxgt.features.bank import LONG_AGO, Bank, Layout, Trace
from jaxgt.features.imprints import pack
from jaxgt.search.context import GeneratorContext
from jaxgt.search.tester import SlotStats

_FILLS_PER_ROUND = 8  # while trace slots are empty
_CREDITS_PER_ROUND = 16  # the rest wait their turn, so that a round's cost stays linear
_OLDEST = 2**31 - 2
_KEYS = 1  # a purpose of the stream


class FeatureStats(NamedTuple):
    """What the search knows of each row but the bias."""

    live: Array  # bool
    age: Array  # int32, in rounds
    tenure: Array  # int32, the rounds since it was admitted
    holds: Array  # int32, the traces that read this trace, and the gates that rest on this row
    root: Array  # int32[traces], the condition from which each descends, or NONE
    descendants: Array  # float32, the utility of the traces that have this root
    next_credited: Array  # int32[], a condition

    @classmethod
    def empty(cls, layout: Layout) -> "FeatureStats":
        zeros = jnp.zeros(layout.num_rows, jnp.int32)
        live = jnp.arange(layout.num_rows) >= layout.num_slots
        root = jnp.full(layout.num_traces, NONE, jnp.int32)
        return cls(live, zeros, zeros, zeros, root, zeros.astype(jnp.float32), jnp.int32(0))


class Verdict(NamedTuple):
    """What the learner says of each row but the bias."""

    utility: Array
    admitted: Array
    evidence: Array


class _Work(NamedTuple):
    bank: Bank
    ledger: FeatureStats
    moment: Array
    replaced: Array


def _at(row: Array, values: Array) -> Array:
    """A mask over `values`. Indexed writes would take XLA's CPU backend out of its fused loop."""
    return positions(len(values)) == row


def _add(values: Array, row: Array, change: int) -> Array:
    return values + change * _at(row, values).astype(jnp.int32)


@dataclasses.dataclass(frozen=True)
class Renewal:
    layout: Layout
    generator: Any
    tester: Any
    traces_per_round: int

    def run(
        self,
        params: Any,
        bank: Bank,
        ledger: FeatureStats,
        verdict: Verdict,
        moment: Array,
        stream: Stream,
        searching: Array | bool = True,
    ) -> tuple[Bank, FeatureStats, Array]:
        """The new bank and ledger, and which rows were emptied or filled. No gradient passes."""
        given = params, bank, ledger, verdict, moment, stream
        idle = bank, ledger, jnp.zeros_like(ledger.live)
        return run_per_lane(jnp.asarray(searching), self._run, idle, *given)

    def _run(
        self,
        params: Any,
        bank: Bank,
        ledger: FeatureStats,
        verdict: Verdict,
        moment: Array,
        stream: Stream,
    ) -> tuple[Bank, FeatureStats, Array]:
        layout = self.layout
        most_tries = 1 + max(self.traces_per_round, _FILLS_PER_ROUND)
        keys = stream.bits(_KEYS, 2 * (most_tries + 1)).reshape(-1, 2)
        ledger = self._update(ledger, verdict)
        work = _Work(bank, ledger, moment, jnp.zeros(layout.num_rows, bool))
        new_imprint = jnp.int32(NONE)
        if layout.num_imprints:
            pool = slice(layout.num_traces, layout.num_slots)
            ranks = self._ranks(params, ledger, verdict, pool)
            slot = self._choose(work, ranks, pool, params.imprint_capacity)[0]
            work, new_imprint = self._add_imprint(work, verdict, keys[-1], slot)
        if layout.num_traces:
            pool = slice(0, layout.num_traces)
            ranks = self._ranks(params, work.ledger, verdict, pool)

            def attempt(loop: tuple[Array, Array, _Work]) -> tuple[Array, Array, _Work]:
                _, tries, work = loop
                slot, was_empty = self._choose(work, ranks, pool, params.trace_capacity)
                slot = jnp.where(was_empty | (tries <= self.traces_per_round), slot, NONE)
                needs_timer = jnp.where(tries == 0, new_imprint, NONE)
                work = self._add_trace(work, verdict, keys[tries], slot, needs_timer)
                more = (tries < self.traces_per_round) | (was_empty & (tries + 1 < most_tries))
                return more & (slot != NONE), tries + 1, work

            first = (new_imprint == NONE).astype(jnp.int32)  # try 0 is for the new imprint
            start = varying_as((jnp.bool_(True), first, work))
            work = lax.while_loop(lambda loop: loop[0], attempt, start)[2]
        return work.bank, work.ledger, work.replaced

    def _update(self, ledger: FeatureStats, verdict: Verdict) -> FeatureStats:
        """One round older, and with some conditions credited afresh."""
        layout = self.layout
        ledger = ledger._replace(
            age=jnp.minimum(ledger.age + 1, _OLDEST),
            tenure=jnp.minimum(ledger.tenure + verdict.admitted.astype(jnp.int32), _OLDEST),
        )

        def credit(_: Any, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            descendants, condition = pair
            row = layout.num_traces + condition
            earned = total(jnp.where(ledger.root == row, verdict.utility[: layout.num_traces], 0))
            following = jnp.where(condition + 1 < layout.num_conditions, condition + 1, 0)
            return jnp.where(_at(row, descendants), earned, descendants), following

        if not (layout.num_imprints and layout.num_traces):
            return ledger
        pair = lax.fori_loop(
            0, _CREDITS_PER_ROUND, credit, (ledger.descendants, ledger.next_credited)
        )
        return ledger._replace(descendants=pair[0], next_credited=pair[1])

    def _ranks(self, params: Any, ledger: FeatureStats, verdict: Verdict, pool: slice) -> Array:
        age, tenure = ledger.age.astype(jnp.float32), ledger.tenure.astype(jnp.float32)
        credit = verdict.utility + ledger.descendants
        standing = SlotStats(ledger.live, verdict.admitted, credit, verdict.evidence, age, tenure)
        ranks = self.tester.rank(params, SlotStats(*(values[pool] for values in standing)))
        _check_shape("the tester's ranks", ranks, age[pool])
        lowest = np.finfo(np.float32).min  # −inf is for empty slots
        return jnp.maximum(jnp.asarray(ranks, jnp.float32), lowest)

    def _choose(
        self, work: _Work, ranks: Array, pool: slice, capacity: Array
    ) -> tuple[Array, Array]:
        """The row to fill next, or NONE, and whether it is empty."""
        live = work.ledger.live[pool]
        kept = work.replaced[pool] | (work.ledger.holds[pool] > 0) | jnp.isnan(ranks)
        in_use = jnp.arange(len(live), dtype=jnp.float32) + 0.5 < capacity
        ranks = jnp.where(jnp.where(live, kept, ~in_use), jnp.inf, jnp.where(live, ranks, -jnp.inf))
        slot = first_lowest(ranks)
        found = ranks[slot] < jnp.inf
        return jnp.where(found, pool.start + slot, NONE), found & ~live[slot]

    def _outlook(
        self, work: _Work, verdict: Verdict, slot: Array, new_imprint: Array
    ) -> GeneratorContext:
        """Without the slot that is about to go, or the learner's word on those that have gone."""
        live = work.ledger.live & ~_at(slot, work.ledger.live)
        utility = jnp.where(live & ~work.replaced, verdict.utility, 0)
        credit = utility + jnp.where(live, work.ledger.descendants, 0)
        return GeneratorContext(
            live, utility, credit, new_imprint, self.layout, work.bank, work.moment
        )

    def _add_trace(
        self, work: _Work, verdict: Verdict, key: Array, slot: Array, new_imprint: Array
    ) -> _Work:
        layout, ledger, slots = self.layout, work.ledger, work.bank.traces
        outlook = self._outlook(work, verdict, slot, new_imprint)
        new = self.generator.trace(as_key(key), outlook)
        row = layout.row_of(new.source)
        slot = unfused(lambda: jnp.where(_is_sound(layout, new, outlook.live), slot, NONE))

        def if_trace(signal: Array) -> Array:
            return jnp.where((slot != NONE) & (signal < layout.num_traces), signal, NONE)

        old = jnp.maximum(slot, 0)
        released = jnp.where(ledger.live[old], if_trace(slots.source[old]), NONE)
        root = jnp.where(row < layout.num_traces, ledger.root[row], row)
        slots, roots = put((slots, ledger.root), slot, (new, root))
        ledger = ledger._replace(
            holds=_add(_add(ledger.holds, released, -1), if_trace(new.source), 1), root=roots
        )
        return _fill(work._replace(bank=work.bank._replace(traces=slots), ledger=ledger), slot)

    def _add_imprint(
        self, work: _Work, verdict: Verdict, key: Array, slot: Array
    ) -> tuple[_Work, Array]:
        """An imprint that goes takes with it all the traces that descend from it."""
        layout, ledger, bank = self.layout, work.ledger, work.bank
        outlook = self._outlook(work, verdict, slot, jnp.int32(NONE))
        pattern, gate = unfused(lambda: self.generator.imprint(as_key(key), outlook))
        _check_shape("an imprint's pattern", pattern, ledger.live[layout.num_slots :])
        roots = jnp.pad(ledger.root, (0, layout.num_conditions + 1), constant_values=NONE)
        gated = gate != NONE
        sound = ~gated | ((gate >= 0) & (roots[gate] != NONE) & (roots[gate] != slot))
        gate = jnp.where(gated, gate, layout.num_rows)
        selected, on = pack(pattern != 0), pack(pattern > 0)
        is_new = jnp.any(selected) & ~bank.imprints.holds(selected, on, bank.gates == gate)
        slot = unfused(lambda: jnp.where(sound & is_new, slot, NONE))

        place, made = slot - layout.num_traces, slot != NONE
        holds = ledger.holds
        for trace, change in ((bank.gates[jnp.maximum(place, 0)], -1), (gate, 1)):
            for row in (trace, roots[trace]):
                holds = _add(holds, jnp.where(made, row, NONE), change)
        orphans = made & (roots[:-1] == slot)
        of_traces = orphans[: layout.num_traces]
        bank = Bank(
            select(of_traces, Trace.empty(layout), bank.traces),
            bank.imprints.put(place, selected, on),
            jnp.where(_at(place, bank.gates), gate, bank.gates),
        )
        ledger = ledger._replace(
            live=ledger.live & ~orphans,
            age=jnp.where(orphans, 0, ledger.age),
            tenure=jnp.where(orphans, 0, ledger.tenure),
            holds=jnp.where(orphans, 0, holds),
            root=jnp.where(of_traces, NONE, ledger.root),
            descendants=jnp.where(orphans, 0, ledger.descendants),
        )
        clocks = made & (
            _at(layout.edge(slot), work.moment) | _at(layout.edge(slot, True), work.moment)
        )
        moment = jnp.where(clocks, LONG_AGO, work.moment)
        return _fill(_Work(bank, ledger, moment, work.replaced | orphans), slot), slot


def _fill(work: _Work, row: Array) -> _Work:
    ledger = work.ledger
    columns = ledger.live, ledger.age, ledger.tenure, ledger.descendants, work.replaced
    fresh: Any = True, 0, 0, 0, True
    live, age, tenure, descendants, replaced = put(columns, row, fresh)
    ledger = ledger._replace(live=live, age=age, tenure=tenure, descendants=descendants)
    return work._replace(ledger=ledger, replaced=replaced)


def _check_shape(what: str, values: Array, like: Array) -> None:
    if jnp.shape(values) != like.shape:
        raise JaxgtError(f"got shape {jnp.shape(values)} for {what}; return shape {like.shape}")


def _is_sound(layout: Layout, trace: Trace, live: Array) -> Array:
    """A user's generator may propose anything."""
    reads = (trace.source >= 0) & (trace.source < layout.never) & live[layout.row_of(trace.source)]
    on_input = (trace.stop >= layout.num_rows) & (layout.row_of(trace.stop) >= layout.num_slots)
    stops = (trace.stop == layout.never) | (on_input & (trace.stop < layout.never))
    fades = (trace.decay >= 0) & (trace.decay <= 1)
    peaks = (trace.width > 0) & (jnp.abs(trace.delay) + trace.width < LONG_AGO)
    return reads & stops & fades & peaks

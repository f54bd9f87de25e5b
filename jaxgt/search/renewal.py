"""A round of the search: the tester frees slots, and the generator fills them."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.control import put, run_per_lane, select, unfused
from jaxgt._xla.random import Stream, as_key
from jaxgt._xla.reductions import NONE, positions, total
from jaxgt._xla.varying import varying_as
from jaxgt.base import FeatureGenerator, FeatureScores, FeatureTester, Params
from jaxgt.checks import check_returned
from jaxgt.features.bank import Bank
from jaxgt.features.imprints import pack
from jaxgt.features.layout import LONG_AGO, Layout
from jaxgt.features.timers import Trace
from jaxgt.search.context import GeneratorContext
from jaxgt.search.kinds import count_readers, renew_pool
from jaxgt.search.stats import FILLS_PER_ROUND, FeatureStats, SlotStats, next_slot, saturating_add

_CREDITS_PER_ROUND = 16  # the rest wait their turn, so that a round's cost stays linear
_KEYS, _KEYS_OF_KINDS = 1, 2  # purposes of the stream


class _Work(NamedTuple):
    """What a round changes as it fills slots."""

    bank: Bank
    stats: FeatureStats
    signals: Array  # at the sampled step
    replaced: Array


def _at(row: Array, values: Array) -> Array:
    """Returns a mask over `values`. An indexed write would end XLA's fused loop on a CPU."""
    return positions(len(values)) == row


def _add(values: Array, row: Array, change: int) -> Array:
    return values + change * _at(row, values).astype(jnp.int32)


@dataclasses.dataclass(frozen=True)
class Renewal:
    """The static parts of `Agent.v1`'s search, and one round of it."""

    layout: Layout
    generator: FeatureGenerator
    tester: FeatureTester
    per_round: int

    def run(
        self,
        params: Params,
        bank: Bank,
        stats: FeatureStats,
        scores: FeatureScores,
        signals: Array,
        stream: Stream,
        searching: Array | bool,
    ) -> tuple[Bank, FeatureStats, Array]:
        """Returns the new bank and stats, and the rows that changed. No gradient passes."""

        def renew(*given: Any) -> tuple[Bank, FeatureStats, Array]:
            work = (self._with_kinds if self.layout.kinds else self._built_in)(*given)
            return work.bank, work.stats, work.replaced

        work = _Work(bank, stats, signals, jnp.zeros_like(stats.live))
        idle = bank, stats, jnp.zeros(self.layout.num_features - 1, bool)
        return run_per_lane(jnp.asarray(searching), renew, idle, params, work, scores, stream)

    def _built_in(
        self, params: Params, work: _Work, scores: FeatureScores, stream: Stream
    ) -> _Work:
        """Renews an imprint slot, then some trace slots, starting with the imprint's timer."""
        layout = self.layout
        most_tries = 1 + max(self.per_round, FILLS_PER_ROUND)
        keys = stream.bits(_KEYS, 2 * (most_tries + 1)).reshape(-1, 2)
        work = work._replace(stats=self._aged(work.stats, scores))
        new_imprint = jnp.int32(NONE)
        if layout.num_imprints:
            pool = slice(layout.num_traces, layout.num_slots)
            ranks = self._ranks(params, work.stats, scores, pool)
            slot = _choose(work, ranks, pool, params.imprint_capacity)[0]
            work, new_imprint = self._add_imprint(work, scores, keys[-1], slot)
        if layout.num_traces:
            pool = slice(0, layout.num_traces)
            ranks = self._ranks(params, work.stats, scores, pool)

            def attempt(loop: tuple[Array, Array, _Work]) -> tuple[Array, Array, _Work]:
                _, tries, work = loop
                slot, was_empty = _choose(work, ranks, pool, params.trace_capacity)
                slot = jnp.where(was_empty | (tries <= self.per_round), slot, NONE)
                needs_timer = jnp.where(tries == 0, new_imprint, NONE)
                work = self._add_trace(work, scores, keys[tries], slot, needs_timer)
                more = (tries < self.per_round) | (was_empty & (tries + 1 < most_tries))
                return more & (slot != NONE), tries + 1, work

            first = (new_imprint == NONE).astype(jnp.int32)  # try 0 is for the new imprint
            start = varying_as((jnp.bool_(True), first, work))
            work = lax.while_loop(lambda loop: loop[0], attempt, start)[2]
        return work

    def _with_kinds(
        self, params: Params, work: _Work, scores: FeatureScores, stream: Stream
    ) -> _Work:
        """Renews the built-in slots that no added feature rests on, and then each added pool."""
        layout, none, stats = self.layout, jnp.int32(NONE), work.stats

        def of(rows: slice) -> FeatureScores:
            return FeatureScores(*(values[rows] for values in scores))

        read = count_readers(work.bank.pools, layout.num_rows)
        roots = jnp.where(read[: layout.num_traces] > 0, stats.root, NONE)
        held = read + jnp.any(roots[None, :] == positions(len(read))[:, None], axis=1)
        work = work._replace(stats=stats._replace(holds=stats.holds + held))
        work = self._built_in(params, work, of(slice(layout.num_rows)), stream)

        context, renewed = self._context(work, of(slice(layout.num_rows)), none, none), []
        for index, (pool, own) in enumerate(zip(work.bank.pools, stats.pools, strict=True)):
            given = of(layout.rows_of_kind(index)), context, stream.key(_KEYS_OF_KINDS + index)
            renewed.append(renew_pool(pool, own, *given, self.tester, params, self.per_round))
        pools, pool_stats, replaced = zip(*renewed, strict=True)
        return work._replace(
            bank=work.bank._replace(pools=pools),
            stats=work.stats._replace(holds=work.stats.holds - held, pools=pool_stats),
            replaced=jnp.concatenate([work.replaced, *replaced]),
        )

    def _aged(self, stats: FeatureStats, scores: FeatureScores) -> FeatureStats:
        """Adds a round to the ages, and sums again the utility of some conditions' descendants."""
        layout, tenure = self.layout, saturating_add(stats.tenure, scores.admitted)
        stats = stats._replace(age=saturating_add(stats.age), tenure=tenure)

        def credit(_: Any, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            descendants, condition = pair
            row = layout.num_traces + condition
            earned = total(jnp.where(stats.root == row, scores.utility[: layout.num_traces], 0))
            following = jnp.where(condition + 1 < layout.num_conditions, condition + 1, 0)
            return jnp.where(_at(row, descendants), earned, descendants), following

        if not (layout.num_imprints and layout.num_traces):
            return stats
        pair = stats.descendants, stats.next_credited
        pair = lax.fori_loop(0, _CREDITS_PER_ROUND, credit, pair)
        return stats._replace(descendants=pair[0], next_credited=pair[1])

    def _ranks(
        self, params: Params, stats: FeatureStats, scores: FeatureScores, pool: slice
    ) -> Array:
        credit = scores.utility + stats.descendants
        columns = stats.live, scores.admitted, credit, scores.evidence, stats.age, stats.tenure
        return SlotStats(*(values[pool] for values in columns)).ranked_by(self.tester, params)

    def _context(
        self, work: _Work, scores: FeatureScores, slot: Array, new: Array
    ) -> GeneratorContext:
        """Returns the generator's view, without `slot` or the utilities of replaced features."""
        live = work.stats.live & ~_at(slot, work.stats.live)
        utility = jnp.where(live & ~work.replaced, scores.utility, 0)
        credit = utility + jnp.where(live, work.stats.descendants, 0)
        return GeneratorContext(live, utility, credit, new, self.layout, work.bank, work.signals)

    def _add_trace(
        self, work: _Work, scores: FeatureScores, key: Array, slot: Array, new_imprint: Array
    ) -> _Work:
        layout, stats, slots = self.layout, work.stats, work.bank.traces
        context = self._context(work, scores, slot, new_imprint)
        new = self.generator.trace(as_key(key), context)
        row = layout.row_of(new.source)
        wanted = slot != NONE
        slot = unfused(lambda: jnp.where(new.is_in_range(layout, context.live), slot, NONE))
        dropped = saturating_add(stats.dropped_traces, wanted & (slot == NONE))

        def if_trace(signal: Array) -> Array:
            return jnp.where((slot != NONE) & (signal < layout.num_traces), signal, NONE)

        old = jnp.maximum(slot, 0)
        released = jnp.where(stats.live[old], if_trace(slots.source[old]), NONE)
        root = jnp.where(row < layout.num_traces, stats.root[row], row)
        slots, roots = put((slots, stats.root), slot, (new, root))
        holds = _add(_add(stats.holds, released, -1), if_trace(new.source), 1)
        stats = stats._replace(holds=holds, root=roots, dropped_traces=dropped)
        return _fill(work._replace(bank=work.bank._replace(traces=slots), stats=stats), slot)

    def _add_imprint(
        self, work: _Work, scores: FeatureScores, key: Array, slot: Array
    ) -> tuple[_Work, Array]:
        """Fills the slot. The imprint that was there takes with it all that descends from it."""
        layout, stats, bank = self.layout, work.stats, work.bank
        context = self._context(work, scores, slot, jnp.int32(NONE))
        pattern, gate = unfused(lambda: self.generator.imprint(as_key(key), context))
        check_returned("an imprint's pattern", pattern, (layout.num_inputs,))
        roots = jnp.pad(stats.root, (0, layout.num_conditions + 1), constant_values=NONE)
        gated = gate != NONE
        sound = ~gated | ((gate >= 0) & (roots[gate] != NONE) & (roots[gate] != slot))
        gate = jnp.where(gated, gate, layout.num_rows)
        selected, on = pack(pattern != 0), pack(pattern > 0)
        is_new = jnp.any(selected) & ~bank.imprints.holds(selected, on, bank.gates == gate)
        dropped = saturating_add(
            stats.dropped_imprints, (slot != NONE) & ~(sound & jnp.any(selected))
        )
        slot = unfused(lambda: jnp.where(sound & is_new, slot, NONE))

        place, made = slot - layout.num_traces, slot != NONE
        holds = stats.holds
        for trace, change in ((bank.gates[jnp.maximum(place, 0)], -1), (gate, 1)):
            for row in (trace, roots[trace]):
                holds = _add(holds, jnp.where(made, row, NONE), change)
        orphans = made & (roots[:-1] == slot)
        of_traces = orphans[: layout.num_traces]
        bank = Bank(
            select(of_traces, Trace.empty(layout), bank.traces),
            bank.imprints.put(place, selected, on),
            jnp.where(_at(place, bank.gates), gate, bank.gates),
            bank.pools,
        )
        stats = stats._replace(
            live=stats.live & ~orphans,
            age=jnp.where(orphans, 0, stats.age),
            tenure=jnp.where(orphans, 0, stats.tenure),
            holds=jnp.where(orphans, 0, holds),
            root=jnp.where(of_traces, NONE, stats.root),
            descendants=jnp.where(orphans, 0, stats.descendants),
            dropped_imprints=dropped,
        )
        clocks = made & (
            _at(layout.edge(slot), work.signals) | _at(layout.edge(slot, True), work.signals)
        )
        signals = jnp.where(clocks, LONG_AGO, work.signals)
        return _fill(_Work(bank, stats, signals, work.replaced | orphans), slot), slot


def _fill(work: _Work, row: Array) -> _Work:
    """Marks a row as holding a new feature."""
    stats = work.stats
    columns = stats.live, stats.age, stats.tenure, stats.descendants, work.replaced
    fresh: Any = True, 0, 0, 0, True
    live, age, tenure, descendants, replaced = put(columns, row, fresh)
    stats = stats._replace(live=live, age=age, tenure=tenure, descendants=descendants)
    return work._replace(stats=stats, replaced=replaced)


def _choose(work: _Work, ranks: Array, pool: slice, capacity: Array) -> tuple[Array, Array]:
    """Returns the row to fill next, or NONE, and whether it is empty."""
    kept = work.replaced[pool] | (work.stats.holds[pool] > 0)
    slot, is_empty = next_slot(ranks, work.stats.live[pool], kept, capacity)
    return jnp.where(slot == NONE, NONE, pool.start + slot), is_empty

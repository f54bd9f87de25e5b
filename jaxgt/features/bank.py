"""The bank, which says what each feature is, and the activations, which say what it is now.

A bank changes once a round and could serve many streams. Activations change at every step, and
belong to one.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import join, select_rows, unfused
from jaxgt._xla.gather import gather
from jaxgt.base import State
from jaxgt.features.imprints import Imprints, pack
from jaxgt.features.kinds import KindPool
from jaxgt.features.layout import LONG_AGO, Layout
from jaxgt.features.timers import Trace
from jaxgt.io.names import stored

ACTIVE = 0.01
"""A trace opens a gate while it is above this."""


@stored("Bank", "traces imprints gates pools")
class Bank(NamedTuple):
    """What each slot computes."""

    traces: Trace
    imprints: Imprints
    gates: Array  # int32[imprints], a trace that must have been active a step ago, or `num_rows`
    pools: tuple[KindPool, ...] = ()  # one for each added kind

    @classmethod
    def empty(cls, layout: Layout) -> "Bank":
        gates = jnp.full(layout.num_imprints, layout.num_rows, jnp.int32)
        imprints = Imprints.empty(layout.num_imprints, layout.num_inputs)
        return cls(Trace.empty(layout, (layout.num_traces,)), imprints, gates)


@stored("Activations", "features on onset_clocks offset_clocks memories")
class Activations(NamedTuple):
    """The features' values and clocks in one stream. A reset clears them."""

    features: Array  # float32[features]; the bias is 0 until a step has been taken
    on: Array  # float32[conditions], 0 or 1
    onset_clocks: Array  # float32[conditions]
    offset_clocks: Array
    memories: tuple[State, ...]  # one for each pool

    @classmethod
    def blank(cls, layout: Layout, bank: Bank) -> "Activations":
        features = jnp.zeros(layout.num_features, jnp.float32)
        off = jnp.zeros(layout.num_conditions, jnp.float32)
        memories = tuple(pool.first_memories() for pool in bank.pools)
        return cls(features, off, off + LONG_AGO, off + LONG_AGO, memories)

    def cleared(self, layout: Layout, bank: Bank, rows: Array) -> "Activations":
        """Returns these activations, but blank where `rows`, bool[features], is true."""
        conditions = rows[layout.num_traces : layout.num_rows]
        pools = tuple(rows[layout.rows_of_kind(index)] for index in range(len(bank.pools)))
        masks = Activations(rows, conditions, conditions, conditions, pools)
        return select_rows(masks, Activations.blank(layout, bank), self)

    def clocks(self) -> tuple[Array, Array, Array]:
        """Returns the clocks, in the order that they have among the signals."""
        return self.onset_clocks, self.offset_clocks, jnp.full(1, LONG_AGO, jnp.float32)


def advance(
    layout: Layout, bank: Bank, before: Activations, inputs: Array, inputs_on: Array
) -> Activations:
    """Takes one step. Built-in slots read traces as they were a step ago, and all else as it is."""
    imprints = jnp.zeros(0, jnp.float32)
    if layout.num_imprints:
        open_ = (bank.gates == layout.num_rows) | (gather(before.features, bank.gates) > ACTIVE)
        imprints = jnp.where(open_, bank.imprints.activations(pack(inputs_on), exact=True), 0)
    on = join(imprints, inputs_on.astype(jnp.float32))
    now = before._replace(
        on=on,
        onset_clocks=jnp.where(on > before.on, 0, before.onset_clocks + 1),
        offset_clocks=jnp.where(on < before.on, 0, before.offset_clocks + 1),
    )
    signals = join(before.features[: layout.num_traces], imprints, inputs, *now.clocks())
    traces = unfused(functools.partial(Trace.activations, layout=layout), bank.traces, signals)
    rows = [traces, imprints, inputs]
    if bank.pools:  # joined once, for all the pools to read
        rows = [join(*rows)]
    added = [pool.advance(m, rows[0]) for pool, m in zip(bank.pools, before.memories, strict=True)]
    features = join(*rows, *(values for _, values in added), jnp.ones(1, jnp.float32))
    return now._replace(features=features, memories=tuple(memories for memories, _ in added))

"""The default generator, which fits features to surprising steps or varies useful ones."""

import dataclasses
import itertools
import numbers
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import select, unfused
from jaxgt._xla.random import Stream, below
from jaxgt._xla.reductions import NONE, total
from jaxgt.checks import UNIT, JaxgtError
from jaxgt.features.bank import ACTIVE
from jaxgt.features.layout import LONG_AGO
from jaxgt.features.timers import Trace
from jaxgt.features.traces import weighted_source
from jaxgt.io.names import stored
from jaxgt.search.context import GeneratorContext, Imprint

_LONGEST_GUESS = 1000.0  # steps; timers that are imprinted or varied have no limit
_OFFSET_CHANCE = 0.25
_MOST_DRAWS = 32


class _Draws:
    """Independent random draws from one key, at less cost than splitting it."""

    def __init__(self, key: Array) -> None:
        self._stream = Stream(*jax.random.key_data(key))
        self._uniforms: Iterator[Array] = iter(
            unfused(lambda s: s.uniform(0, _MOST_DRAWS), self._stream)
        )
        self._purposes = itertools.count(1)

    def uniform(self) -> Array:
        return next(self._uniforms)

    def uniforms(self, size: int) -> Array:
        return self._stream.uniform(next(self._purposes), size)

    def chance(self, probability: float) -> Array:
        return self.uniform() < probability

    def pick(self, weights: Array) -> Array:
        """Returns a position, drawn in proportion to the weights, or NONE if all are 0."""
        if not len(weights):
            return jnp.full((), NONE, jnp.int32)
        return weighted_source(weights, -jnp.log(self.uniforms(len(weights))))

    def duration(self) -> Array:
        """Returns 1 to 1,000 steps, with a median of 11 and every order of magnitude covered."""
        draw = self.uniform()
        return _LONGEST_GUESS ** (draw * jnp.sqrt(draw))


@stored("Generator")
@dataclasses.dataclass(frozen=True)
class Generator:
    """The default generator of `Agent.v1`, which proposes deep traces, timers and imprints.

    A proposal is either fitted to a recent step with a large TD error, or is a useful feature with
    one change. docs/default-agent.md has the rules. To propose features your own way, subclass it
    and override either method (docs/parts.md).

    Args:
        deep_share: the share of new trace slots that get a deep trace and not a timer.
        stop_share: the share of new timers that an input may stop early.
        gate_share: the share of new imprints that also need some trace to be active.

    >>> import jaxgt
    >>> jaxgt.Agent(num_inputs=2, generator=jaxgt.Generator(deep_share=1)).name
    'custom'
    """

    deep_share: float = 0.3
    stop_share: float = 0.5
    gate_share: float = 0.1

    def __post_init__(self) -> None:
        for name in ("deep_share", "stop_share", "gate_share"):
            share = getattr(self, name)
            if not (isinstance(share, numbers.Real) and 0 <= float(share) <= 1):
                raise JaxgtError(f"{name} is {share!r}; pass {UNIT}")

    def trace(self, key: Array, outlook: GeneratorContext) -> Trace:
        """Proposes one deep trace or timer.

        Args:
            key: one JAX random key.
            outlook: the *context*, which has the features' utilities and a surprising step.
                docs/parts.md lists its members.

        Returns:
            What the context's `deep_trace` or `timer` method returns.
        """
        context = outlook  # the keyword's name is part of the released interface
        draw, layout, slots = _Draws(key), context._layout, context._bank.traces
        merit, first_condition = jnp.sqrt(context.utility), layout.num_traces
        parent, useful = draw.pick(merit[:first_condition]), draw.pick(merit)
        useful = jnp.where(draw.chance(0.5), useful, NONE)
        anything = first_condition + draw.pick(context.live[first_condition:].astype(jnp.float32))
        adopts = context.new_imprint != NONE

        def choose() -> Trace:
            source = jnp.where(useful != NONE, useful, anything)
            source = jnp.where(adopts, context.new_imprint, source)
            deep = context.deep_trace(source, 1 - 1 / draw.duration())

            # If the source is a timer, the new one starts on the same event.
            lent = slots.source[jnp.clip(source, 0, first_condition - 1)]
            lends = (source < first_condition) & (lent >= layout.num_rows)
            row = jnp.where(source < first_condition, anything, source)
            start = jnp.where(lends, lent, context.edge(row, draw.chance(_OFFSET_CHANCE)))
            an_input = layout.num_slots + below(draw.uniform(), layout.num_inputs)
            stop = context.edge(an_input, draw.chance(_OFFSET_CHANCE))

            old = Trace(*(field[jnp.maximum(parent, 0)] for field in slots))
            varies = (parent != NONE) & (old.source >= layout.num_rows) & draw.chance(0.5)
            varied = self._vary(draw, old, start, stop, layout.never)
            timer = select(adopts, old._replace(source=start), varied)
            timer = select(varies, timer, self._imprint_timer(draw, context, start, stop))
            is_deep = jnp.where(adopts, self.deep_share == 1, draw.chance(self.deep_share))
            return select(is_deep, deep, timer)

        return unfused(choose)

    def _imprint_timer(
        self, draw: _Draws, context: GeneratorContext, start: Array, stop: Array
    ) -> Trace:
        """Returns a timer that would have peaked at the surprising step."""
        clock = context.steps_since(start)
        delay = jnp.where(clock < LONG_AGO, clock, jnp.floor(draw.duration() - 1))
        timer = context.timer(start, delay, (delay + 2) ** draw.uniform())
        stops = draw.chance(self.stop_share) & (context.steps_since(stop) >= clock)
        return timer._replace(stop=jnp.where(stops, stop, timer.stop))

    def _vary(self, draw: _Draws, old: Trace, start: Array, stop: Array, never: int) -> Trace:
        """Returns the timer with another stop, another start, or another time."""
        shift, stretch = 2 * draw.uniform() - 1, 2 * draw.uniform() - 1
        moved = old._replace(
            delay=jnp.maximum(0, jnp.round(old.delay + shift * (old.width + 1))),
            width=jnp.clip(old.width * 2**stretch, 1, 2.0**24),
        )
        stopped = old._replace(stop=jnp.where(draw.chance(0.2), never, stop))
        varied = select(draw.chance(0.15), old._replace(source=start), moved)
        return select(draw.chance(0.2 * self.stop_share), stopped, varied)

    def imprint(self, key: Array, outlook: GeneratorContext) -> Imprint:
        """Proposes one imprint. The search drops it if it reads no input or exists already.

        Args:
            key: one JAX random key.
            outlook: the context, as for `trace`.

        Returns:
            What the context's `imprint` method returns.
        """
        context = outlook
        draw, layout = _Draws(key), context._layout
        traces, size = layout.num_traces, layout.num_inputs
        patterns = context._bank.imprints.patterns(size).astype(jnp.int32)
        seen = 2 * context.inputs_on.astype(jnp.int32) - 1

        relevance = _relevance(context, patterns)
        bars = 1.4 * draw.uniform() * jnp.mean(relevance) * (0.8 + 0.4 * draw.uniforms(size))
        by_relevance = draw.chance(0.6) & jnp.any(relevance > bars)
        a_few = draw.uniforms(size) * size < 8 * draw.uniform()
        fresh = jnp.where(jnp.where(by_relevance, relevance > bars, a_few), seen, 0)

        merit = jnp.sqrt(context.credit[traces : layout.num_slots])
        parent, other = draw.pick(merit), draw.pick(merit)
        varies = ~by_relevance & (parent != NONE) & draw.chance(0.7)
        old, old_gate = patterns[parent], context._bank.gates[parent]
        joined = jnp.where((old != 0) | (patterns[other] != 0), seen, 0)
        changed = jnp.where(draw.chance(0.4), joined, _change_one(draw, old))
        kept_gate = jnp.where(varies & (old_gate < traces), old_gate, NONE)
        plain = context.imprint(jnp.where(varies, changed, fresh), kept_gate)

        was_active = context.live[:traces] & (context.values[:traces] > ACTIVE)
        gate = draw.pick(jnp.where(was_active, jnp.sqrt(context.utility[:traces]) + 1e-6, 0))
        gate = jnp.where(varies & draw.chance(0.3), NONE, gate)
        gated = context.imprint(jnp.where(varies, old, fresh), gate)
        return select(draw.chance(self.gate_share), gated, plain)


def _relevance(context: GeneratorContext, patterns: Array) -> Array:
    """Returns each input's own credit plus its share in that of the imprints that read it."""
    layout, imprints = context._layout, context._bank.imprints
    lengths = jnp.asarray(sum(jax.lax.population_count(imprints.selected)), jnp.float32)
    # An imprint that needs no input on marks a pause, and would do so on any inputs.
    counts = (lengths > 1) & (sum(jax.lax.population_count(imprints.required)) > 0)
    credit = context.credit[layout.num_traces : layout.num_slots]
    if_on = jnp.where(counts, credit / lengths, 0)
    if_off = jnp.where(counts, if_on / lengths, 0)

    def share(terms: Array) -> Array:
        return total(jnp.where(terms > 0, if_on, jnp.where(terms < 0, if_off, 0)))

    return jnp.sqrt(jnp.sqrt(context.credit[layout.num_slots :] + jax.lax.map(share, patterns.T)))


def _change_one(draw: _Draws, pattern: Array) -> Array:
    """Drops or flips an input that is read, or adds one that is not."""
    which = draw.pick(((pattern != 0) | draw.chance(0.7)).astype(jnp.float32))
    added = 2 * draw.chance(0.5).astype(jnp.int32) - 1
    changed = jnp.where(pattern == 0, added, jnp.where(draw.chance(0.6), 0, -pattern))
    return jnp.where(jnp.arange(len(pattern), dtype=jnp.int32) == which, changed, pattern)

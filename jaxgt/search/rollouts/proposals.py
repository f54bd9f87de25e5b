"""The generator of a `Memory`. Every function proposes a feature for every slot."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.control import select, settled
from jaxgt._xla.random import Stream
from jaxgt.features.recipes import Kind, Recipes
from jaxgt.learners.moments import ratio
from jaxgt.search.guided.context import taken
from jaxgt.search.guided.draws import Draws
from jaxgt.search.rollouts.gates import Gates, Scales
from jaxgt.search.rollouts.screens import SHARED, Scores

_UNLIMITED = 1e6
_GUIDED, _VARIED = 1 / 8, 0.2  # of the slots, for each screen; and of the other proposals
_FRESH, _VARIATIONS = range(2)
_LEAST_SCORE = 8  # the score from which a screened feature is worth a trial

(_TAP, _CHANGE, _PRODUCT, _TRACE, _WAVE, _PEAK, _HOLD, _LATCH, _START, _SNAPSHOT, _SUM, _CLOCK) = (
    range(12)
)
_FAMILIES = {
    _TAP: (Kind.SUM, 1.5),
    _CHANGE: (Kind.SUM, 1.5),
    _PRODUCT: (Kind.PRODUCT, 0.5),
    _TRACE: (Kind.TRACE, 2),
    _WAVE: (Kind.WAVE, 0.3),
    _PEAK: (Kind.PEAK, 0.5),
    _HOLD: (Kind.LATCH, 1.5),  # of an input, at its own events
    _LATCH: (Kind.LATCH, 2),  # at another's
    _START: (Kind.SNAPSHOT, 1.5),
    _SNAPSHOT: (Kind.SNAPSHOT, 1.5),
    _SUM: (Kind.TALLY, 1),
    _CLOCK: (Kind.TALLY, 0.5),
}


def _at_random(stream: Stream, empty: Recipes, scales: Scales, odds: Array, reach: int) -> Recipes:
    """Returns features of every family, on inputs that are drawn with these odds."""
    draw = Draws(stream, _FRESH, len(empty.kind))
    kinds, family_odds = np.transpose([*_FAMILIES.values()])
    family = draw.pick(jnp.asarray(family_odds, jnp.float32))

    def among(*families: int) -> Array:
        return jnp.asarray(np.isin([*_FAMILIES], families))[family]

    source, flag = draw.pick(odds), draw.pick(scales.flag_odds)
    other = jnp.where(among(_HOLD) | (among(_SNAPSHOT) & draw.chance(0.3)), source, flag)
    other = jnp.where(among(_PRODUCT), draw.pick(odds), other)
    gates = Gates.drawn(draw, other, scales, either=among(_HOLD, _LATCH))
    p, q, gates = settled((taken(scales, source), taken(scales, other), gates))
    far, near = (draw.log_uniform(1, min(reach, most) + 1) // 1 for most in (reach, 4))
    lag = jnp.where(among(_TAP, _PRODUCT), far, among(_LATCH) & draw.chance(0.15))
    lag = jnp.where(among(_START), reach + 1, lag)

    unit = jnp.where(among(_PEAK), draw.sign(0.7), 1) * p.unit * ~among(_CLOCK)
    origin = jnp.where(among(_PRODUCT), p.mean, p.rest) * ~among(_CHANGE)
    offset = jnp.where(among(_CLOCK), 1, -unit * origin)

    gated = among(_HOLD, _LATCH) | (among(_SNAPSHOT, _SUM, _CLOCK) & draw.chance(0.6))
    gate = jnp.where(among(_PRODUCT), q.unit, gated * gates.gain)
    gate_offset = jnp.where(gated, gates.offset, among(_START, _SNAPSHOT))
    gate_offset = jnp.where(among(_PRODUCT), -gate * q.mean, gate_offset)

    angle, slow = draw.log_uniform(0.05, 1.4), draw.log_uniform(0.005, 0.7)
    rate = jnp.where(among(_HOLD, _LATCH), jnp.where(draw.chance(0.8), 1, 0.5), slow)
    rate = jnp.where(among(_WAVE), 0.1 * angle, rate) * ~among(_SUM, _CLOCK)
    rate *= ~among(_PEAK) | draw.chance(0.5)
    skipped = among(_SNAPSHOT) * jnp.where(gated, draw.chance(0.2), draw.log_uniform(1, 16) // 1)
    span = jnp.where(among(_SUM, _CLOCK), _UNLIMITED, skipped + gates.band)
    zero = jnp.zeros_like(source)
    return _like(
        empty,
        kind=jnp.asarray(kinds, jnp.int32)[family],
        column=draw.size + jnp.stack([source, source, other, zero]),
        lag=jnp.stack([lag, near, gates.lag * ~among(_HOLD), zero]),
        gain=jnp.stack([unit, -unit * among(_CHANGE), gate, zero]),
        offset=jnp.stack([offset, gate_offset]),
        rate=rate,
        span=jnp.where(among(_WAVE), angle, span),
    )


def _like(empty: Recipes, **fields: Array) -> Recipes:
    typed: Any = {name: value.astype(getattr(empty, name).dtype) for name, value in fields.items()}
    return empty._replace(**typed)


Ranked = tuple[Array, Array]  # the highest scores, and their places


def _ranked(scores: Array, slots: int) -> Ranked:
    best: Ranked = jax.lax.top_k(scores.ravel(), min(int(np.ceil(_GUIDED * slots)), scores.size))
    return best


def _in_turn(ranked: Ranked, turn: Array, width: int) -> tuple[Array, Array, Array]:
    """Returns the row and column of each turn's score, and whether it is worth a trial."""
    count = len(ranked[0])
    score, place = taken(ranked, jnp.clip(turn, 0, count - 1))
    return place // width, place % width, (turn >= 0) & (turn < count) & (score > _LEAST_SCORE)


def _screened(
    empty: Recipes, scales: Scales, scores: Scores, best: tuple[Ranked, Ranked], free: Array
) -> tuple[Recipes, Array]:
    """Returns taps for the first free slots and latches for the next, and which slots they fill."""
    turn = settled(jnp.cumsum(free, dtype=jnp.int32) - 1)
    tapped, lag, taps = settled(_in_turn(best[0], turn, scores.lags.shape[1]))
    turn -= jnp.sum(taps & free, dtype=jnp.int32)
    held, event, holds = settled(_in_turn(best[1], turn, scores.holds.shape[1]))
    source, starts = jnp.where(taps, tapped, held), holds & (event > SHARED)
    gate = taken(scores.gates, jnp.where(event < SHARED, event, SHARED + held))
    latches, unit, zero = holds & ~starts, scales.unit[source], jnp.zeros_like(source)
    lag = jnp.where(taps, lag + 1, starts * (scores.lags.shape[1] + 1))
    made = _like(
        empty,
        kind=jnp.where(taps, Kind.SUM, jnp.where(starts, Kind.SNAPSHOT, Kind.LATCH)),
        column=len(free) + jnp.stack([source, source, gate.source, zero]),
        lag=jnp.stack([lag, zero, gate.lag, zero]),
        gain=jnp.stack([unit, zero, latches * gate.gain, zero]),
        offset=jnp.stack([-unit * scales.rest[source], jnp.where(latches, gate.offset, starts)]),
        rate=zero + 1,
        span=latches * gate.band,
    )
    return made, taps | holds


def _varied(draw: Draws, old: Recipes, scales: Scales, reach: int) -> Recipes:
    """Moves a feature to a nearby input, as along a one-hot code, or changes its timing."""
    count, moves = len(scales.mean), draw.chance(0.7)
    step = moves * (draw.sign() * (draw.log_uniform(1, 6) // 1)).astype(jnp.int32)
    together = (old.column == old.column[0]) | draw.chance(0.3)
    before = old.column - draw.size
    after = (before + step * together) % count
    # Each read keeps its meaning in the new input's units.
    reaches, rests = scales.high - scales.low, scales.rest
    gain = old.gain * ratio(reaches[before], reaches[after])
    gap = old.gain * rests[before] - gain * rests[after]
    shift = ~moves * (old.gain != 0) * draw.chance(0.7) * draw.sign().astype(jnp.int32)
    return old._replace(
        column=after + draw.size,
        gain=gain,
        offset=old.offset + gap[::2] + gap[1::2],
        lag=jnp.where(old.lag > reach, old.lag, jnp.clip(old.lag + shift, 0, reach)),
        rate=jnp.minimum(old.rate * jnp.exp2(~moves * draw.uniform(-1.5, 1.5)), 1),
    )


def starters(stream: Stream, slots: int, scales: Scales, reach: int) -> Recipes:
    """Returns random features."""
    empty, odds = Recipes.empty(slots, 0, len(scales.mean)), jnp.sign(scales.deviation)
    return _at_random(stream, empty, scales, odds, reach)


def propose(
    stream: Stream, old: Recipes, free: Array, worth: Array, scales: Scales, scores: Scores
) -> Recipes:
    """Returns what the screens point to, variations of useful features, and random ones."""
    beside = jnp.pad(scores.lags, ((0, 0), (1, 1)))
    is_peak = (scores.lags >= beside[:, :-2]) & (scores.lags >= beside[:, 2:])
    peaks = jnp.where(is_peak, scores.lags, scores.lags / 4)
    best = _ranked(peaks, len(free)), _ranked(scores.holds, len(free))
    credit = jnp.sqrt(jnp.maximum(scores.lags.max(axis=1) - _LEAST_SCORE, 0))
    credit = credit.at[old.column[0] - len(free)].add(jnp.sqrt(worth))
    odds = jnp.sign(scales.deviation) * (2 / len(credit) + ratio(credit, credit.sum()))

    (inputs, reach), draw = scores.lags.shape, Draws(stream, _VARIATIONS, len(free))
    empty, parent = Recipes.empty(len(free), 0, inputs), draw.pick(worth)
    raw = {name: getattr(empty, name) for name in ("slope", "shift", "low", "high")}
    varied = _varied(draw, settled(taken(old, parent)), scales, reach)._replace(**raw)
    fresh = _at_random(stream, empty, scales, odds, reach)
    new = select(draw.chance(_VARIED) & (worth[parent] > 0), varied, fresh)
    screened, fills = _screened(empty, scales, scores, best, free)
    return select(fills, screened, new)

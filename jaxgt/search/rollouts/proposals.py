"""The generator of a `Memory`. Every function proposes a feature for every slot."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.control import select, settled
from jaxgt.features.recipes import Kind, Recipes
from jaxgt.learners.moments import ratio
from jaxgt.search.guided.clues import taken
from jaxgt.search.guided.draws import Draws

UNLIMITED = 1e6
_GUIDED, _VARIED = 0.2, 0.2  # of the proposals
_HEARD = 8  # the t² from which an echo is worth a try
_STEEP = 1e3  # a gate is shut or open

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


class Scales(NamedTuple):
    """Of each input."""

    mean: Array
    deviation: Array
    low: Array
    high: Array

    @classmethod
    def assumed(cls, num_inputs: int) -> "Scales":
        """Returns those of inputs that have not been seen: each rests at 0, and reaches 1."""
        zeros = jnp.zeros(num_inputs, jnp.float32)
        return cls(zeros, zeros + 1, zeros, zeros + 1)

    @property
    def rest(self) -> Array:
        """The value that is taken to mean nothing: 0 if that is in range, or else the mean."""
        return jnp.where((self.low <= 0) & (self.high >= 0), 0, self.mean)


def at_random(draw: Draws, empty: Recipes, scales: Scales, odds: Array, reach: int) -> Recipes:
    """Returns features of every family, on inputs that are drawn with these odds."""
    kinds, family_odds = np.transpose([*_FAMILIES.values()])
    family = draw.pick(jnp.asarray(family_odds, jnp.float32))

    def among(*families: int) -> Array:
        return jnp.asarray(np.isin([*_FAMILIES], families))[family]

    source, other = draw.pick(odds), draw.pick(odds)
    other = jnp.where(among(_HOLD) | (among(_SNAPSHOT) & draw.chance(0.3)), source, other)
    p, q = settled((taken(scales, source), taken(scales, other)))
    far, near, nearer = (
        draw.log_uniform(1, most + 1).astype(jnp.int32) for most in (reach, min(reach, 4), 3)
    )
    after_event = among(_LATCH, _SNAPSHOT) & draw.chance(0.3)
    lag = jnp.where(among(_TAP, _PRODUCT), far, jnp.where(among(_START), reach + 1, 0))
    lag = jnp.where(among(_LATCH) & ~after_event & draw.chance(0.2), 1, lag)
    gate_lag = jnp.where(after_event | (among(_PRODUCT) & draw.chance(0.5)), nearer, 0)

    unit = ratio(jnp.where(among(_PEAK), draw.sign(0.7), 1), p.deviation) * ~among(_CLOCK)
    origin = jnp.where(among(_PRODUCT), p.mean, p.rest) * ~among(_CHANGE)
    offset = jnp.where(among(_CLOCK), 1, -unit * origin)

    # An event is an input's leaving its rest: upwards, downwards, or either way.
    up, down = q.high - q.rest, q.rest - q.low
    side = jnp.where(draw.chance(ratio(up, up + down)), 1, -1)
    either = among(_HOLD, _LATCH) & (up > 0) & (down > 0) & draw.chance(0.7)
    bar = draw.uniform(0.1, 0.9) * jnp.where(side > 0, up, down)
    steep = ratio(jnp.float32(_STEEP), up + down)
    gated = among(_HOLD, _LATCH) | (among(_SNAPSHOT, _SUM, _CLOCK) & draw.chance(0.6))
    gate = gated * side * steep
    gate_offset = jnp.where(gated, -gate * q.rest - steep * bar * ~either, among(_START, _SNAPSHOT))
    gate = jnp.where(among(_PRODUCT), ratio(jnp.float32(1), q.deviation), gate)
    gate_offset = jnp.where(among(_PRODUCT), -gate * q.mean, gate_offset)

    angle, slow = draw.log_uniform(0.05, 1.4), draw.log_uniform(0.005, 0.7)
    rate = jnp.where(among(_HOLD, _LATCH), jnp.where(draw.chance(0.8), 1, 0.5), slow)
    rate = jnp.where(among(_WAVE), 0.1 * angle, rate) * ~among(_SUM, _CLOCK)
    rate *= ~among(_PEAK) | draw.chance(0.5)
    skipped = among(_SNAPSHOT) * jnp.where(gated, draw.chance(0.2), draw.log_uniform(1, 16) // 1)
    span = jnp.where(among(_SUM, _CLOCK), UNLIMITED, skipped + either * steep * bar)
    zero = jnp.zeros_like(source)
    return _like(
        empty,
        kind=jnp.asarray(kinds, jnp.int32)[family],
        column=draw.size + jnp.stack([source, source, other, zero]),
        lag=jnp.stack([lag, near, jnp.minimum(gate_lag, reach), zero]),
        gain=jnp.stack([unit, -unit * among(_CHANGE), gate, zero]),
        offset=jnp.stack([offset, gate_offset]),
        rate=rate,
        span=jnp.where(among(_WAVE), angle, span),
    )


def _like(empty: Recipes, **fields: Array) -> Recipes:
    typed = {name: value.astype(getattr(empty, name).dtype) for name, value in fields.items()}
    return empty._replace(**typed)


def _echoed(empty: Recipes, scales: Scales, scores: Array, turn: Array) -> tuple[Recipes, Array]:
    """Returns the taps with the best scores, in turn, and whether each is worth a try."""
    slots, beside = len(turn), jnp.pad(scores, ((0, 0), (1, 1)))
    peaks = jnp.where((scores >= beside[:, :-2]) & (scores >= beside[:, 2:]), scores, scores / 4)
    count = min(int(np.ceil(_GUIDED * slots)), scores.size)
    score, place = taken(jax.lax.top_k(peaks.ravel(), count), jnp.clip(turn, 0, count - 1))
    source, lag = jnp.divmod(place, scores.shape[1])
    unit = ratio(jnp.float32(1), scales.deviation[source])
    taps = _like(
        empty,
        kind=empty.kind + Kind.SUM,
        column=empty.column + slots + source,
        lag=empty.lag.at[0].set(lag + 1),
        gain=empty.gain.at[0].set(unit),
        offset=empty.offset.at[0].set(-unit * scales.rest[source]),
    )
    return taps, (turn < count) & (score > _HEARD)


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


def propose(
    draws: tuple[Draws, Draws],
    old: Recipes,
    free: Array,
    merit: Array,
    scales: Scales,
    lag_scores: Array,
) -> Recipes:
    """Returns taps that echo the errors, variations of useful features, and random ones."""
    (fresh, draw), (inputs, reach) = draws, lag_scores.shape
    empty = Recipes.empty(len(free), 0, inputs)
    credit = jnp.zeros(inputs, jnp.float32).at[old.column[0] - len(free)].add(jnp.sqrt(merit))
    credit += jnp.sqrt(jnp.maximum(lag_scores.max(axis=1) - _HEARD, 0))
    odds = (scales.deviation > 0) * (2 / inputs + ratio(credit, credit.sum()))
    new = at_random(fresh, empty, scales, odds, reach)

    parent = draw.pick(merit)
    raw = {name: getattr(empty, name) for name in ("slope", "shift", "low", "high")}
    varied = _varied(draw, settled(taken(old, parent)), scales, reach)._replace(**raw)
    new = select(draw.chance(_VARIED) & (merit[parent] > 0), varied, new)
    taps, heard = _echoed(empty, scales, lag_scores, jnp.cumsum(free, dtype=jnp.int32) - 1)
    return select(heard, taps, new)

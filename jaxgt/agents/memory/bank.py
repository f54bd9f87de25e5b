"""A memory's bank, and how a round of the search changes it.

The bank has more slots than the host has rows. The rest hold candidates, which the host never sees.
A feature that loses its row fades to 0 over a round, and only then does its successor take the row.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt._xla.compiled import broadcasting
from jaxgt._xla.control import select, settled
from jaxgt._xla.random import Stream
from jaxgt.checks import Range
from jaxgt.features.recipes import Recipes
from jaxgt.io.names import stored
from jaxgt.learners.moments import ratio
from jaxgt.params import checked_params
from jaxgt.search.rollouts.evidence import Evidence, Rollout, TargetVariance
from jaxgt.search.rollouts.gates import Scales
from jaxgt.search.rollouts.proposals import propose
from jaxgt.search.rollouts.review import review, screening_noise

DEFAULTS = {"significance": 16, "period": 4096, "fade": 3}
_RANGES = {"significance": Range(0), "period": Range(1), "fade": Range(1, whole=True)}
_LIMIT = 5.0  # of a feature, in standard deviations
_ROUNDING = 1e-5  # a feature that varies by less than this share of its mean is constant
_SHARE, _LONGEST = 1 / 8, 16  # a round is this share of the steps so far, up to so many periods


@stored("MemoryParams")
class MemoryParams(NamedTuple):
    """The numbers of a memory's search. `Memory.params` describes them."""

    significance: Array
    period: Array
    fade: Array

    def checked(self) -> "MemoryParams":
        return MemoryParams(*checked_params(self, _RANGES))


@stored("MemoryRows", "shown heir gain")
class Rows(NamedTuple):
    """Which slot each of the host's rows shows, and how strongly."""

    shown: Array  # the slot that it shows
    successor: Array  # the one that it will show in the next round
    gain: Array  # from 0 to 1, as its feature fades in or out


@stored("MemoryRound", "evidence low high left steps")
class Round(NamedTuple):
    """The statistics and the clock of the current round of the search."""

    evidence: Evidence
    low: Array  # the range of each input
    high: Array
    left: Array  # calls of `search` left in this round, or 0 before its first
    steps: Array  # in all earlier rounds


@stored("MemoryBank", "recipes rows merit born round inherited")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class Bank:
    """What a memory's features are, and what its search has found. Read it with `inspect`."""

    _recipes: Recipes
    _rows: Rows
    _merit: Array
    _born: Array  # the steps searched when each slot was filled
    _round: Round
    _inherited: Any  # the features of an agent, or None

    def __repr__(self) -> str:
        shape = getattr(self._rows.shown, "shape", ("?",))
        return f"Bank({' × '.join(map(str, shape))} slots)"


def marks(slots: Array, size: int) -> Array:
    """Returns bool[size], which is true at each of the slots."""
    return jnp.zeros(size, bool).at[slots].set(True)


def standardised(recipes: Recipes, which: Array, mean: Array, deviation: Array) -> Recipes:
    """Returns the recipes with these slots near 1 in size, given how their values have been."""
    unit = jnp.where(deviation > _ROUNDING * jnp.abs(mean), ratio(jnp.float32(1), deviation), 1)
    new: Any = unit * recipes.slope, unit * (recipes.shift - mean), -_LIMIT, _LIMIT
    old = recipes.slope, recipes.shift, recipes.low, recipes.high
    slope, shift, low, high = select(which, new, old)
    return recipes._replace(slope=slope, shift=shift, low=low, high=high)


def new_round(
    stream: Stream, merit: Array, scales: Scales, reach: int, spread: TargetVariance
) -> Round:
    """Returns a round whose length is not yet set."""
    evidence = Evidence.empty(stream, merit, scales, reach, spread)
    far, zero = jnp.full_like(scales.mean, jnp.inf), jnp.float32(0)
    return Round(evidence, far, -far, zero, zero)


def absorbed(bank: Bank, rollout: Rollout) -> Bank:
    """Adds a rollout to the round's evidence, in which successors already count as admitted."""
    now, size = bank._round, len(bank._merit)
    admitted = jnp.pad(marks(bank._rows.successor, size), (0, len(now.low)), constant_values=True)
    inputs = rollout.features[..., size:]
    now = now._replace(
        evidence=now.evidence.absorbed(rollout, admitted),
        low=jnp.minimum(now.low, inputs.min(axis=(0, 1))),
        high=jnp.maximum(now.high, inputs.max(axis=(0, 1))),
    )
    return dataclasses.replace(bank, _round=now)


def timed(bank: Bank, params: MemoryParams, steps: int) -> Bank:
    """Counts one call of `search`, on so many steps. A round's first call sets its length."""
    now, rows = bank._round, bank._rows
    wanted = jnp.clip(_SHARE * now.steps, params.period, _LONGEST * params.period)
    least = jnp.where(jnp.any(rows.successor != rows.shown), params.fade + 1, 1)
    left = jnp.where(now.left > 0, now.left, jnp.maximum(jnp.ceil(wanted / steps), least))
    return dataclasses.replace(bank, _round=now._replace(left=left - 1))


def faded(bank: Bank, params: MemoryParams, replaced: Array) -> Bank:
    """Returns the bank with the gains for the next rollout.

    A row that is leaving reaches 0 for a round's last. One that is new rises slowly too, since Adam
    takes long steps on weights whose moments have just been reset.
    """
    now, (shown, successor, gain) = bank._round, bank._rows
    rising = jnp.minimum(jnp.where(replaced, 0, gain) + 1 / params.fade, 1)
    falling = gain * jnp.where(now.left > 0, ratio(now.left - 1, now.left), 1)
    return dataclasses.replace(
        bank, _rows=Rows(shown, successor, jnp.where(successor == shown, rising, falling))
    )


@broadcasting
def end_round(changing: tuple[Bank, Array], params: MemoryParams) -> tuple[Bank, Array]:
    """Ends a round: gives successors their rows, chooses the next ones, and refills free slots.

    It takes and returns the bank and a mask over its slots. The returned mask marks those refilled.
    """
    bank, _ = changing
    now, shown, size = bank._round, bank._rows.successor, len(bank._merit)
    evidence, admitted = now.evidence, marks(shown, size)
    kept, merit, worth = settled(
        review(evidence, admitted, len(shown), bank._merit, params.significance)
    )
    arriving, leaves = kept & ~admitted, ~kept[shown]
    queue = jnp.flatnonzero(arriving, size=len(shown)).astype(jnp.int32)
    successor = jnp.where(leaves, queue[jnp.cumsum(leaves) - 1], shown)

    sums, stream = evidence.sums, evidence.stream
    deviation = jnp.sqrt(ratio(sums.squares, sums.count))
    recipes = standardised(bank._recipes, arriving, sums.mean[:size], deviation[:size])
    scales = Scales(sums.mean[size:], (now.high > now.low) * deviation[size:], now.low, now.high)
    scores = evidence.screens.scores(screening_noise(evidence), sums.squares[size:])
    free = ~(admitted | kept)
    recipes = select(free, propose(stream, recipes, free, worth, scales, scores), recipes)

    steps = now.steps + sums.count
    spread = evidence.spread.carried(sums.count)
    following = new_round(stream, merit, scales, scores.lags.shape[1], spread)
    following = following._replace(steps=steps)
    rows, born = Rows(shown, successor, bank._rows.gain), jnp.where(free, steps, bank._born)
    return Bank(recipes, rows, merit, born, following, bank._inherited), free

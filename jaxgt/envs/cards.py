"""Two of POPGym's card games (Morad et al. 2023), in which an action names a suit."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.random import Stream
from jaxgt._xla.varying import shardable
from jaxgt.base import Outcome
from jaxgt.checks import check_count
from jaxgt.io.names import stored

_SUITS, _DECK, _MOST_DECKS = 4, 52, 10_000


@stored("CardsState", "left hand stream")
class CardsState(NamedTuple):
    left: Array  # int32[suits], the cards not yet dealt
    hand: Array  # the suits that will be asked for, the next one first; −1 before any is
    stream: Stream


def _deal(state: CardsState) -> tuple[CardsState, Array]:
    """Draws a suit without replacement, which spares each reset a shuffle."""
    bounds = jnp.cumsum(state.left, dtype=jnp.int32)
    suit = jnp.sum(bounds <= state.stream.integer(0, 0, bounds[-1] - 1), dtype=jnp.int32)
    left = state.left - jax.nn.one_hot(suit, _SUITS, dtype=jnp.int32)
    return CardsState(left, state.hand, state.stream.advance()), suit


def _start(key: Array, decks: int, hand: int) -> tuple[CardsState, Array]:
    left = jnp.full(_SUITS, decks * _DECK // _SUITS, jnp.int32)
    state, suit = _deal(CardsState(left, jnp.full(hand - 1, -1, jnp.int32), Stream.from_key(key)))
    return state._replace(hand=jnp.append(state.hand, suit)), _shown(suit)


def _shown(suit: Array) -> Array:
    return jax.nn.one_hot(suit, _SUITS, dtype=jnp.float32)


def _play(state: CardsState, action: ArrayLike, asked: int) -> tuple[CardsState, Array, Outcome]:
    """Pays for an answer, as one of so many, and deals the next card."""
    wanted = state.hand[0]
    reward = jnp.where(wanted < 0, 0, jnp.where(action == wanted, 1, -1) / jnp.float32(asked))
    state, suit = _deal(state)
    return state, suit, Outcome(_shown(suit), reward, state.left.sum() == 0, jnp.bool_(False))


@stored("RepeatPrevious")
@dataclasses.dataclass(frozen=True)
class RepeatPrevious:
    """Name the suit of the card that came `k` − 1 steps before the one now shown.

    An observation is a suit, one-hot. Perfect play returns 1, and guessing −0.5. The defaults are
    POPGym's Easy; Medium is `decks=2, k=32`, and Hard `decks=3, k=64`.

    >>> import jax, jaxgt
    >>> world = jaxgt.RepeatPrevious(k=1)
    >>> state, card = world.reset(jax.random.key(0))
    >>> print(round(51 * world.step(state, card.argmax())[1].reward))
    1
    """

    decks: int = 1
    k: int = 4
    num_inputs: ClassVar[int] = _SUITS
    num_actions: ClassVar[int] = _SUITS

    def __post_init__(self) -> None:
        check_count("decks", self.decks, 1, _MOST_DECKS)
        check_count("k", self.k, 1, _DECK * self.decks - 1)

    @shardable
    def reset(self, key: Array) -> tuple[CardsState, Array]:
        """Returns an episode's first state and observation."""
        return _start(key, self.decks, self.k)

    @shardable
    def step(self, state: CardsState, action: ArrayLike) -> tuple[CardsState, Outcome]:
        """Takes one step. Once an episode has ended, `reset` starts the next."""
        state, suit, outcome = _play(state, action, _DECK * self.decks - self.k)
        return state._replace(hand=jnp.append(state.hand[1:], suit)), outcome


@stored("RepeatFirst")
@dataclasses.dataclass(frozen=True)
class RepeatFirst:
    """At every step, name the suit of the episode's first card, which nothing marks.

    An observation is a suit, one-hot. Perfect play returns 1, and guessing −0.5. POPGym's Easy,
    Medium and Hard have 1, 8 and 16 `decks`.

    >>> import jax, jaxgt
    >>> world = jaxgt.RepeatFirst()
    >>> state, card = world.reset(jax.random.key(0))
    >>> print(round(51 * world.step(state, card.argmax())[1].reward))
    1
    """

    decks: int = 1
    num_inputs: ClassVar[int] = _SUITS
    num_actions: ClassVar[int] = _SUITS

    def __post_init__(self) -> None:
        check_count("decks", self.decks, 1, _MOST_DECKS)

    @shardable
    def reset(self, key: Array) -> tuple[CardsState, Array]:
        """Returns an episode's first state and observation."""
        return _start(key, self.decks, 1)

    @shardable
    def step(self, state: CardsState, action: ArrayLike) -> tuple[CardsState, Outcome]:
        """Takes one step. Once an episode has ended, `reset` starts the next."""
        state, _, outcome = _play(state, action, _DECK * self.decks - 1)
        return state, outcome

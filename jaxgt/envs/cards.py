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
    """Scores an answer, which is one of `asked` in the episode, and deals the next card."""
    wanted = state.hand[0]
    reward = jnp.where(wanted < 0, 0, jnp.where(action == wanted, 1, -1) / jnp.float32(asked))
    state, suit = _deal(state)
    return state, suit, Outcome(_shown(suit), reward, state.left.sum() == 0, jnp.bool_(False))


@stored("RepeatPrevious")
@dataclasses.dataclass(frozen=True)
class RepeatPrevious:
    """POPGym's card game: name the suit of the card that came `k` − 1 steps before this one.

    An observation is a card's suit, one-hot, so `num_inputs` and `num_actions` are 4. An episode
    deals all the cards. Right and wrong answers earn equal and opposite rewards, scaled so that
    perfect play returns 1, and guessing −0.5. The defaults are POPGym's Easy (Morad et al. 2023).
    Medium is `decks=2, k=32`, and Hard is `decks=3, k=64`.

    Args:
        decks: the number of decks of 52 cards.
        k: which card is asked for, counting back from 1 for the one now shown.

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
        """Starts an episode from a random key, and returns its state and first observation."""
        return _start(key, self.decks, self.k)

    @shardable
    def step(self, state: CardsState, action: ArrayLike) -> tuple[CardsState, Outcome]:
        """Takes one step. Once an episode has ended, call `reset` to start the next.

        Args:
            state: from `reset`, or from the last step.
            action: the suit to name, from 0 to 3.

        Returns:
            The next state, and the named tuple `(observation, reward, terminated, truncated)`.
        """
        state, suit, outcome = _play(state, action, _DECK * self.decks - self.k)
        return state._replace(hand=jnp.append(state.hand[1:], suit)), outcome


@stored("RepeatFirst")
@dataclasses.dataclass(frozen=True)
class RepeatFirst:
    """POPGym's card game: at every step, name the suit of the episode's first card.

    An observation is a card's suit, one-hot, so `num_inputs` and `num_actions` are 4. Nothing marks
    the first card. An episode deals all the cards. Perfect play returns 1, and guessing −0.5.

    Args:
        decks: the number of decks of 52 cards. POPGym's Easy, Medium and Hard have 1, 8 and 16
            (Morad et al. 2023).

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
        """Starts an episode from a random key, and returns its state and first observation."""
        return _start(key, self.decks, 1)

    @shardable
    def step(self, state: CardsState, action: ArrayLike) -> tuple[CardsState, Outcome]:
        """Takes one step. Once an episode has ended, call `reset` to start the next.

        Args:
            state: from `reset`, or from the last step.
            action: the suit to name, from 0 to 3.

        Returns:
            The next state, and the named tuple `(observation, reward, terminated, truncated)`.
        """
        state, _, outcome = _play(state, action, _DECK * self.decks - 1)
        return state, outcome

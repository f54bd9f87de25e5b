"""A stand-in for Javed's audio prediction benchmark, which needs no recordings."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgt._xla.random import Stream, below
from jaxgt._xla.reductions import positions
from jaxgt.checks import UNIT
from jaxgt.io.names import stored
from jaxgt.params import checked_params, make_params
from jaxgt.problems.base import BaseProblem, numbered

_BITS, _ACTIVE, _FRAMES = 400, 8, 12
_PAYS, _SILENCE, _DELAY = (1.0, -1.0, 0.0), (150, 300), (40, 80)
_SOUND, _LENGTH, _WAIT, _MOVES, _PLACES = range(5)  # purposes of the random stream


@stored("SoundsParams")
class SoundsParams(NamedTuple):
    """The numbers that `Sounds.params` describes."""

    sound_noise: Array
    silence_noise: Array

    def checked(self) -> "SoundsParams":
        return SoundsParams(*checked_params(self, dict.fromkeys(self._fields, UNIT)))


@stored("SoundsState", "stream frames sound clock delay silence")
class SoundsState(NamedTuple):
    stream: Stream
    frames: Array  # int32[frames, active]: each sound's in turn, and then that of silence
    sound: Array
    clock: Array  # steps since the sound's first frame
    delay: Array  # from its last frame to its reward
    silence: Array  # the steps between it and the next


def _trial(stream: Stream) -> tuple[Array, Array, Array]:
    """Draws the next trial's sound, the delay of its reward, and the length of its silence."""
    return (
        stream.integer(_SOUND, 0, len(_PAYS) - 1),
        stream.integer(_WAIT, *_DELAY),
        stream.integer(_LENGTH, *_SILENCE),
    )


def _jittered(bits: Array, stream: Stream, chance: Array) -> Array:
    """Moves each of the bits, by this chance, to a place that is free."""
    moves = stream.uniform(_MOVES, _ACTIVE) < chance
    ranks = below(stream.uniform(_PLACES, _ACTIVE), _BITS - _ACTIVE)

    def move(bit: Array, bits: Array) -> Array:
        # The free place of some rank is that rank, plus the bits that lie before it.
        free_before = bits - jnp.sum(bits[:, None] > bits[None, :], axis=1, dtype=jnp.int32)
        place = ranks[bit] + jnp.sum(free_before <= ranks[bit], dtype=jnp.int32)
        return jnp.where(moves & (positions(_ACTIVE) == bit), place, bits)

    moved: Array = lax.fori_loop(0, _ACTIVE, move, bits)
    return moved


@stored("Sounds")
@dataclasses.dataclass(frozen=True)
class Sounds(BaseProblem):
    """Predict the rewards that follow three noisy sounds, from 400 bits of which 8 are on.

    It stands in for the audio benchmark of Javed's thesis (2025), and needs no recordings. A sound
    is 12 frames, which the key that `init` is given draws. From 40 to 80 steps after its end, the
    cumulant is +1, −1 or 0, by which sound it was. docs/wide-results.md has the exact rules.

    >>> import jax, jaxgt
    >>> problem = jaxgt.Sounds()
    >>> params = problem.params()
    >>> _, (seen, _) = problem.step(params, problem.init(params, jax.random.key(0)))
    >>> print(seen.shape, seen.sum(), problem.discount(params))
    (400,) 8.0 0.99
    """

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs' names: "bit 1" to "bit 400"."""
        return numbered("bit ", _BITS)

    def params(self, **values: ArrayLike) -> SoundsParams:
        """Returns the problem's params, checked.

        Args:
            sound_noise: the probability that a bit that is on moves elsewhere, in a sound (0.1).
            silence_noise: the same between sounds (0.3).
        """
        return make_params(SoundsParams, {"sound_noise": 0.1, "silence_noise": 0.3}, values)

    def discount(self, params: SoundsParams) -> float:
        """Returns the benchmark's discount, 0.99."""
        return 0.99

    def _init(self, params: SoundsParams, key: Array) -> SoundsState:
        stream = Stream.from_key(key)
        keys = jax.random.split(stream.key(_PLACES), len(_PAYS) * _FRAMES + 1)
        frames = jax.vmap(lambda key: jax.random.permutation(key, _BITS)[:_ACTIVE])(keys)
        sound, delay, silence = _trial(stream)
        frames = frames.astype(jnp.int32)
        return SoundsState(stream.advance(), frames, sound, jnp.int32(0), delay, silence)

    def _step(
        self, params: SoundsParams, state: SoundsState
    ) -> tuple[SoundsState, tuple[Array, Array]]:
        stream, frames, sound, clock, delay, silence = state
        sounds = clock < _FRAMES
        bits = frames[jnp.where(sounds, sound * _FRAMES + clock, len(frames) - 1)]
        bits = _jittered(bits, stream, jnp.where(sounds, params.sound_noise, params.silence_noise))
        seen = jnp.any(bits[:, None] == positions(_BITS)[None, :], axis=0).astype(jnp.float32)
        pays = jnp.where(clock == _FRAMES - 1 + delay, jnp.array(_PAYS, jnp.float32)[sound], 0)
        ends = clock == _FRAMES - 1 + silence
        sound, delay, silence = (
            jnp.where(ends, new, old)
            for new, old in zip(_trial(stream), (sound, delay, silence), strict=True)
        )
        clock = jnp.where(ends, 0, clock + 1)
        return SoundsState(stream.advance(), frames, sound, clock, delay, silence), (seen, pays)

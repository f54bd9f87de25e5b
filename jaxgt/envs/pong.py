"""Pong-v0, on the real emulator. Each step calls back from the compiled loop to the host."""

import dataclasses
import importlib.util
import itertools
import warnings
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxgt._xla.varying import shardable
from jaxgt.base import Outcome
from jaxgt.checks import JaxgtError
from jaxgt.io.names import stored

INSTALL = 'Pong needs its emulator; run pip install -e ".[atari]"'
_SHAPE, _FIELD = (40, 80), slice(34, 194)
_PLAYING: dict[int, Any] = {}  # the emulator of each episode under way, by its handle
_IDLE: list[Any] = []  # loading the game takes longer than an episode's first hundred steps
_HANDLES = itertools.count()


def is_installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("ale_py", "gymnasium"))


def _downsample(screen: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Returns the brightest pixel of each block, as the ball could fall between samples."""
    return np.asarray(screen[_FIELD].reshape(40, 4, 80, 2).max(axis=(1, 3)))


def _reset(seed: Any) -> tuple[Any, ...]:
    import ale_py
    import gymnasium

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    try:
        game = _IDLE.pop()
    except IndexError:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # the paper's version is old
            game = gymnasium.make("Pong-v0", obs_type="grayscale")
    _PLAYING[handle := next(_HANDLES)] = game
    return np.int32(handle), _downsample(game.reset(seed=int(np.asarray(seed)))[0])


def _step(handle: Any, action: Any, is_last: Any) -> tuple[Any, ...]:
    handle = int(np.asarray(handle))
    if handle not in _PLAYING:  # under vmap, a lane that has ended is stepped with the rest
        return np.zeros(_SHAPE, np.uint8), np.float32(0), np.True_
    screen, reward, over, _, _ = _PLAYING[handle].step(int(np.asarray(action)))
    if over or np.asarray(is_last):
        _IDLE.append(_PLAYING.pop(handle))
    return _downsample(screen), np.float32(reward), np.bool_(over)


class PongState(NamedTuple):
    handle: Array
    frame: Array
    steps: Array


@stored("Pong", "max_steps")
@dataclasses.dataclass(frozen=True)
class Pong:
    """Atari Pong. A state may be stepped only once; the key and actions fix an episode."""

    max_steps: int = 10_000
    num_actions: ClassVar[int] = 6

    @shardable
    def reset(self, key: Array) -> tuple[PongState, Array]:
        if not is_installed():
            raise JaxgtError(INSTALL)
        like = jnp.int32(0), jnp.zeros(_SHAPE, jnp.uint8)
        seed = jax.random.bits(key, (), jnp.uint32)
        handle, frame = jax.pure_callback(_reset, like, seed, vmap_method="sequential")
        return PongState(handle, frame, jnp.int32(0)), frame

    @shardable
    def step(self, state: PongState, action: ArrayLike) -> tuple[PongState, Outcome]:
        like, steps = (state.frame, jnp.float32(0), jnp.bool_(0)), state.steps + 1
        truncated = steps >= self.max_steps
        frame, reward, over = jax.pure_callback(
            _step, like, state.handle, action, truncated, vmap_method="sequential"
        )
        return PongState(state.handle, frame, steps), Outcome(frame, reward, over, truncated)

    def frame(self, state: PongState) -> Array:
        return state.frame

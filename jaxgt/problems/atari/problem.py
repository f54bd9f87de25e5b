"""The benchmark as a problem. A compiled loop calls back to the host for each chunk of frames."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import run_rarely
from jaxgt._xla.varying import shardable
from jaxgt.checks import JaxgtError, Range, check_count, check_names, check_switch, checked
from jaxgt.io.archive import PathLike, prepare_folder, replacing
from jaxgt.io.names import stored
from jaxgt.problems.atari.actions import RESET, action_files, file_name, read_actions
from jaxgt.problems.atari.replay import CHUNK, chunk_of, count_actions, replay, step_bytes
from jaxgt.problems.atari.screens import BINS, LARGE, SMALL

_ACTIONS = tuple(f"action {number}" for number in range(18))
_REWARDS = "reward −1", "reward 0", "reward +1"


@stored("AtariParams")
class AtariParams(NamedTuple):
    game: Array  # its place in `games`


@stored("AtariState", "step chunk")
class AtariState(NamedTuple):
    step: Array
    chunk: Array  # uint8, flat


@stored("Atari")
@dataclasses.dataclass(frozen=True, eq=False)
class Atari:
    """The Atari Prediction Benchmark (Javed et al. 2023): predict rewards as a fixed policy plays.

    The cumulant is the reward's sign, and every seed sees the same stream. It needs jaxgt's `atari`
    extra. docs/wide-results.md has the protocol.

    Args:
        games: a name such as "SpaceInvaders", or several, which then share one compiled program.
            The param `game` chooses among them.
        actions: the folder of the benchmark's action files, such as `PongNoFrameskip-v4.txt`, or
            one game's file. Without it, a random policy plays.
        pixels: if true, an observation is sparse: the indices of the 8,402 inputs that are on, out
            of 268,821. Otherwise it is 275 numbers: 16 × 16 grey levels, 18 bits for the last
            action, and the reward.
        rows: the number of steps in a run. After them, the cumulant is NaN.
        seed: the seed of the random policy.

    >>> import jaxgt
    >>> problem = jaxgt.Atari(["Pong", "Boxing"], pixels=True, rows=1000)
    >>> params = problem.params(game="Boxing")
    >>> _, (seen, reward) = problem.step(params, problem.init(params, None))
    >>> print(problem.num_inputs, seen.shape, problem.input_names[seen[-2]])
    268821 (8402,) reward 0
    """

    games: str | Sequence[str]
    actions: Any = dataclasses.field(default=None, repr=False)
    _: dataclasses.KW_ONLY
    pixels: bool = False
    rows: int = 210_000
    seed: int = 0

    def __post_init__(self) -> None:
        games = (self.games,) if isinstance(self.games, str) else tuple(self.games)
        check_count("the number of games", len(games), 1)
        check_count("rows", self.rows, 1, 2**30)
        check_count("seed", self.seed, 0)
        object.__setattr__(self, "games", games)
        object.__setattr__(self, "pixels", check_switch("pixels", self.pixels))
        counts = [count_actions(game) for game in games]
        if isinstance(self.actions, dict):  # they were read before a study changed some field
            if any(len(self.actions.get(game, ())) < self.rows for game in games):
                raise JaxgtError(
                    "the actions were read for other games or fewer rows; make one Atari of all "
                    "the games, and vary its param 'game'"
                )
        elif self.actions is not None:
            paths = action_files(self.actions, games)
            read = map(functools.partial(read_actions, steps=self.rows), paths, games, counts)
            # Keep the actions, so that they and not their path identify a study's run.
            arrays = (np.frombuffer(letters, np.uint8) for letters in read)
            object.__setattr__(self, "actions", dict(zip(games, arrays, strict=True)))

    @property
    def num_inputs(self) -> int:
        """The number of inputs. With `pixels`, an observation lists only those that are on."""
        screen = math.prod(LARGE) * BINS + len(_REWARDS) if self.pixels else math.prod(SMALL) + 1
        return screen + len(_ACTIONS)

    @property
    def max_active(self) -> int | None:
        """The `max_active` to give an agent: 8,402 with `pixels`, and otherwise None."""
        return step_bytes(True) if self.pixels else None

    @property
    def input_names(self) -> tuple[str, ...]:
        """A name for each input. A pixel's has its row and column."""
        if not self.pixels:
            return *(f"pixel {place}" for place in np.ndindex(SMALL)), *_ACTIONS, "reward"
        shades = (f"pixel {row, column} at {n}" for row, column, n in np.ndindex(*LARGE, BINS))
        return *shades, *_REWARDS, *_ACTIONS

    def params(self, **values: Any) -> AtariParams:
        """Returns the problem's params, checked.

        Args:
            game: which of `games` is played, by name or by index (the first).
        """
        check_names(values, AtariParams._fields)
        game = values.get("game", 0)
        if isinstance(game, str):
            check_names([game], self.games, "game")
            game = self.games.index(game)
        return AtariParams(checked("game", game, Range(0, len(self.games) - 1, whole=True)))

    def discount(self, params: AtariParams) -> float:
        """Returns the benchmark's discount, 0.98, which holds across resets."""
        return 0.98

    @shardable
    def init(self, params: AtariParams, key: Array | None) -> AtariState:
        """Returns the state before the first step. `key` is not used."""
        return AtariState(jnp.int32(0), jnp.zeros(CHUNK * step_bytes(self.pixels), jnp.uint8))

    @compiled
    def step(
        self, params: AtariParams, state: AtariState
    ) -> tuple[AtariState, tuple[Array, Array]]:
        """Advances the game by one frame.

        Args:
            params: from `params`.
            state: from `init`, or from the last step.

        Returns:
            The next state, and `(observation, cumulant)`. The observation is `float32[275]`, or
            with `pixels` `int32[8402]`. The cumulant is −1, 0 or 1.
        """

        def fetch(chunk: Array, game: Array, index: Array) -> Any:
            like = jax.ShapeDtypeStruct(chunk.shape, chunk.dtype)
            return jax.pure_callback(self._chunk, like, game, index, vmap_method="sequential")

        (index, place), size = jnp.divmod(state.step, CHUNK), step_bytes(self.pixels)
        running = state.step < self.rows
        chunk = run_rarely(running & (place == 0), fetch, state.chunk, params.game, index)
        row = lax.dynamic_slice_in_dim(chunk, place * size, size).astype(jnp.int32)
        reward = (row[-2:-1] - 1).astype(jnp.float32)
        if self.pixels:
            firsts = BINS * np.arange(size - 1)
            seen = row + np.append(firsts, firsts[-1] + len(_REWARDS)).astype(np.int32)
        else:
            action = jax.nn.one_hot(row[-1], len(_ACTIONS), dtype=jnp.float32)
            seen = jnp.concatenate([row[:-2].astype(jnp.float32) / 256, action, reward])
        cumulant = jnp.where(running, reward[0], jnp.nan)
        return AtariState(jnp.minimum(state.step + 1, self.rows), chunk), (seen, cumulant)

    def save_actions(self, folder: PathLike) -> None:
        """Writes a file of each game's actions to `folder`, which can then serve as `actions`."""
        for game, policy in zip(self.games, self._policies, strict=True):
            played = replay(game, policy)
            played.chunk((self.rows - 1) // CHUNK, pixels=False)
            with replacing(prepare_folder(folder) / file_name(game)) as file:
                file.write(bytes([RESET]) + played.letters[: self.rows])

    @functools.cached_property
    def _policies(self) -> list[bytes | int]:
        if self.actions is None:
            return [int(self.seed)] * len(self.games)
        return [self.actions[game].tobytes() for game in self.games]

    def _chunk(self, game: Any, index: Any) -> NDArray[np.uint8]:
        game, index = int(np.asarray(game)), int(np.asarray(index))
        return chunk_of(self.games[game], self._policies[game], index, self.pixels).ravel()

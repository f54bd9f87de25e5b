"""A Gymnasium vector environment whose observations are a memory's features."""

import functools
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxgt.agents.memory.memory import Memory
from jaxgt.base import Params
from jaxgt.checks import JaxgtError, check_count
from jaxgt.hosts.seen import Seen, wrapper_memory

__all__ = ["MemoryWrapper"]


@functools.partial(jax.jit, static_argnums=0)
def _advance(memory: Memory, bank: Any, carries: Any, seen: Seen) -> Any:
    return jax.vmap(lambda carry, own: own.step_memory(memory, bank, carry))(carries, seen)


class MemoryWrapper(VectorWrapper):  # type: ignore[misc]
    """Wraps a Gymnasium vector environment, so that its observations are a memory's features.

    The wrapper keeps the bank and the carries, and records each rollout for `search`. It follows
    the environment's own `autoreset_mode`. Observations are flattened as by Gymnasium's `flatten`.
    The memory sees the last action only if the action space is Discrete.

    Args:
        env: a vector environment, as `gymnasium.make_vec` returns.
        rollout: the number of steps from one `search` to the next, or 0 if you never search.
        memory: a `jaxgt.Memory`, which is then the attribute `memory`. By default the wrapper makes
            one that fits the environment's spaces.
        bank: the bank to start from, by default a random one. Read or set it later as `bank`.
        seed: the seed of that random bank.
        **sizes: `slots`, `candidates` or `reach`, for the memory that it makes.

    >>> import gymnasium, numpy as np
    >>> envs = MemoryWrapper(gymnasium.make_vec("FrozenLake-v1", 3), slots=4)
    >>> features, info = envs.reset(seed=0)
    >>> features.shape  # the slots, 16 places, 4 actions and the bias
    (3, 25)
    """

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        rollout: int = 0,
        memory: Memory | None = None,
        bank: Any = None,
        *,
        seed: int = 0,
        **sizes: Any,
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise JaxgtError(f"env is a {type(env).__name__}; pass what gymnasium.make_vec returns")
        super().__init__(env)
        check_count("rollout", rollout, 0)
        actions = env.single_action_space
        count = int(actions.n) if isinstance(actions, spaces.Discrete) else 0
        wanted = spaces.flatdim(env.single_observation_space), count
        self.memory = memory = wrapper_memory(memory, wanted, sizes)
        self.bank = memory.init(memory.params(), jax.random.key(seed)) if bank is None else bank
        self.single_observation_space = spaces.Box(-np.inf, np.inf, (memory.num_features,))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

        # Environments of one class share their metadata, so an instance's own mode comes first.
        stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))
        self._rollout, self._ended = rollout, np.zeros(self.num_envs, bool)
        self._record: list[tuple[Seen, NDArray[np.bool_]]] = []
        self._seen: Any = None  # the latest input, on which the carries have not been stepped yet
        self._carries = self._start = jax.vmap(lambda _: memory.initial_carry(self.bank))(
            self._ended
        )

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Resets all the environments, or those that `options["reset_mask"]` marks.

        Returns:
            The features, as `float32[num_envs, num_features]`, and the environment's `info`.
        """
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        observations, info = self.env.reset(seed=seed, options=options)
        last = self._seen or Seen(observations, self._indices(None), mask)
        self._seen = Seen(self._flat(observations), last.action, mask | last.reset)
        self._ended &= ~mask
        return self._features(self._seen), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Steps the environments and their memories, with an action for each.

        Returns:
            `(features, rewards, terminated, truncated, info)`. In the same-step autoreset mode,
            `info["final_obs"]` holds features too.
        """
        if self._seen is None:
            raise JaxgtError("the memory has seen no observation; call the wrapper's reset first")
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if len(self._record) == self._rollout:
            self._record, self._start = [], self._carries
        if self._rollout:
            self._record.append((self._seen, self._ended.copy()))
        self._carries, _ = _advance(self.memory, self.bank, self._carries, self._seen)

        actions, ended = self._indices(actions), np.logical_or(terminated, truncated)
        starts = ended if self._mode == AutoresetMode.SAME_STEP else self._ended
        self._seen, self._ended = Seen(self._flat(observations), actions, starts), ended & ~starts
        if "final_obs" in info:
            last, which = self._seen.observation.copy(), np.flatnonzero(info["_final_obs"])
            last[which] = self._rows(info["final_obs"][which])
            features = self._features(Seen(last, actions, np.zeros_like(ended)))
            for index in which:
                info["final_obs"][index] = features[index]
        return self._features(self._seen), rewards, terminated, truncated, info

    def search(self, targets: ArrayLike, params: Params = None) -> Array:
        """Improves the bank from the last `rollout` steps. Call it between updates.

        Args:
            targets: `[rollout, num_envs, …]`, from `memory.targets`. Each row belongs to the
                features on which that step's action was chosen. The rows of steps that only reset
                an environment are ignored.
            params: from `memory.params`, by default with its defaults.

        Returns:
            `bool[num_features]`, which marks the replaced features for `jaxgt.reset_rows`.
        """
        if not self._rollout or len(self._record) != self._rollout:
            raise JaxgtError(
                f"rollout is {self._rollout}, and {len(self._record)} steps are on record; pass "
                "the wrapper the steps from one search to the next"
            )
        seen, idle = jax.tree.map(lambda *steps: np.stack(steps), *self._record)
        targets = np.array(targets, np.float32)
        if targets.shape[:2] == idle.shape:  # or else the memory refuses them
            targets[idle] = np.nan
        params = self.memory.params() if params is None else params
        self.bank, self._carries, replaced = self.memory.search(
            params, self.bank, self._start, seen.observation, seen.action, seen.reset, targets
        )
        self._record, self._start = [], self._carries
        return jnp.asarray(replaced)

    def _features(self, seen: Seen) -> NDArray[np.float32]:
        return np.array(_advance(self.memory, self.bank, self._carries, seen)[1])

    def _flat(self, observations: Any) -> Any:
        return self._rows(iterate(self.env.observation_space, observations))

    def _rows(self, observations: Iterable[Any]) -> NDArray[np.float32]:
        space = self.env.single_observation_space
        return np.array([spaces.flatten(space, each) for each in observations], np.float32)

    def _indices(self, actions: Any) -> Any:
        """Returns Discrete actions counted from 0, with −1 for none. Others give None."""
        space = self.env.single_action_space
        if not isinstance(space, spaces.Discrete):
            return None
        chosen = (
            np.full(self.num_envs, -1) if actions is None else np.asarray(actions) - space.start
        )
        return chosen.astype(np.int32)

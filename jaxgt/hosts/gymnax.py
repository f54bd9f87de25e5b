"""Adapters for gymnax: `MemoryWrapper` for a PPO of your own, and `World` for `hosts.Ppo`."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from gymnax.environments import spaces
from gymnax.wrappers.purerl import GymnaxWrapper
from jax import Array

from jaxgt.agents.memory.memory import Memory
from jaxgt.base import Outcome, Params
from jaxgt.checks import JaxgtError
from jaxgt.hosts.seen import Seen, wrapper_memory

__all__ = ["MemoryWrapper", "World"]


def _flat(space: Any, value: Any) -> Array:
    """Returns an observation as a vector, in which each Discrete part is one-hot."""
    if isinstance(space, spaces.Discrete):
        return jax.nn.one_hot(value, space.n, dtype=jnp.float32).ravel()
    if isinstance(space, spaces.Dict):
        named = value if isinstance(value, Mapping) else vars(value)
        return jnp.concatenate([_flat(part, named[name]) for name, part in space.spaces.items()])
    if isinstance(space, spaces.Tuple):
        return jnp.concatenate([_flat(*pair) for pair in zip(space.spaces, value, strict=True)])
    return jnp.asarray(value, jnp.float32).ravel()


def _params_of(env: Any, params: Any) -> Any:
    if not hasattr(env, "default_params") or isinstance(params, Memory):
        raise JaxgtError("expected an environment and its params first; pass *gymnax.make(NAME)")
    return env.default_params if params is None else params


def _sizes(env: Any, params: Any) -> tuple[int, int]:
    """Returns the length of a flat observation, and the number of actions, or 0 if continuous."""

    def first(key: Array) -> Array:
        return _flat(env.observation_space(params), env.reset(key, params)[0])

    actions = env.action_space(params)
    count = int(actions.n) if isinstance(actions, spaces.Discrete) else 0
    return jax.eval_shape(first, jax.random.key(0)).size, count


def _ended(flags: list[Array]) -> Array:
    """Takes `terminated` and `truncated`, or the one `done` that gymnax had before 1.0."""
    return jnp.logical_or(flags[0], flags[-1])


class WithBank(NamedTuple):
    """The wrapper's params: the environment's own, and the memory's bank."""

    env: Any
    bank: Any


class WithCarry(NamedTuple):
    """The wrapper's state: the environment's own, and the memory's."""

    env: Any
    carry: Any
    seen: Seen  # the latest input. The carry is from before it, so a search can replay from here


class MemoryWrapper(GymnaxWrapper):  # type: ignore[misc]
    """Wraps a gymnax environment, so that its observations are the features of a `jaxgt.Memory`.

    The memory's bank is kept in the environment's params, so all environments share it, and each
    one's carry is kept in its state. Dict and Tuple observations are flattened, and Discrete ones
    are made one-hot. The memory sees the last action only if the action space is Discrete.

    Args:
        env: the environment, as `gymnax.make` returns it.
        env_params: its params, by default `env.default_params`.
        memory: the memory, which is then the attribute `memory`. By default the wrapper makes one
            that fits the environment's spaces.
        **sizes: `slots`, `candidates` or `reach`, for the memory that it makes.

    >>> import gymnax, jax
    >>> env = MemoryWrapper(*gymnax.make("MemoryChain-bsuite"), slots=4)
    >>> params = env.params(env.memory.init(env.memory.params(), jax.random.key(0)))
    >>> features, state = env.reset(jax.random.key(1), params)
    >>> features.shape
    (10,)
    """

    def __init__(
        self, env: Any, env_params: Any = None, memory: Memory | None = None, **sizes: Any
    ) -> None:
        super().__init__(env)
        self._env_params = _params_of(env, env_params)
        self._space, wanted = env.observation_space(self._env_params), _sizes(env, self._env_params)
        self.memory = wrapper_memory(memory, wanted, sizes)

    def params(self, bank: Any, env_params: Any = None) -> WithBank:
        """Returns the params for `reset` and `step`, which have the fields `env` and `bank`.

        Args:
            bank: from `memory.init`, or a saved one.
            env_params: the environment's own params, by default those that the wrapper was given.
        """
        return WithBank(self._env_params if env_params is None else env_params, bank)

    def observation_space(self, params: Any = None) -> Any:
        """Returns an unbounded Box of shape `(memory.num_features,)`."""
        return spaces.Box(-jnp.inf, jnp.inf, (self.memory.num_features,), jnp.float32)

    def action_space(self, params: Any = None) -> Any:
        """Returns the environment's own action space."""
        own = params.env if isinstance(params, WithBank) else params
        return self._env.action_space(self._env_params if own is None else own)

    def reset(self, key: Array, params: WithBank | None = None) -> tuple[Array, WithCarry]:
        """Returns an episode's first features and state. `params` must come from `params`."""
        env_params, bank = _checked(params)
        observation, env_state = self._env.reset(key, env_params)
        carry, seen = self.memory.initial_carry(bank), self._seen(observation, -1, True)
        return seen.step_memory(self.memory, bank, carry)[1], WithCarry(env_state, carry, seen)

    def step(
        self, key: Array, state: WithCarry, action: Any, params: Any = None
    ) -> tuple[Any, ...]:
        """Steps one environment and its memory. Batch it with `jax.vmap`, over all but `params`.

        Returns:
            What the environment's own `step` does, with features in place of observations. As in
            gymnax, the step that ends an episode returns the start of the next. Its `info` also
            has "seen", the memory's input, which `search` needs.
        """
        env_params, bank = _checked(params)
        observation, env_state, reward, *flags, info = self._env.step(
            key, state.env, action, env_params
        )
        carry, _ = state.seen.step_memory(self.memory, bank, state.carry)
        seen, info = self._seen(observation, action, _ended(flags)), info | {"seen": state.seen}
        if "final_observation" in info:
            last = self._seen(info["final_observation"], action, False)
            info["final_observation"] = last.step_memory(self.memory, bank, carry)[1]
        features = seen.step_memory(self.memory, bank, carry)[1]
        return features, WithCarry(env_state, carry, seen), reward, *flags, info

    def search(
        self,
        memory_params: Params,
        params: WithBank,
        start: Any,
        end: Any,
        seen: Seen,
        targets: Array,
    ) -> tuple[WithBank, Any, Array]:
        """Improves the bank from one rollout of a batch of environments. Call it between updates.

        Args:
            memory_params: from `memory.params`.
            params: the wrapper's params during the rollout.
            start: the environments' states before the rollout, which other wrappers may wrap.
            end: their states after it.
            seen: the steps' `info["seen"]`, stacked as `[time, environments, …]`.
            targets: `[time, environments, …]`, from `memory.targets`. Each row belongs to the
                features on which that step's action was chosen.

        Returns:
            The params and the states to go on with, and `bool[num_features]`, which marks the
            replaced features for `jaxgt.reset_rows`.
        """
        (own,) = filter(_is_own, jax.tree.leaves(start, _is_own))
        bank, carries, replaced = self.memory.search(
            memory_params, _checked(params).bank, own.carry, *seen, targets
        )
        end = jax.tree.map(
            lambda s: s._replace(carry=carries) if _is_own(s) else s, end, is_leaf=_is_own
        )
        return params._replace(bank=bank), end, replaced

    def _seen(self, observation: Any, action: Any, reset: Array | bool) -> Seen:
        action = jnp.asarray(action, jnp.int32) if self.memory.num_actions else None
        return Seen(_flat(self._space, observation), action, jnp.asarray(reset, bool))


def _is_own(state: Any) -> bool:
    return isinstance(state, WithCarry)


def _checked(params: Any) -> WithBank:
    if not isinstance(params, WithBank):
        raise JaxgtError("these params have no bank; pass what the wrapper's params(bank) returns")
    return params


@dataclasses.dataclass(frozen=True, eq=False)  # params may hold arrays, which have no hash
class World:
    """Adapts a gymnax environment with Discrete actions, to be the `world` of a `Ppo`.

    Args:
        env: the environment, as `gymnax.make` returns it. Its observations are flattened.
        params: its params, by default `env.default_params`.

    >>> import gymnax
    >>> world = World(*gymnax.make("MemoryChain-bsuite"))
    >>> world.num_inputs, world.num_actions
    (3, 2)
    """

    env: Any
    params: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "params", _params_of(self.env, self.params))

    @property
    def num_inputs(self) -> int:
        """The length of an observation, once it is flat."""
        return _sizes(self.env, self.params)[0]

    @property
    def num_actions(self) -> int:
        """How many actions there are."""
        return _sizes(self.env, self.params)[1]

    def reset(self, key: Array) -> tuple[Any, Array]:
        """Starts an episode from a random key, and returns its state and first observation."""
        key, own = jax.random.split(key)
        observation, state = self.env.reset(own, self.params)
        return (state, key), _flat(self.env.observation_space(self.params), observation)

    def step(self, state: Any, action: Array) -> tuple[Any, Outcome]:
        """Takes one step. Once an episode has ended, call `reset` to start the next.

        Args:
            state: from `reset`, or from the last step.
            action: an integer, from 0 to `num_actions` − 1.

        Returns:
            The next state, and the named tuple `(observation, reward, terminated, truncated)`.
        """
        key, own = jax.random.split(state[1])
        observation, after, reward, *flags, info = self.env.step(own, state[0], action, self.params)
        space, last = self.env.observation_space(self.params), info.get("final_observation")
        observation = _flat(space, observation if last is None else last)
        cut = jnp.logical_and(len(flags) > 1, flags[-1])
        return (after, key), Outcome(observation, jnp.asarray(reward, jnp.float32), flags[0], cut)

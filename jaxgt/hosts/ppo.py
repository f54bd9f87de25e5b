"""Proximal policy optimisation (Schulman et al. 2017), with its memory as an argument."""

import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import select
from jaxgt.agents.memory.memory import Memory
from jaxgt.checks import UNIT, JaxgtError, Range, check_count, check_switch
from jaxgt.hosts.frames import FrameStack
from jaxgt.hosts.network import Gru, Network
from jaxgt.hosts.seen import Seen, check_fit
from jaxgt.io.names import stored
from jaxgt.params import checked_params, make_params
from jaxgt.search.utility import reset_rows
from jaxgt.study.episodes import FinishedEpisodes
from jaxgt.study.job import Job, Outputs

_OPTIMISER = optax.chain(optax.clip_by_global_norm(0.5), optax.scale_by_adam(eps=1e-5))
_DEFAULTS = {
    "step_size": 1e-3,
    "anneal": 1e30,
    "discount": 0.99,
    "lambda_": 0.95,
    "clip": 0.2,
    "entropy": 0.01,
    "value_weight": 0.5,
}
_RANGES = dict.fromkeys(_DEFAULTS, Range(0)) | {"discount": UNIT, "lambda_": UNIT}


@stored("PpoNumbers")
class HostParams(NamedTuple):
    """PPO's own params, which `Ppo.params` describes."""

    step_size: Array
    anneal: Array
    discount: Array
    lambda_: Array
    clip: Array
    entropy: Array
    value_weight: Array

    def checked(self) -> "HostParams":
        return HostParams(*checked_params(self, _RANGES | {"anneal": Range(1)}))


@stored("PpoParams")
class PpoParams(NamedTuple):
    host: HostParams
    memory: Any  # for a `Memory`, its params, and the bank to start from or None


@stored("PpoActors")
class Actors(NamedTuple):
    """The state of the environments and of their memories, with a leading axis over them."""

    world: Any
    seen: Seen  # the latest input, on which the memory has not been stepped yet
    carry: Any
    hidden: Array  # of the GRU
    earned: Array  # the episode's return so far


class Step(NamedTuple):
    """What a rollout records of one step."""

    seen: Seen
    features: Array
    action: Array
    log_policy: Array
    value: Array
    reward: Array
    ended: Array
    earned: Array


@stored("PpoState")
class PpoState(NamedTuple):
    network: Network
    moments: optax.OptState
    bank: Any
    actors: Actors
    updates: Array
    key: Array


@stored("Ppo")
@dataclasses.dataclass(frozen=True)
class Ppo(Job):
    """Proximal policy optimisation for discrete actions, with its memory as an argument.

    One `step` collects a rollout and learns from it. It is a `jaxgt.Job`, so a `jaxgt.Study` can
    run it, and then reports `mean_return`, `final_return` and `binned_return`.

    Args:
        world: the environment. It has `reset(key)`, `step(state, action)`, `num_inputs` and
            `num_actions`, as `jaxgt.TMaze` does. An episode that is cut off counts as ended.
        memory: a `jaxgt.Memory`, a `Gru`, a `FrameStack`, or None for no memory. In every case the
            network also sees the last action.
        search: if false, a `Memory` keeps the random features that it starts with.
        num_envs: the number of environments, which is a multiple of `minibatches`.
        rollout: the steps that each environment takes between updates.
        epochs: the passes over each rollout.
        minibatches: the number of minibatches in a pass.
        width: the number of units in each hidden layer.

    >>> import jax, jaxgt
    >>> from jaxgt import hosts
    >>> ppo = hosts.Ppo(jaxgt.MemoryChain(length=3), num_envs=4, rollout=8, width=4)
    >>> params = ppo.params(step_size=3e-4)
    >>> state, outputs = ppo.step(params, ppo.init(params, jax.random.key(0)))
    >>> print(outputs["episodes"])
    8.0
    """

    world: Any
    memory: FrameStack | Gru | Memory | None = None
    _: dataclasses.KW_ONLY
    search: bool = True
    num_envs: int = 32
    rollout: int = 128
    epochs: int = 4
    minibatches: int = 4
    width: int = 64
    reducer = FinishedEpisodes()
    chunk_steps: ClassVar[int] = 32

    def __post_init__(self) -> None:
        check_switch("search", self.search)
        for name in ("num_envs", "rollout", "epochs", "minibatches", "width"):
            check_count(name, getattr(self, name), 1)
        if self.num_envs % self.minibatches:
            raise JaxgtError(f"num_envs is {self.num_envs}; pass a multiple of minibatches")
        if not isinstance(self.memory, FrameStack | Gru | Memory | None):
            raise JaxgtError(f"memory is {self.memory!r}; pass None, FrameStack, Gru or Memory")
        if not hasattr(self.world, "num_inputs"):
            raise JaxgtError(
                "the world has no num_inputs; for gymnax, pass jaxgt.hosts.gymnax.World(env)"
            )
        if not self.world.num_actions:
            raise JaxgtError("the world's actions are continuous; pass one with Discrete actions")
        check_fit(self._features, self.world.num_inputs, self.world.num_actions)

    @property
    def _features(self) -> Any:
        """The memory outside the network. Without one, a single frame adds the last action."""
        if isinstance(self.memory, FrameStack | Memory):
            return self.memory
        return FrameStack(self.world.num_inputs, self.world.num_actions, frames=1)

    def params(self, bank: Any = None, **values: ArrayLike) -> PpoParams:
        """Returns PPO's params, checked. Those of `Memory.params` may be given here too.

        Args:
            bank: for a `Memory`, a bank to start from in place of random features.
            step_size: Adam's (0.001).
            anneal: the updates over which the step-size falls linearly to 0. By default it stays.
            discount: γ (0.99).
            lambda_: λ of the generalised advantage estimates (0.95).
            clip: how far from 1 the ratio of the new policy to the old may go (0.2).
            entropy: the weight of the entropy bonus (0.01).
            value_weight: the weight of the critic's squared error, which is divided by the mean
                squared return (0.5).
        """
        memory = None
        if isinstance(self.memory, Memory):
            names = self.memory.params()._fields
            own = {name: values.pop(name) for name in names if name in values}
            memory = self.memory.params(**own), bank
        elif bank is not None:
            raise JaxgtError(f"the memory is {self.memory}, which has no bank; pass none")
        return PpoParams(make_params(HostParams, _DEFAULTS, values), memory)

    @compiled
    def init(self, params: PpoParams, key: Array) -> PpoState:
        """Returns the state before the first update. With a `Memory`, `state.bank` is its bank."""
        key, network_key, world_key, bank_key = jax.random.split(key, 4)
        world, observation = jax.vmap(self.world.reset)(jax.random.split(world_key, self.num_envs))
        zeros, bank = jnp.zeros(self.num_envs, jnp.float32), None
        seen = Seen(observation, zeros.astype(jnp.int32), zeros == 0)
        if isinstance(self.memory, Memory):
            own, bank = params.memory
            bank = bank or self.memory.init(own, bank_key, self._sample(world, seen, bank_key))
        units = self.memory.units if isinstance(self.memory, Gru) else 0
        sizes = self._features.num_features, self.width, units, self.world.num_actions
        network = Network(*sizes, network_key)
        carry = jax.vmap(lambda _: self._features.initial_carry(bank))(zeros)
        actors = Actors(world, seen, carry, jnp.zeros((self.num_envs, units), jnp.float32), zeros)
        return PpoState(network, _OPTIMISER.init(network), bank, actors, jnp.float32(0), key)

    @compiled
    def step(self, params: PpoParams, state: PpoState) -> tuple[PpoState, Outputs]:
        """Collects one rollout, updates the network, and lets a `Memory` search.

        Args:
            params: from `params`.
            state: from `init`, or from the last step.

        Returns:
            The next state, and a dict of two scalars. "episodes" is how many ended in the rollout,
            and "returns" is the sum of their undiscounted returns.
        """
        network, moments, bank, start, updates, key = state
        host, (key, acting, shuffling) = params.host, jax.random.split(key, 3)
        act = functools.partial(self._act, network, bank)
        actors, steps = lax.scan(act, start, jax.random.split(acting, self.rollout))
        advantages = _advantages(host, steps, last_value=act(actors, key)[1].value)
        returns = advantages + steps.value

        def learn(learned: Any, batch: Any) -> Any:
            network, moments = learned
            changes, moments = _OPTIMISER.update(jax.grad(_loss)(network, host, *batch), moments)
            size = host.step_size * jnp.maximum(1 - updates / host.anneal, 0)
            network = optax.apply_updates(network, optax.tree.scale(-size, changes))
            return (network, moments), None

        def epoch(learned: Any, key: Array) -> Any:
            taken = steps.features, steps.seen.reset, steps.action, steps.log_policy
            batches = self._minibatches(key, start.hidden, (*taken, advantages, returns))
            return lax.scan(learn, learned, batches)

        learned, _ = lax.scan(epoch, (network, moments), jax.random.split(shuffling, self.epochs))
        if isinstance(self.memory, Memory) and self.search:
            targets = Memory.targets(returns, advantages, steps.action, jnp.exp(steps.log_policy))
            bank, carry, replaced = self.memory.search(
                params.memory[0], bank, start.carry, *steps.seen, targets
            )
            learned = reset_rows(learned, replaced, where="first.weight")
            actors = actors._replace(carry=carry)
        outputs = {
            "returns": jnp.where(steps.ended, steps.earned, 0).sum(),
            "episodes": steps.ended.sum(dtype=jnp.float32),
        }
        return PpoState(learned[0], learned[1], bank, actors, updates + 1, key), outputs

    def has_diverged(self, state: PpoState) -> Array:
        """Returns whether a weight of the network's first layer is NaN or infinite."""
        return ~jnp.isfinite(state.network.first.weight).all()

    def final(self, params: PpoParams, state: PpoState) -> Any:
        """Returns `(network, bank)`, which a study keeps of a finished run for `Result.state`."""
        return state.network, state.bank

    def _act(self, network: Network, bank: Any, actors: Actors, key: Array) -> tuple[Actors, Step]:
        """Takes one step in every environment."""
        choosing, resetting = jax.random.split(key)
        remember = jax.vmap(Seen.step_memory, (0, None, None, 0))
        carry, features = remember(actors.seen, self._features, bank, actors.carry)
        hidden, log_policy, value = network(actors.hidden, features[None], actors.seen.reset[None])
        action = jax.random.categorical(choosing, log_policy[0]).astype(jnp.int32)
        world, seen, reward = self._move(actors.world, action, resetting)
        earned, ended = actors.earned + reward, seen.reset
        step = Step(actors.seen, features, action, log_policy[0], value[0], reward, ended, earned)
        return Actors(world, seen, carry, hidden, jnp.where(ended, 0, earned)), step

    def _move(self, worlds: Any, actions: Array, key: Array) -> tuple[Any, Seen, Array]:
        """Steps the environments, and resets those whose episode has ended."""

        def move(world: Any, action: Array, key: Array) -> tuple[Any, Seen, Array]:
            world, (observation, reward, terminated, truncated) = self.world.step(world, action)
            ended = terminated | truncated
            world, observation = select(ended, self.world.reset(key), (world, observation))
            return world, Seen(observation, action, ended), reward

        return jax.vmap(move)(worlds, actions, jax.random.split(key, self.num_envs))

    def _sample(self, worlds: Any, seen: Seen, key: Array) -> Seen:
        """Returns a rollout of random actions, by which a memory scales its first features."""

        def step(before: tuple[Any, Seen], key: Array) -> tuple[tuple[Any, Seen], Seen]:
            choosing, resetting = jax.random.split(key)
            shape, count = (self.num_envs,), self.world.num_actions
            actions = jax.random.randint(choosing, shape, 0, count, jnp.int32)
            return self._move(before[0], actions, resetting)[:2], before[1]

        return lax.scan(step, (worlds, seen), jax.random.split(key, self.rollout))[1]

    def _minibatches(self, key: Array, hidden: Array, steps: tuple[Array, ...]) -> Any:
        """Shuffles a rollout into minibatches: of whole sequences for a GRU, or else of steps."""
        if not isinstance(self.memory, Gru):
            steps = tuple(each.reshape(1, -1, *each.shape[2:]) for each in steps)
            hidden = jnp.zeros((self.rollout * self.num_envs, 0), jnp.float32)
        order = jax.random.permutation(key, len(hidden)).reshape(self.minibatches, -1)
        return hidden[order], *(jnp.swapaxes(each[:, order], 0, 1) for each in steps)


def _advantages(host: HostParams, steps: Step, last_value: Array) -> Array:
    """Returns the generalised advantage estimates (Schulman et al. 2016)."""
    discounts = jnp.where(steps.ended, 0, host.discount)
    errors = steps.reward + discounts * jnp.vstack([steps.value[1:], last_value]) - steps.value

    def back(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        error, discount = now
        advantage = error + discount * host.lambda_ * later
        return advantage, advantage

    return lax.scan(back, jnp.zeros_like(last_value), (errors, discounts), reverse=True)[1]


def _loss(network: Network, host: HostParams, hidden: Array, *steps: Array) -> Array:
    features, resets, actions, old_log_policy, advantages, returns = steps
    _, log_policy, values = network(hidden, features, resets)
    chosen = jax.nn.one_hot(actions, log_policy.shape[-1], dtype=jnp.float32)
    ratio = jnp.exp(jnp.sum(chosen * (log_policy - old_log_policy), axis=-1))
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    clipped = jnp.clip(ratio, 1 - host.clip, 1 + host.clip)
    gain = jnp.minimum(ratio * advantages, clipped * advantages).mean()
    entropy = -jnp.sum(jnp.exp(log_policy) * log_policy, axis=-1).mean()
    # In units of the returns, so that the critic has the same say in the shared layers on any task.
    value_error = jnp.mean((values - returns) ** 2) / (jnp.mean(returns**2) + 1e-8)
    return host.value_weight * value_error - gain - host.entropy * entropy

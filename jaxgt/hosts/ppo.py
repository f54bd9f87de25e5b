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
class Numbers(NamedTuple):
    step_size: Array
    anneal: Array
    discount: Array
    lambda_: Array
    clip: Array
    entropy: Array
    value_weight: Array

    def checked(self) -> "Numbers":
        return Numbers(*checked_params(self, _RANGES | {"anneal": Range(1)}))


@stored("PpoParams")
class PpoParams(NamedTuple):
    host: Numbers
    memory: Any  # for a `Memory`, its params, and the bank to start from or None


@stored("PpoActors")
class Actors(NamedTuple):
    """An entry for each environment."""

    world: Any
    seen: Seen  # the memory has not had it yet
    carry: Any
    hidden: Array  # of the GRU
    earned: Array  # in this episode


class Step(NamedTuple):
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
    """PPO for discrete actions. A step is one rollout and its update, and a `Study` can run it.

    Args:
        world: has `reset(key)`, `step(state, action)`, `num_inputs` and `num_actions`, as `TMaze`
            does. An episode that is cut off counts as ended.
        memory: None, a `FrameStack`, a `Gru` or a `jaxgt.Memory`. All have the last action too.
        search: if false, a `Memory` keeps the random features that it starts with.
        num_envs, rollout: the environments, and the steps that each takes between updates.
        epochs, minibatches: passes over a rollout, and the parts of each.
        width: of each hidden layer.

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
        if isinstance(self.memory, FrameStack | Memory):
            return self.memory
        return FrameStack(self.world.num_inputs, self.world.num_actions, frames=1)

    def params(self, bank: Any = None, **values: ArrayLike) -> PpoParams:
        """Returns its numbers. Those of a `Memory` may be among them.

        Args:
            bank: for a `Memory`, one to start from, in place of random features.
            step_size: Adam's (0.001). It falls to 0 over `anneal` updates (never).
            discount, lambda_: of the advantages (0.99 and 0.95).
            clip: of the ratio of policies (0.2).
            entropy, value_weight: their weights in the loss (0.01 and 0.5).
        """
        memory: Any = self.memory.params() if isinstance(self.memory, Memory) else None
        own = {name: values.pop(name) for name in getattr(memory, "_fields", ()) if name in values}
        memory = None if memory is None else (memory._replace(**own).checked(), bank)
        if memory is None and bank is not None:
            raise JaxgtError(f"the memory is {self.memory}, which has no bank; pass none")
        return PpoParams(make_params(Numbers, _DEFAULTS, values), memory)

    @compiled
    def init(self, params: PpoParams, key: Array) -> PpoState:
        """Returns the state before the first update. Its `bank` is the memory's."""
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
        """Returns the next state, how many "episodes" ended, and their summed "returns"."""
        network, moments, bank, start, updates, key = state
        host, (key, acting, shuffling) = params.host, jax.random.split(key, 3)
        act = functools.partial(self._act, network, bank)
        actors, steps = lax.scan(act, start, jax.random.split(acting, self.rollout))
        advantages = _advantages(host, steps, last_value=act(actors, key)[1].value)
        returns = advantages + steps.value

        def learn(learned: Any, batch: Any) -> Any:
            gradients = jax.grad(_loss)(learned[0], host, *batch)
            changes, moments = _OPTIMISER.update(gradients, learned[1])
            size = host.step_size * jnp.maximum(1 - updates / host.anneal, 0)
            return (
                optax.apply_updates(learned[0], optax.tree.scale(-size, changes)),
                moments,
            ), None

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
        return ~jnp.isfinite(state.network.first.weight).all()

    def final(self, params: PpoParams, state: PpoState) -> Any:
        """Keeps the network and the bank, for `Result.state`."""
        return state.network, state.bank

    def _act(self, network: Network, bank: Any, actors: Actors, key: Array) -> tuple[Actors, Step]:
        choosing, resetting = jax.random.split(key)
        remember = jax.vmap(Seen.given_to, (0, None, None, 0))
        carry, features = remember(actors.seen, self._features, bank, actors.carry)
        hidden, log_policy, value = network(actors.hidden, features[None], actors.seen.reset[None])
        action = jax.random.categorical(choosing, log_policy[0]).astype(jnp.int32)
        world, seen, reward = self._move(actors.world, action, resetting)
        earned, ended = actors.earned + reward, seen.reset
        step = Step(actors.seen, features, action, log_policy[0], value[0], reward, ended, earned)
        return Actors(world, seen, carry, hidden, jnp.where(ended, 0, earned)), step

    def _move(self, worlds: Any, actions: Array, key: Array) -> tuple[Any, Seen, Array]:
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
        """Deals out the steps. A GRU needs each environment's together, and the others do not."""
        if not isinstance(self.memory, Gru):
            steps = tuple(each.reshape(1, -1, *each.shape[2:]) for each in steps)
            hidden = jnp.zeros((self.rollout * self.num_envs, 0), jnp.float32)
        order = jax.random.permutation(key, len(hidden)).reshape(self.minibatches, -1)
        return hidden[order], *(jnp.swapaxes(each[:, order], 0, 1) for each in steps)


def _advantages(host: Numbers, steps: Step, last_value: Array) -> Array:
    """Returns the generalised advantage estimates (Schulman et al. 2016)."""
    discounts = jnp.where(steps.ended, 0, host.discount)
    errors = steps.reward + discounts * jnp.vstack([steps.value[1:], last_value]) - steps.value

    def back(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = now[0] + now[1] * host.lambda_ * later
        return advantage, advantage

    return lax.scan(back, jnp.zeros_like(last_value), (errors, discounts), reverse=True)[1]


def _loss(network: Network, host: Numbers, hidden: Array, *steps: Array) -> Array:
    features, resets, actions, old_log_policy, advantages, returns = steps
    _, log_policy, values = network(hidden, features, resets)
    chosen = jax.nn.one_hot(actions, log_policy.shape[-1], dtype=jnp.float32)
    ratio = jnp.exp(jnp.sum(chosen * (log_policy - old_log_policy), axis=-1))
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    clipped = jnp.clip(ratio, 1 - host.clip, 1 + host.clip)
    gain = jnp.minimum(ratio * advantages, clipped * advantages).mean()
    entropy = -jnp.sum(jnp.exp(log_policy) * log_policy, axis=-1).mean()
    # In units of the returns, so that the critic has the same say in the shared layers on any task.
    miss = jnp.mean((values - returns) ** 2) / (jnp.mean(returns**2) + 1e-8)
    return host.value_weight * miss - gain - host.entropy * entropy

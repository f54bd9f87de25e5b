"""The memory that a host calls: its step, its search, and what they refuse."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgt._xla.compiled import broadcasting, compiled
from jaxgt._xla.control import run_heavy
from jaxgt._xla.random import Stream
from jaxgt._xla.varying import varying_as
from jaxgt.agents.memory import bank as banks
from jaxgt.agents.memory import inherited, validation
from jaxgt.agents.memory.bank import DEFAULTS, Bank, MemoryParams
from jaxgt.agents.memory.inspection import tabulate
from jaxgt.base import Params, State
from jaxgt.checks import JaxgtError, as_float32, check_count, check_one_stream, check_shape
from jaxgt.features.inputs import as_numbers, last_action
from jaxgt.features.recent import Recent
from jaxgt.features.table import Features
from jaxgt.io.names import stored
from jaxgt.params import check_params, make_params
from jaxgt.search.rollouts.evidence import Rollout, TargetVariance
from jaxgt.search.rollouts.gates import Scales
from jaxgt.search.rollouts.proposals import starters

_MOST = 1024  # of each size; the search is cubic in their sum


@stored("MemoryCarry", "recent inherited")
class Carry(NamedTuple):
    """The values of a memory's features in one environment. Its fields are private."""

    recent: Recent
    inherited: Any


@stored("Memory")
@dataclasses.dataclass(frozen=True)
class Memory:
    """A memory for a feed-forward host, such as PPO, with many environments and one set of weights.

    One *bank* says what the features are, and each environment has a *carry* of their values. The
    features are [slots, observation, last action, an agent's features, 1]. docs/memory.md has a
    whole script, and how the search works.

    Args:
        num_inputs: the length of an observation.
        num_actions: if not 0, `step` takes the last action, an integer. Put a continuous one in
            the observation instead.
        slots: how many remembered features the host gets.
        candidates: how many more are on trial, unseen by the host.
        reach: the longest delay, in steps. Snapshots, latches and tallies hold for any time.
        agent: set by `from_agent`.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> memory = jaxgt.Memory(num_inputs=2, num_actions=3, slots=4)
    >>> bank = memory.init(memory.params(), jax.random.key(0))
    >>> carry = memory.initial_carry(bank)
    >>> carry, features = memory.step(bank, carry, jnp.array([0.5, 7.0]), 2, reset=False)
    >>> print(memory.num_features, features[4:])
    10 [0.5 7.  0.  0.  1.  1. ]
    """

    num_inputs: int
    num_actions: int = 0
    _: dataclasses.KW_ONLY
    slots: int = 32
    candidates: int = 64
    reach: int = 64
    agent: inherited.SourceAgent | None = None

    def __post_init__(self) -> None:
        for name in ("num_inputs", "num_actions", "slots", "candidates", "reach"):
            check_count(name, getattr(self, name), int(name != "num_actions"), _MOST)
        if self.agent is not None:
            validation.check_source_agent(self.agent)
            check_count("num_inputs", self.num_inputs, *[self.agent.num_inputs] * 2)

    @classmethod
    def from_agent(
        cls,
        agent: inherited.SourceAgent,
        state: State,
        key: Array,
        sample: Any = None,
        **sizes: int,
    ) -> tuple["Memory", Bank]:
        """Returns a memory and a bank that also have a trained agent's features, frozen.

        They are those of the agent's `info.features`. `sample` is as for `init`, and `sizes` are
        the other arguments of `Memory`.
        """
        validation.check_source_agent(agent)
        memory = cls(agent.num_inputs, **sizes, agent=agent)
        return memory, memory._first_bank(key, sample, inherited.taken_from(agent, state))

    @property
    def num_features(self) -> int:
        """The length of the feature vector."""
        return self.slots + self._signals + 1

    @property
    def _signals(self) -> int:
        return self.num_inputs + self.num_actions + inherited.count(self.agent)

    @property
    def _size(self) -> int:
        return self.slots + self.candidates

    def params(self, **values: ArrayLike) -> MemoryParams:
        """Returns the numbers of the search. Concrete ones are checked.

        Args:
            significance: the t² at which a candidate may displace a feature (16).
            period: the fewest steps in a round, over all environments (4,096).
            fade: the fewest searches over which a feature fades out, and its heir in (3).
        """
        return make_params(MemoryParams, DEFAULTS, values)

    def init(self, params: MemoryParams, key: Array, sample: Any = None) -> Bank:
        """Returns a bank of random features, made for inputs that reach about 1.

        Args:
            sample: `(observations, actions, resets)` of a rollout, as for `search`, by which they
                are made for inputs of any size. Those that the search brings in always are.
        """
        check_params(params, MemoryParams)
        if self.agent is not None:
            raise JaxgtError(
                "init would lose the trained agent's features; use the bank from from_agent, which "
                "Ppo.params and the wrappers take as bank"
            )
        return self._first_bank(key, sample, None)

    def _like(self, params: MemoryParams, key: Array) -> Bank:
        """Returns a bank of the right shapes, for `load_state`."""
        frozen = self.agent and inherited.taken_from(self.agent, inherited.untrained(self.agent))
        return self._first_bank(key, None, frozen)

    @compiled
    @broadcasting
    def _first_bank(self, key: Array, sample: Any, frozen: Any) -> Bank:
        stream, scales = Stream.from_key(key), Scales.assumed(self._signals)
        shown, zeros = jnp.arange(self.slots, dtype=jnp.int32), jnp.zeros(self._size, jnp.float32)
        if sample is not None:
            sample = validation.checked_sample(self.num_inputs, sample)
            inputs = jnp.dstack([sample[0], self._codes(*sample[1:])])
            scales = Scales.of(jnp.pad(inputs, ((0, 0), (0, 0), (0, inherited.count(self.agent)))))
        bank = Bank(
            starters(stream, self._size, scales, self.reach),
            banks.Rows(shown, shown, jnp.ones(self.slots, jnp.float32)),
            zeros,
            zeros,
            banks.new_round(stream, zeros, scales, self.reach, TargetVariance.none()),
            frozen,
        )
        mean, deviation = zeros, zeros + 1
        if sample is not None:
            carries = jax.vmap(lambda _: self.initial_carry(bank))(sample[2][0])
            values = self._replay(bank, carries, *sample)[1][..., : self._size]
            mean, deviation = values.mean(axis=(0, 1)), values.std(axis=(0, 1))
        recipes = banks.standardised(bank._recipes, banks.marks(shown, self._size), mean, deviation)
        return dataclasses.replace(bank, _recipes=recipes)

    @compiled
    def initial_carry(self, bank: Bank) -> Carry:
        """Returns one environment's carry before its first observation."""
        validation.check_bank(self, bank)
        recent = Recent.blank(self._signals, self.reach, self._size)
        return Carry(recent, None if self.agent is None else bank._inherited.blank(self.agent))

    @compiled
    def step(
        self,
        bank: Bank,
        carry: Carry,
        observation: ArrayLike,
        action: ArrayLike | None = None,
        *,
        reset: Array | bool = False,
    ) -> tuple[Carry, Array]:
        """Returns the next carry, and float32[num_features]. Batch all but the bank with `vmap`.

        Args:
            observation: of shape `(num_inputs,)`. A NaN holds the episode's last good value, or 0.
            action: the integer that led to this observation. One that is out of range, such as
                −1, stands for none, as any does at a reset.
            reset: true for an episode's first observation. Nothing from before it is kept.
        """
        validation.check_bank(self, bank)
        validation.check_carry(self, carry, ())
        observation = as_numbers("observation", observation)
        check_one_stream("observation", observation, (self.num_inputs,))
        check_one_stream("reset", reset, ())
        carry, values = self._advance(bank, carry, observation, action, jnp.asarray(reset, bool))
        shown = bank._rows.gain * values[bank._rows.shown]
        return carry, jnp.concatenate([shown, values[self._size :], jnp.ones(1, jnp.float32)])

    @compiled
    @broadcasting
    def search(
        self,
        params: MemoryParams,
        bank: Bank,
        carries: Carry,
        observations: ArrayLike,
        actions: ArrayLike | None,
        resets: ArrayLike,
        targets: ArrayLike,
    ) -> tuple[Bank, Carry, Array]:
        """Learns from a rollout, between the host's updates. Arrays are [time, environments, …].

        Args:
            carries: as the rollout began, before `observations[0]`.
            observations, actions, resets: what `step` was given; `actions` is None if it had none.
                At a reset, pass the action that ended the last episode.
            targets: at each step, a vector that the features should help to predict, such as
                `memory.targets(…)` makes. A NaN is an unknown.

        Returns:
            The next bank; the carries after `observations[-1]`; and bool[num_features], the rows
            that have a new feature, for `reset_rows`. Those were 0 throughout this rollout.
        """
        check_params(params, MemoryParams)
        observations, actions, resets = validation.checked_rollout(
            self.num_inputs, observations, actions, resets
        )
        validation.check_bank(self, bank)
        validation.check_carry(self, carries, resets.shape[1:])
        targets = validation.checked_targets(targets, resets.shape)
        params, bank, carries, observations, targets = lax.stop_gradient(
            (as_float32(params), bank, carries, observations, targets)
        )

        start = carries
        carries, values = self._replay(bank, start, observations, actions, resets)
        bank = banks.absorbed(bank, self._rollout(start, values, actions, resets, targets))
        old = banks.timed(bank, params, resets.size)
        idle = old, jnp.zeros(self._size, bool)
        bank, filled = run_heavy(old._round.left <= 0, banks.end_round, idle, params)
        held, other = (jnp.where(filled, 0, each) for each in carries.recent.memory)
        carries = carries._replace(recent=carries.recent._replace(memory=(held, other)))
        replaced = bank._rows.shown != old._rows.shown
        bank = banks.faded(bank, params, replaced)
        return bank, carries, jnp.pad(replaced, (0, self._signals + 1))

    @staticmethod
    def targets(
        returns: ArrayLike, advantages: ArrayLike, actions: ArrayLike, policy: ArrayLike
    ) -> Array:
        """Returns targets for `search`: the return, and advantage × (action − policy).

        The second kind shows what changes the best action, though it may not change the value.

        Args:
            returns, advantages: [time, environments], as PPO has them.
            actions: those chosen *at* these steps: integers, or vectors if they are continuous.
            policy: each action's probability at these steps, or a continuous policy's mean.
        """
        returns, advantages = as_numbers("returns", returns), as_numbers("advantages", advantages)
        policy, actions, shape = as_numbers("policy", policy), jnp.asarray(actions), returns.shape
        like = f"has shape {{}}, but returns has {shape}; pass"
        check_shape(advantages, shape, f"advantages {like} the same")
        check_shape(policy, (*shape, None), f"policy {like} that, and an axis of actions")  # type: ignore[arg-type]
        if jnp.issubdtype(actions.dtype, jnp.integer):
            check_shape(actions, shape, f"actions {like} the same")
            validation.check_policy(actions, policy)
            actions = jax.nn.one_hot(actions, policy.shape[-1], dtype=jnp.float32)
        check_shape(actions, policy.shape, f"actions {like} integers, or vectors like the policy")
        gradient = advantages[..., None] * (actions.astype(jnp.float32) - policy)
        return jnp.concatenate([returns[..., None], gradient], axis=-1)

    def inspect(self, params: Params, bank: Bank) -> Features:
        """Returns a table with a row for each feature, for `describe`. It can be jitted."""
        check_params(params, MemoryParams)
        validation.check_bank(self, bank)
        return tabulate(bank, params.significance, self.num_inputs, self.num_actions)

    def _advance(
        self, bank: Bank, carry: Carry, observation: Array, action: Any, reset: Array
    ) -> tuple[Carry, Array]:
        """Returns the next carry, and the values of all the slots and then of the inputs."""
        starts, frozen = reset | ~carry.recent.started, None
        last = jnp.where(starts, 0, carry.recent.inputs[0, : self.num_inputs])
        inputs = [jnp.where(jnp.isfinite(observation), observation, last)]
        inputs.append((last_action(action, self.num_actions) & ~reset).astype(jnp.float32))
        if self.agent is not None:
            given = self.agent, bank._inherited, carry.inherited, inputs[0], starts
            frozen, features = inherited.advance(*given)
            inputs.append(features)
        now = jnp.concatenate(inputs)
        recent, values = carry.recent.advance(bank._recipes, now, starts)
        return Carry(recent, frozen), jnp.append(values, now)

    def _replay(self, bank: Bank, carries: Carry, *rollout: Any) -> tuple[Carry, Array]:
        advance = jax.vmap(self._advance, (None, 0, 0, 0, 0))
        carries = varying_as(carries, bank, rollout)
        return lax.scan(lambda carries, step: advance(bank, carries, *step), carries, rollout)

    def _rollout(
        self, start: Carry, values: Array, actions: Array | None, resets: Array, targets: Array
    ) -> Rollout:
        inputs = values[..., self._size :]
        earlier = jnp.swapaxes(start.recent.inputs[:, : self.reach], 0, 1)[::-1]
        earlier = jnp.where(start.recent.started[:, None], earlier, inputs[0])
        # An episode's last action, which may be the one that matters, comes with the next reset.
        chosen = self._codes(actions, resets)[1:]
        seen = jnp.where(resets[1:, :, None], jnp.nan, inputs[1:, :, : self.num_inputs])
        last = ((0, 1), (0, 0), (0, 0))
        seen, chosen = (jnp.pad(each, last, constant_values=jnp.nan) for each in (seen, chosen))
        return Rollout(values, jnp.vstack([earlier, inputs]), resets, (targets, seen, chosen))

    def _codes(self, actions: Array | None, resets: Array) -> Array:
        def code(_: Array, action: Array | None) -> Array:
            return last_action(action, self.num_actions).astype(jnp.float32)

        return jax.vmap(jax.vmap(code))(resets, actions)

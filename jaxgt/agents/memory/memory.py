"""`Memory`: the step and the search that a host calls."""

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
    """Gives a feed-forward agent, such as PPO's, features that remember the past of an episode.

    It takes the place of a recurrent layer. Your agent, the *host*, runs many environments with one
    set of weights. They share one *bank*, which says what the features are, and each has a *carry*,
    which holds the features' current values. Between the host's updates, `search` replaces features
    that do not help. docs/memory.md has the method.

    The feature vector holds, in order, the slots, the observation, the last action's one-hot code,
    any features from `from_agent`, and a constant 1.

    Args:
        num_inputs: the length of an observation. This and each other size is at most 1,024.
        num_actions: the number of discrete actions. If it is not 0, `step` takes the last action.
            Put a continuous action in the observation.
        slots: the number of remembering features that the host gets.
        candidates: the number of further features that are being tested, unseen by the host.
        reach: the longest exact delay, in steps. Snapshots, latches and tallies hold a value for
            any length of time.
        agent: set by `from_agent`. Leave it out.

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
        """Makes a memory that also has the features of a trained agent, frozen.

        Args:
            agent: an `Agent.v1`, or a `LeastSquaresAgent`, that reads the same observations.
            state: its trained state. The memory gets the slots of its `info.features`.
            key: one JAX random key, as for `init`.
            sample: an optional rollout, as for `init`.
            **sizes: `num_actions`, `slots`, `candidates` or `reach`, as for `Memory`.

        Returns:
            The memory and its first bank. Use that bank in place of calling `init`.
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
        """Returns the search's hyper-parameters, with defaults for those not given.

        Args:
            **values: any of three. `significance` (16) is the squared t-statistic at which a
                candidate may displace a feature. `period` (4,096) is the fewest steps in a round of
                the search, summed over environments. `fade` (3) is the fewest calls of `search`
                over which an old feature fades out, and over which its successor then fades in.
        """
        return make_params(MemoryParams, DEFAULTS, values)

    def init(self, params: MemoryParams, key: Array, sample: Any = None) -> Bank:
        """Returns a bank of random features, which all the environments share.

        Args:
            params: from this memory's `params`.
            key: one JAX random key, which decides these features and the search's later choices.
            sample: `(observations, actions, resets)` of a rollout, shaped as for `search`. The
                first features are scaled to it. Without it, they assume inputs that reach about 1.
                Features that the search adds are always scaled to the data.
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
        """Returns one environment's carry before its first observation.

        Args:
            bank: from `init` or `from_agent`.
        """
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
        """Takes in one environment's observation, and returns its next carry and its features.

        For many environments, `vmap` over every argument except the bank.

        Args:
            bank: from `init`, or from the latest `search`.
            carry: from `initial_carry`, `step` or `search`.
            observation: oₜ, of shape `(num_inputs,)`. A NaN is replaced by that input's last good
                value in the episode, or by 0.
            action: aₜ₋₁, the integer action that led to oₜ, or None if `num_actions` is 0. One that
                is out of range, such as −1, means no action. It is ignored at a reset.
            reset: true for an episode's first observation. Nothing from before it is kept.

        Returns:
            The next carry, and fₜ as float32[num_features].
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
        """Tests the features on a rollout, and replaces some when a round of the search ends.

        Call it once for each rollout, between the host's updates. Below, T is the rollout's length
        and N is the number of environments.

        Args:
            params: from this memory's `params`.
            bank: the bank that the rollout was made with.
            carries: the N carries as the rollout began, before `observations[0]`.
            observations: float[T, N, num_inputs], the oₜ that `step` was given.
            actions: int[T, N], the aₜ₋₁ that `step` was given, or None if `num_actions` is 0. At a
                reset, pass the action that ended the last episode.
            resets: bool[T, N], the flags that `step` was given.
            targets: float[T, N] or float[T, N, K], what the features at t should help to predict,
                such as `Memory.targets` makes. A NaN marks an unknown value.

        Returns:
            The next bank, the carries after `observations[-1]`, and bool[num_features], which is
            true for the rows that now have a new feature. Go on from those carries, and pass the
            mask to `reset_rows`. The marked rows were 0 throughout this rollout.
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
        """Returns the targets for `search` that suit an actor-critic.

        They are the return, and advantage × (action − policy), which is the direction of the policy
        gradient. The second shows the search what changes the best action, even if it does not
        change the value. Below, T is the rollout's length and N the number of environments.

        Args:
            returns: float[T, N], the critic's targets.
            advantages: float[T, N], the advantage of each aₜ.
            actions: aₜ, chosen *at* each step, as int[T, N], or float[T, N, A] if continuous.
            policy: float[T, N, A], each action's probability at t, or a continuous policy's mean.

        Returns:
            An array float32[T, N, 1 + A].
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
        """Returns a `Features` table, with a row for each feature. Pass it to `describe`.

        It works under `jit`. Its weights are 0, since the real ones are the host's.

        Args:
            params: from this memory's `params`.
            bank: the bank to read.
        """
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

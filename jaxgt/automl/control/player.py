"""What both agents share: playing episodes, optimisers, budgets, and the two rules of "solved"."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxgt._xla.control import run_if
from jaxgt._xla.random import Stream
from jaxgt.automl.control.experience import Record, Sight
from jaxgt.automl.control.network import Network, Weights
from jaxgt.io.names import stored
from jaxgt.study.job import Job, Outputs

T = TypeVar("T")
OPTIMISERS = {
    "adam": optax.scale_by_adam(),
    "radam": optax.scale_by_radam(),
    "rmsprop": optax.scale_by_rms(decay=0.99, eps_in_sqrt=False),  # PyTorch's defaults
}
_STREAK = 10


@stored("Params", "step_size optimiser episodes steps")
class Params(NamedTuple):
    """A run rests once it is solved by both rules, or has had its episodes or its steps."""

    step_size: float
    optimiser: int  # a position in OPTIMISERS
    episodes: int
    steps: int = 2**31 - 1


@stored("Rules", "good threshold start")
class Rules(NamedTuple):
    """By default, CartPole's."""

    good: float = 200  # the paper's: ten returns in a row of at least this
    threshold: float = 195  # its code's: a running mean above this
    start: float = 10  # of that mean


@stored(
    "Standing",
    "episodes world_steps streak solved_by_streak solved_by_mean running_mean last_return",
)
class Standing(NamedTuple):
    episodes: Array
    world_steps: Array
    streak: Array
    solved_by_streak: Array  # at which episode; 0 if not yet
    solved_by_mean: Array
    running_mean: Array
    last_return: Array

    @classmethod
    def start(cls, rules: Rules) -> "Standing":
        zero = jnp.int32(0)
        return cls(zero, zero, zero, zero, zero, jnp.float32(rules.start), jnp.float32(0))

    def after(self, rules: Rules, earned: Array, length: Array) -> "Standing":
        episodes, mean = self.episodes + 1, 0.95 * self.running_mean + 0.05 * earned
        streak = jnp.where(earned >= rules.good, self.streak + 1, 0)
        tests = {"solved_by_streak": streak >= _STREAK, "solved_by_mean": mean > rules.threshold}
        firsts = [
            jnp.where(met & (getattr(self, rule) == 0), episodes, getattr(self, rule))
            for rule, met in tests.items()
        ]
        return Standing(
            episodes, self.world_steps + length, streak, firsts[0], firsts[1], mean, earned
        )


@stored("Learned", "weights moments")
class Learned(NamedTuple):
    weights: Weights
    moments: tuple[Any, ...]  # of every optimiser, so that the choice can be traced

    @classmethod
    def start(cls, weights: Weights) -> "Learned":
        return cls(weights, tuple(optimiser.init(weights) for optimiser in OPTIMISERS.values()))

    def descend(self, params: Params, gradients: Weights) -> "Learned":
        def by(index: int, optimiser: Any) -> Callable[[], Learned]:
            def update() -> Learned:
                direction, own = optimiser.update(gradients, self.moments[index])
                weights = optax.tree.add_scale(self.weights, -params.step_size, direction)
                return Learned(weights, (*self.moments[:index], own, *self.moments[index + 1 :]))

            return update

        ways = [by(*each) for each in enumerate(OPTIMISERS.values())]
        learned: Learned = lax.switch(params.optimiser, ways)
        return learned


@stored("State", "standing learned kept stream")
class State(NamedTuple):
    standing: Standing
    learned: Learned
    kept: Any  # whatever else the agent carries from one episode to the next
    stream: Stream


class Episode(NamedTuple):
    record: Record
    stream: Stream
    earned: Array
    length: Array


@dataclasses.dataclass(frozen=True)
class Player(Job):
    """A step is an episode. Results have `binned_return`, and the fields of `Standing`."""

    world: Any
    sight: Sight = dataclasses.field(default_factory=Sight)
    network: Network = dataclasses.field(default_factory=Network)
    rules: Rules = Rules()  # noqa: RUF009

    @property
    def chunk_steps(self) -> int:  # type: ignore[override]
        return 1 if self.sight.has_pixels else 200

    @abc.abstractmethod
    def episode(self, params: Params, state: State) -> tuple[Learned, Any, Episode]:
        """Plays one and learns from it. It also returns what is kept."""

    def blank(self, size: int) -> Record:
        def first(key: Array) -> Array:
            return self.sight.percept(self.world, *self.world.reset(key))

        return Record.empty(size, jax.eval_shape(first, jax.random.key(0)))

    def init(self, params: Params, key: Array) -> State:
        weights_key, stream_key = jax.random.split(key)
        inputs = jax.eval_shape(lambda: self.sight.inputs(self.blank(1), jnp.zeros(1, jnp.int32)))
        learned = Learned.start(
            self.network.init(weights_key, inputs.shape[1:], self.world.num_actions)
        )
        return State(Standing.start(self.rules), learned, None, Stream.from_key(stream_key))

    def play(
        self,
        record: Record,
        stream: Stream,
        choose: Callable[[T, Record, Stream], tuple[T, Array]],
        carried: T,
    ) -> tuple[T, Episode]:
        """`choose` gives the action for the newest percept, and may learn as it does."""

        def step(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            _, place, carried, (record, stream, earned, length) = loop
            carried, action = choose(carried, record, stream)
            place, (observation, reward, terminated, truncated) = self.world.step(place, action)
            percept = self.sight.percept(self.world, place, observation)
            record = record.acted(action, reward, terminated).perceived(percept, length + 1)
            so_far = Episode(record, stream.advance(), earned + reward, length + 1)
            return ~(terminated | truncated), place, carried, so_far

        place, observation = self.world.reset(stream.key(0))
        record = record.perceived(self.sight.percept(self.world, place, observation), 0)
        start = Episode(record, stream.advance(), jnp.float32(0), jnp.int32(0))
        loop = lax.while_loop(lambda loop: loop[0], step, (jnp.bool_(True), place, carried, start))
        return loop[2], loop[3]

    def step(self, params: Params, state: State) -> tuple[State, Outputs]:
        def advance(state: State, params: Params) -> State:
            learned, kept, episode = self.episode(params, state)
            standing = state.standing.after(self.rules, episode.earned, episode.length)
            return State(standing, learned, kept, episode.stream)

        standing = state.standing
        due = (standing.episodes < params.episodes) & (standing.world_steps < params.steps)
        due &= (standing.solved_by_streak == 0) | (standing.solved_by_mean == 0)
        state = run_if(due, advance, state, params)
        return state, {"return": state.standing.last_return}

    def probe(self, params: Params, state: State) -> Outputs:
        return state.standing._asdict()

    def has_diverged(self, state: State) -> Array:
        return ~jnp.isfinite(optax.tree.norm(state.learned.weights))

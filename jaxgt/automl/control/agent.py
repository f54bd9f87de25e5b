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
from jaxgt.automl.control.buffer import Buffer, Preprocessor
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
class Progress(NamedTuple):
    episodes: Array
    world_steps: Array
    streak: Array
    solved_by_streak: Array  # at which episode; 0 if not yet
    solved_by_mean: Array
    running_mean: Array
    last_return: Array

    @classmethod
    def start(cls, rules: Rules) -> "Progress":
        zero = jnp.int32(0)
        return cls(zero, zero, zero, zero, zero, jnp.float32(rules.start), jnp.float32(0))

    def after(self, rules: Rules, earned: Array, length: Array) -> "Progress":
        episodes, mean = self.episodes + 1, 0.95 * self.running_mean + 0.05 * earned
        streak = jnp.where(earned >= rules.good, self.streak + 1, 0)
        tests = {"solved_by_streak": streak >= _STREAK, "solved_by_mean": mean > rules.threshold}
        firsts = [
            jnp.where(met & (getattr(self, rule) == 0), episodes, getattr(self, rule))
            for rule, met in tests.items()
        ]
        return Progress(
            episodes, self.world_steps + length, streak, firsts[0], firsts[1], mean, earned
        )


@stored("Learned", "weights moments")
class LearnerState(NamedTuple):
    weights: Weights
    moments: tuple[Any, ...]  # of every optimiser, so that the choice can be traced

    @classmethod
    def start(cls, weights: Weights) -> "LearnerState":
        return cls(weights, tuple(optimiser.init(weights) for optimiser in OPTIMISERS.values()))

    def apply_gradients(self, params: Params, gradients: Weights) -> "LearnerState":
        def by(index: int, optimiser: Any) -> Callable[[], LearnerState]:
            def update() -> LearnerState:
                direction, own = optimiser.update(gradients, self.moments[index])
                weights = optax.tree.add_scale(self.weights, -params.step_size, direction)
                return LearnerState(
                    weights, (*self.moments[:index], own, *self.moments[index + 1 :])
                )

            return update

        ways = [by(*each) for each in enumerate(OPTIMISERS.values())]
        learner: LearnerState = lax.switch(params.optimiser, ways)
        return learner


@stored("State", "standing learned kept stream")
class State(NamedTuple):
    progress: Progress
    learner: LearnerState
    extra: Any  # whatever else the agent carries from one episode to the next
    stream: Stream


class Episode(NamedTuple):
    buffer: Buffer
    stream: Stream
    earned: Array
    length: Array


@dataclasses.dataclass(frozen=True)
class ControlAgent(Job):
    """A step is an episode. Results have `binned_return`, and the fields of `Progress`."""

    env: Any
    preprocessor: Preprocessor = dataclasses.field(default_factory=Preprocessor)
    network: Network = dataclasses.field(default_factory=Network)
    rules: Rules = Rules()  # noqa: RUF009

    @property
    def chunk_steps(self) -> int:  # type: ignore[override]
        return 1 if self.preprocessor.has_pixels else 200

    @abc.abstractmethod
    def episode(self, params: Params, state: State) -> tuple[LearnerState, Any, Episode]:
        """Plays one and learns from it. It also returns what is extra."""

    def empty_buffer(self, size: int) -> Buffer:
        def first(key: Array) -> Array:
            return self.preprocessor.observe(self.env, *self.env.reset(key))

        return Buffer.empty(size, jax.eval_shape(first, jax.random.key(0)))

    def init(self, params: Params, key: Array) -> State:
        weights_key, stream_key = jax.random.split(key)
        inputs = jax.eval_shape(
            lambda: self.preprocessor.inputs(self.empty_buffer(1), jnp.zeros(1, jnp.int32))
        )
        learner = LearnerState.start(
            self.network.init(weights_key, inputs.shape[1:], self.env.num_actions)
        )
        return State(Progress.start(self.rules), learner, None, Stream.from_key(stream_key))

    def play(
        self,
        buffer: Buffer,
        stream: Stream,
        choose: Callable[[T, Buffer, Stream], tuple[T, Array]],
        carried: T,
    ) -> tuple[T, Episode]:
        """`choose` gives the action for the newest observation, and may learn as it does."""

        def step(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            _, place, carried, (buffer, stream, earned, length) = loop
            carried, action = choose(carried, buffer, stream)
            place, (observation, reward, terminated, truncated) = self.env.step(place, action)
            observation = self.preprocessor.observe(self.env, place, observation)
            buffer = buffer.acted(action, reward, terminated).perceived(observation, length + 1)
            so_far = Episode(buffer, stream.advance(), earned + reward, length + 1)
            return ~(terminated | truncated), place, carried, so_far

        place, observation = self.env.reset(stream.key(0))
        buffer = buffer.perceived(self.preprocessor.observe(self.env, place, observation), 0)
        start = Episode(buffer, stream.advance(), jnp.float32(0), jnp.int32(0))
        loop = lax.while_loop(lambda loop: loop[0], step, (jnp.bool_(True), place, carried, start))
        return loop[2], loop[3]

    def step(self, params: Params, state: State) -> tuple[State, Outputs]:
        def advance(state: State, params: Params) -> State:
            learner, extra, episode = self.episode(params, state)
            progress = state.progress.after(self.rules, episode.earned, episode.length)
            return State(progress, learner, extra, episode.stream)

        progress = state.progress
        due = (progress.episodes < params.episodes) & (progress.world_steps < params.steps)
        due &= (progress.solved_by_streak == 0) | (progress.solved_by_mean == 0)
        state = run_if(due, advance, state, params)
        return state, {"return": state.progress.last_return}

    def probe(self, params: Params, state: State) -> Outputs:
        return state.progress._asdict()

    def has_diverged(self, state: State) -> Array:
        return ~jnp.isfinite(optax.tree.norm(state.learner.weights))

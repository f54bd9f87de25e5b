"""What both agents share: playing episodes, optimisers, budgets, and the two rules of "solved"."""

import abc
import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxgt._xla.control import run_if
from jaxgt._xla.random import Stream
from jaxgt.automl.control.buffer import Buffer, Preprocessor
from jaxgt.automl.control.network import Network, Weights
from jaxgt.envs.cartpole import CartPole
from jaxgt.envs.mountaincar import MountainCar
from jaxgt.envs.pong import Pong
from jaxgt.io.names import stored
from jaxgt.study.job import Job, Outputs

OPTIMISERS = {
    "adam": optax.scale_by_adam(),
    "radam": optax.scale_by_radam(),
    "rmsprop": optax.scale_by_rms(decay=0.99, eps_in_sqrt=False),  # PyTorch's defaults
}
_STREAK = 10


@stored("Params", "step_size optimiser episodes steps")
class Params(NamedTuple):
    """A run's traced numbers. It stops once it has had its episodes or its steps."""

    step_size: float
    optimiser: int  # a position in OPTIMISERS
    episodes: int
    steps: int = 2**31 - 1


@stored("Rules", "good threshold start")
class Rules(NamedTuple):
    """When a task counts as solved. The defaults are CartPole's."""

    good: float = 200  # the paper's: ten returns in a row of at least this
    threshold: float = 195  # its code's: a running mean above this
    start: float = 10  # of that mean


@stored(
    "Standing",
    "episodes world_steps streak solved_by_streak solved_by_mean running_mean last_return",
)
class Progress(NamedTuple):
    """How long a run has played, and how near it is to each rule of "solved"."""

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

    def after(self, rules: Rules, return_: Array, length: Array) -> "Progress":
        episodes, mean = self.episodes + 1, 0.95 * self.running_mean + 0.05 * return_
        streak = jnp.where(return_ >= rules.good, self.streak + 1, 0)
        by_streak, by_mean = self.solved_by_streak, self.solved_by_mean
        by_streak = jnp.where((by_streak == 0) & (streak >= _STREAK), episodes, by_streak)
        by_mean = jnp.where((by_mean == 0) & (mean > rules.threshold), episodes, by_mean)
        steps = self.world_steps + length
        return Progress(episodes, steps, streak, by_streak, by_mean, mean, return_)


@stored("Learned", "weights moments")
class LearnerState(NamedTuple):
    weights: Weights
    opt_states: tuple[optax.OptState, ...]  # of every optimiser, so that the choice can be traced

    def apply_gradients(self, params: Params, gradients: Weights) -> "LearnerState":
        def update(index: int, optimiser: optax.GradientTransformation) -> LearnerState:
            opt_states = list(self.opt_states)
            direction, opt_states[index] = optimiser.update(gradients, opt_states[index])
            weights = optax.tree.add_scale(self.weights, -params.step_size, direction)
            return LearnerState(weights, tuple(opt_states))

        branches = [functools.partial(update, *each) for each in enumerate(OPTIMISERS.values())]
        learner: LearnerState = lax.switch(params.optimiser, branches)
        return learner


@stored("State", "standing learned kept stream")
class State(NamedTuple):
    """What a run carries from one episode to the next."""

    progress: Progress
    learner: LearnerState
    extra: Any  # a DQN's target network and replay
    stream: Stream


class Episode(NamedTuple):
    """What changes from one step of an episode to the next."""

    learner: LearnerState
    buffer: Buffer
    stream: Stream
    env_state: Any
    return_: Array
    length: Array
    done: Array


@dataclasses.dataclass(frozen=True)
class ControlAgent(Job):
    """A job whose step is an episode, until both rules are met. It reports its `Progress`."""

    env: CartPole | MountainCar | Pong
    preprocessor: Preprocessor = dataclasses.field(default_factory=Preprocessor)
    network: Network = dataclasses.field(default_factory=Network)
    rules: Rules = Rules()  # noqa: RUF009

    @property
    def chunk_steps(self) -> int:  # type: ignore[override]
        return 1 if self.preprocessor.has_pixels else 200

    @abc.abstractmethod
    def choose(self, params: Params, state: State, episode: Episode) -> tuple[LearnerState, Array]:
        """Returns the learner, which it may update, and the action for the newest observation."""

    @abc.abstractmethod
    def train_episode(self, state: State, params: Params) -> State:
        """Plays one episode and learns from it."""

    def _observe(self, env_state: Any, observation: Array) -> Array:
        return self.env.frame(env_state) if self.preprocessor.has_pixels else observation

    def empty_buffer(self, size: int) -> Buffer:
        first = jax.eval_shape(lambda: self._observe(*self.env.reset(jax.random.key(0))))
        return Buffer.empty(size, first)

    def init(self, params: Params, key: Array) -> State:
        weights_key, stream_key = jax.random.split(key)
        inputs = jax.eval_shape(lambda: self.preprocessor.newest(self.empty_buffer(1)))
        weights = self.network.init(weights_key, inputs.shape, self.env.num_actions)
        learner = LearnerState(weights, tuple(each.init(weights) for each in OPTIMISERS.values()))
        return State(Progress.start(self.rules), learner, None, Stream.from_key(stream_key))

    def play(self, params: Params, state: State, buffer: Buffer) -> tuple[State, Buffer]:
        """Plays one episode, and adds it to the buffer."""

        def step(episode: Episode) -> Episode:
            learner, action = self.choose(params, state, episode)
            env_state, outcome = self.env.step(episode.env_state, action)
            return_, length = episode.return_ + outcome.reward, episode.length + 1
            buffer = episode.buffer.add_action(action, outcome.reward, outcome.terminated)
            buffer = buffer.add_observation(self._observe(env_state, outcome.observation), length)
            stream, done = episode.stream.advance(), outcome.terminated | outcome.truncated
            return Episode(learner, buffer, stream, env_state, return_, length, done)

        env_state, observation = self.env.reset(state.stream.key(0))
        buffer = buffer.add_observation(self._observe(env_state, observation), 0)
        zeros = jnp.float32(0), jnp.int32(0), jnp.bool_(False)
        start = Episode(state.learner, buffer, state.stream.advance(), env_state, *zeros)
        end = lax.while_loop(lambda episode: ~episode.done, step, start)
        progress = state.progress.after(self.rules, end.return_, end.length)
        return State(progress, end.learner, state.extra, end.stream), end.buffer

    def step(self, params: Params, state: State) -> tuple[State, Outputs]:
        progress = state.progress
        due = (progress.episodes < params.episodes) & (progress.world_steps < params.steps)
        due &= (progress.solved_by_streak == 0) | (progress.solved_by_mean == 0)
        state = run_if(due, self.train_episode, state, params)
        return state, {"return": state.progress.last_return}

    def probe(self, params: Params, state: State) -> Outputs:
        return state.progress._asdict()

    def has_diverged(self, state: State) -> Array:
        return ~jnp.isfinite(optax.tree.norm(state.learner.weights))

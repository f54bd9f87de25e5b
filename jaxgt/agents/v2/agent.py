"""`LeastSquaresAgent`, and the work that it does at every step: preprocess, advance, predict."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.compiled import broadcasting, compiled
from jaxgt._xla.control import join, run_heavy
from jaxgt._xla.fusion import fused_step
from jaxgt._xla.reductions import total
from jaxgt.agents.v2.inspection import tabulate
from jaxgt.agents.v2.learning import NOTES, BlockInputs, BlockState, Learned, Learning
from jaxgt.agents.v2.params import DEFAULTS, LeastSquaresParams
from jaxgt.base import AgentInfo
from jaxgt.checks import JaxgtError, as_float32, check_count, check_state
from jaxgt.features.history import Columns, History
from jaxgt.features.preprocessing import Preprocessor
from jaxgt.features.recipes import Recipes
from jaxgt.features.table import Features
from jaxgt.io.names import stored
from jaxgt.learners.least_squares import Readout
from jaxgt.params import check_params, make_params
from jaxgt.search.guided.proposals import HISTORY
from jaxgt.search.schedule import Pace, Schedule

_MOST_SLOTS, _MOST_INPUTS = 4096, 1024  # a solve is cubic in their sum


@stored("Moving", "senses history schedule prediction lived")
class _StepState(NamedTuple):
    """The part of the state that changes at every step."""

    preprocessor: Preprocessor
    history: History
    schedule: Schedule
    prediction: Array
    stable_steps: Array  # since any slot last changed, up to `HISTORY`


@stored("LeastSquaresState", "moving learned")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class LeastSquaresState:
    """All that `Agent.v2` has learned, and its latest steps. Read it with `inspect`."""

    _per_step: _StepState
    _learned: Learned

    def __repr__(self) -> str:
        *batch, slots = getattr(self._learned.born, "shape", ("?",))
        return f"LeastSquaresState({' × '.join(map(str, (*batch, slots)))} slots)"


@stored("LeastSquaresAgent")
@dataclasses.dataclass(frozen=True)
class LeastSquaresAgent:
    """Predicts a discounted sum of cumulants by least squares, on features that it finds.

    `Agent.v2` returns this class for up to 100 inputs. It takes inputs and cumulants in any units,
    and needs no tuning. It proposes delays, traces, products, thresholds, latches, timers and more,
    and keeps those that lower the squared error most. `describe` says what they are. docs/v2.md has
    the method and the limits.

    Args:
        num_inputs: the length of an observation, at most 1,024.
        slots: the number of features that it can hold, from 8 to 4,096. At least a fifth are kept
            for candidates. Time and memory grow with the square of `slots + num_inputs`.
        num_predictions: the length of a vector of cumulants. By default the cumulant is a scalar.
        period: the most steps from one update of the weights to the next, from 512 to 65,536. Keep
            it above 1 ÷ (1 − discount).

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> agent = jaxgt.Agent.v2(num_inputs=2, slots=32)
    >>> params = agent.params(discount=0.0)
    >>> seen = 20 + jax.random.normal(jax.random.key(0), (8000, 2))
    >>> cumulants = jnp.roll(seen[:, 0], 4)  # the next one is what was seen 3 steps ago
    >>> state = agent.init(params, jax.random.key(0))
    >>> state, _ = jax.lax.scan(lambda s, x: agent.step(params, s, *x), state, (seen, cumulants))
    >>> best = jaxgt.describe(agent.inspect(params, state), ["heat", "flow"])[0]
    >>> print(best.timing, f"{best.utility:.0%}")
    heat 3 steps ago 100%
    """

    num_inputs: int
    _: dataclasses.KW_ONLY
    slots: int = 128
    num_predictions: int | None = None
    period: int = 1024

    def __post_init__(self) -> None:
        check_count("num_inputs", self.num_inputs, 1)
        if self.num_inputs > _MOST_INPUTS:
            raise JaxgtError(
                f"num_inputs is {self.num_inputs}; pass at most {_MOST_INPUTS}, or use a WideAgent"
            )
        check_count("slots", self.slots, 8, _MOST_SLOTS)
        check_count("period", self.period, 512, 2**16)
        if self.num_predictions is not None:
            check_count("num_predictions", self.num_predictions, 1)

    @property
    def name(self) -> str:
        """The name that results record, "v2"."""
        return "v2"

    @property
    def num_features(self) -> int:
        """The length of the feature vector, which holds the slots, the inputs and the bias."""
        return self.slots + self.num_inputs + 1

    @property
    def _shape(self) -> tuple[int, ...]:
        return () if self.num_predictions is None else (self.num_predictions,)

    @property
    def _columns(self) -> Columns:
        return Columns(self.slots, self.num_inputs, len(NOTES) * (self.num_predictions or 1))

    def params(self, **values: ArrayLike) -> LeastSquaresParams:
        """Returns the hyper-parameters, with defaults for those not given.

        Args:
            **values: any field of `LeastSquaresParams`. Usually only `discount` needs setting.

        Raises:
            JaxgtError: for an unknown name, or for a value that is out of range and not traced.
        """
        return make_params(LeastSquaresParams, DEFAULTS, values)

    @compiled
    def init(self, params: LeastSquaresParams, key: Array) -> LeastSquaresState:
        """Returns the state before the first step.

        Args:
            params: from this agent's `params`.
            key: one JAX random key, which decides the search's random choices.
        """
        check_params(params, LeastSquaresParams, self._shape)
        return self._first_state(key)

    @broadcasting
    def _first_state(self, key: Array) -> LeastSquaresState:
        per_step = _StepState(
            preprocessor=Preprocessor.start(self.num_inputs, self._shape),
            history=History.blank(self._columns, max(HISTORY, self.period + 1)),
            schedule=Schedule.start(),
            prediction=jnp.zeros(self.num_predictions or 1, jnp.float32),
            stable_steps=jnp.int32(0),
        )
        return LeastSquaresState(per_step, Learned.start(self._columns, self.period, key))

    @compiled
    def step(
        self,
        params: LeastSquaresParams,
        state: LeastSquaresState,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[LeastSquaresState, AgentInfo]:
        """Takes one step of one stream: updates the features, predicts, learns and searches.

        It is pure, so it goes under `jit`, `scan` and `vmap`. The three flags may be traced. A NaN,
        an infinity or an extreme outlier (see `tolerance`) is replaced by the last good value.

        Args:
            params: from this agent's `params`. They may change from one step to the next.
            state: from `init`, or from the previous step.
            observation: oₜ, of shape `(num_inputs,)`.
            cumulant: cₜ, the signal whose future is predicted, as it arrives with oₜ. It is a
                scalar, or has shape `(num_predictions,)`.
            learn: if false, the agent only predicts. The search needs the learner's statistics, so
                it stops too.
            search: if false, no feature is made or removed.
            reset: true for an episode's first observation. The features' memories are cleared
                first, and nothing is learned from this step's cumulant.

        Returns:
            The next state, and an `AgentInfo` whose `prediction` estimates cₜ₊₁ + γcₜ₊₂ + …. In its
            `features`, the slots and inputs are standardised, and a candidate is 0.
        """
        self._check(params, state, learn=learn, search=search, reset=reset)
        params, per_step, learned = as_float32(params), state._per_step, state._learned
        numbers = per_step.preprocessor.inputs.checked(observation, cumulant)
        flags = [jnp.asarray(flag, bool) for flag in (learn, search, reset)]
        read = params, learned.recipes, learned.fit.readout, learned.pace, *numbers, *flags
        small = self.num_inputs <= 32 and (self.num_predictions or 1) <= 16 and self.slots <= 512
        per_step, (info, due, length) = fused_step(self._advance, per_step, *read, small=small)
        if learn is False:
            return LeastSquaresState(per_step, learned), info

        end_block = Learning(self._columns, self.period, search is not False).end_block
        block = BlockState(learned, per_step.history.memory, per_step.stable_steps)
        given = BlockInputs(params, per_step.history.past, per_step.preprocessor, length, flags[1])
        learned, memory, stable_steps = run_heavy(due, end_block, block, given)
        history = per_step.history._replace(memory=memory)
        per_step = per_step._replace(history=history, stable_steps=stable_steps)
        filled = (stable_steps == 0) & (learned.born == learned.fit.steps)
        replaced = jnp.pad(filled, (0, self.num_inputs + 1))
        return LeastSquaresState(per_step, learned), info._replace(replaced=replaced)

    @broadcasting
    def _advance(
        self,
        per_step: _StepState,
        params: LeastSquaresParams,
        recipes: Recipes,
        readout: Readout,
        pace: Pace,
        observation: Array,
        cumulant: Array,
        learn: Array,
        search: Array,
        reset: Array,
    ) -> tuple[_StepState, tuple[AgentInfo, Array, Array]]:
        """Returns the next state, and the step's info, whether a block ends, and its length."""
        history = per_step.history.reset(reset)
        preprocessor, clean = per_step.preprocessor.read(
            params, observation, cumulant, learn, reset
        )
        continues = history.age > 0
        discount = jnp.broadcast_to(params.discount, readout.level.shape)
        teaches = clean.teaches & continues & (per_step.stable_steps > 0)
        notes = jnp.concatenate([clean.cumulant, discount, teaches.astype(jnp.float32)])
        history, features = history.advance(
            self._columns, recipes, clean.inputs, preprocessor.on, notes
        )

        centred = features - readout.centre
        level = jnp.where(pace.has_learned, readout.level, preprocessor.first_guess(discount))
        prediction = level + jax.vmap(lambda weight: total(weight * centred))(readout.weight)
        prediction = jnp.clip(prediction, *readout.extent.bounds(preprocessor.cumulants, discount))
        prediction += params.link * readout.link.correction(prediction, readout.extent.returns)
        td_error = clean.cumulant + discount * prediction - continues * per_step.prediction
        info = AgentInfo(
            prediction=prediction.reshape(self._shape),
            td_error=td_error.reshape(self._shape),
            features=join(centred * readout.scale, jnp.ones(1, jnp.float32)),
            replaced=jnp.zeros((), bool),  # `step` fills it in
            diverged=~jnp.all(jnp.isfinite(td_error)),
            held_inputs=clean.held_inputs,
            held_cumulant=clean.held_cumulant,
            paused=clean.paused,
        )
        schedule, due = per_step.schedule.advance(pace.wait, learn, search)
        stable_steps = jnp.minimum(per_step.stable_steps + 1, HISTORY)
        moved = _StepState(preprocessor, history, schedule, prediction, stable_steps)
        return moved, (info, due & learn, per_step.schedule.phase + 1)

    @compiled
    def inspect(self, params: LeastSquaresParams, state: LeastSquaresState) -> Features:
        """Returns a `Features` table, with a row for each feature. Pass it to `describe`.

        It works under `jit` and `vmap`. Finding the features' worths takes time that is cubic in
        `slots`, so do not call it at every step.

        Args:
            params: the params that the state was run with.
            state: one stream's state.
        """
        self._check(params, state)
        per_step = state._per_step
        return tabulate(
            self._columns, self._shape, state._learned, per_step.history, per_step.preprocessor
        )

    def _check(
        self, params: LeastSquaresParams, state: LeastSquaresState, **flags: Array | bool
    ) -> None:
        check_params(params, LeastSquaresParams, self._shape, **flags)
        check_state(self, state, jax.eval_shape(self._first_state, jax.random.key(0)))

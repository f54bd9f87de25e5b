"""Truncated backpropagation through time (Williams and Peng 1990), for online prediction."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import run_if
from jaxgt._xla.reductions import total
from jaxgt._xla.varying import varying_as
from jaxgt.base import Params, State
from jaxgt.baselines.base import Rival, RivalParams, readout_features, zero_if
from jaxgt.baselines.cells import Cell, make_cell
from jaxgt.baselines.forward import Weights
from jaxgt.checks import check_count
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored


@stored("_Moment", "hidden_before observation cumulant discount continues teaches")
class _Transition(NamedTuple):
    """What is kept of one step or, with a leading axis, a ring buffer of the latest steps."""

    hidden_before: Array
    observation: Array
    cumulant: Array
    discount: Array
    continues: Array  # false at a reset, and before the first step
    trains: Array  # whether the prediction before this step is trained


@stored("BpttState", "_inputs _weights _hidden _features _ring _oldest _phase _moments")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BpttState:
    _inputs: Inputs
    _weights: Weights
    _hidden: Array
    _features: Array
    _ring: _Transition
    _oldest: Array
    _phase: Array
    _moments: State


@stored("BpttAgent")
@dataclasses.dataclass(frozen=True)
class BpttAgent(Rival):
    """A recurrent network that predicts online, trained by truncated backpropagation through time.

    It learns by semi-gradient TD with Adam, whose `step_size` is 0.001 by default. Each update
    moves the predictions made since the last one towards λ-returns that are cut off at the present.
    With `update_every=1` that is TD(0) whatever λ is, as in Rafiee et al. (2020).

    Args:
        num_inputs: the length of an observation.
        cell: "rnn", "gru" or "lstm", or a cell object such as a `Dnc` or an `ArithmeticLstm`.
        units: the number of hidden units, for a cell that is given by name.
        truncation: each prediction's gradient goes back through at least this many steps.
        update_every: the steps from one update to the next. An update unrolls
            `truncation + update_every` steps.

    >>> import jax, jaxgt
    >>> agent = jaxgt.BpttAgent(num_inputs=2, cell="lstm", units=4, truncation=10)
    >>> params = agent.params(discount=0.9)
    >>> state = agent.init(params, jax.random.key(0))
    >>> jax.jit(agent.step)(params, state, [1.0, 0.0], 0.0)[1].features.shape
    (7,)
    """

    num_inputs: int
    cell: str | Cell = "gru"
    units: int = 20
    truncation: int = 20
    update_every: int = 20
    _default_step_size = 1e-3

    def __post_init__(self) -> None:
        for name in ("num_inputs", "truncation", "update_every"):
            check_count(name, getattr(self, name), 1)
        make_cell(self.cell, self.units)

    @property
    def _cell(self) -> Cell:
        return make_cell(self.cell, self.units)

    @compiled
    def init(self, params: RivalParams, key: Array) -> BpttState:
        """Returns the state before the first step. `key` draws the network's weights."""
        inputs, (size, num_outputs) = Inputs.zeros(self.num_inputs), self._cell.sizes()
        features = jnp.zeros(num_outputs + self.num_inputs + 1, jnp.float32)
        weights = Weights(self._cell.init(key, self.num_inputs), features)
        hidden, no, zero = jnp.zeros(size, jnp.float32), jnp.zeros((), bool), jnp.int32(0)
        ring = jax.tree.map(
            lambda x: jnp.zeros((self.truncation + self.update_every, *x.shape), x.dtype),
            _Transition(hidden, inputs.observation, inputs.cumulant, inputs.cumulant, no, no),
        )
        moments = self._optimiser.init(weights)
        return BpttState(inputs, weights, hidden, features, ring, zero, zero, moments)

    def _step(
        self, params: Params, state: BpttState, inputs: Inputs, learn: Array, reset: Array | bool
    ) -> tuple[BpttState, Array, Array, Array]:
        weights, observation, cumulant = state._weights, inputs.observation, inputs.cumulant
        before, features_tm1 = zero_if(reset, (state._hidden, state._features))
        hidden, outputs = self._cell.step(weights.network, before, observation)
        features = readout_features(outputs, observation)
        prediction, previous = (total(weights.readout * f) for f in (features, features_tm1))
        td_error = cumulant + params.discount * prediction - previous

        continues = features_tm1[-1] > 0  # the bias is 0 before the first step, and after a reset
        trains = learn & continues
        now = _Transition(before, observation, cumulant, params.discount, continues, trains)
        ring = jax.tree.map(
            lambda rows, row: lax.dynamic_update_index_in_dim(rows, row, state._oldest, 0),
            state._ring,
            now,
        )
        oldest = (state._oldest + 1) % len(ring.cumulant)
        phase = (state._phase + 1) % self.update_every
        weights, moments = run_if(
            learn & (phase == 0), self._update, (weights, state._moments), params, ring, oldest
        )
        state = BpttState(inputs, weights, hidden, features, ring, oldest, phase, moments)
        return state, prediction, td_error, weights.readout

    def _update(
        self, learned: tuple[Weights, State], params: RivalParams, ring: _Transition, oldest: Array
    ) -> tuple[Weights, State]:
        window = jax.tree.map(lambda rows: jnp.roll(rows, -oldest, 0), ring)
        return self._ascend(params, self._gradient(params, learned[0], window), *learned)

    def _gradient(self, params: RivalParams, weights: Weights, window: _Transition) -> Params:
        """Returns the sum of (λ-return − prediction) × ∇prediction over the steps being trained."""
        count = self.update_every

        def predict(weights: Weights) -> Array:
            def step(hidden: Array, transition: _Transition) -> tuple[Array, Array]:
                hidden = jnp.where(transition.continues, hidden, 0)
                return self._cell.step(weights.network, hidden, transition.observation)

            outputs = lax.scan(step, window.hidden_before[0], window)[1]
            features = jnp.concatenate([outputs, window.observation], axis=1)[-count - 1 :]
            return jnp.sum(features * weights.readout[None, :-1], axis=1) + weights.readout[-1]

        def look_back(later: Array, step: tuple[Array, ...]) -> tuple[Array, Array]:
            td_error, discount, trains = step
            error = jnp.where(trains, td_error + discount * params.lambda_ * later, 0)
            return error, error

        values, pull_back = jax.vjp(predict, weights)
        discounts = window.discount[-count:]
        td_errors = window.cumulant[-count:] + discounts * values[1:] - values[:-1]
        steps = td_errors, discounts, window.trains[-count:]
        errors = lax.scan(look_back, varying_as(jnp.float32(0), steps), steps, reverse=True)[1]
        return pull_back(jnp.append(errors, 0))[0]

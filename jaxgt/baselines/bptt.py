"""Truncated backpropagation through time (Williams and Peng 1990), for online prediction."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import run_if
from jaxgt._xla.reductions import total
from jaxgt._xla.varying import varying_as
from jaxgt.base import AgentInfo
from jaxgt.baselines.cells import Cell, make_cell
from jaxgt.baselines.forward import Weights, readout_features, unless
from jaxgt.baselines.params import RivalParams, adam, with_defaults
from jaxgt.checks import as_float32, check_count
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored
from jaxgt.learners.tidbd import has_diverged


@stored("_Moment", "hidden_before observation cumulant discount continues teaches")
class _Moment(NamedTuple):
    """One step, or a ring of the latest steps."""

    hidden_before: Array
    observation: Array
    cumulant: Array
    discount: Array
    continues: Array  # false at a reset, and before the first step
    teaches: Array


@stored("BpttState", "_inputs _weights _hidden _features _ring _oldest _phase _moments")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BpttState:
    _inputs: Inputs
    _weights: Weights
    _hidden: Array
    _features: Array
    _ring: _Moment
    _oldest: Array
    _phase: Array
    _moments: Any


@stored("BpttAgent")
@dataclasses.dataclass(frozen=True)
class BpttAgent:
    """A rival: a recurrent network that unrolls its latest steps, with semi-gradient TD and Adam.

    An update trains the predictions made since the last one, towards λ-returns that stop at the
    present. With `update_every=1` that is TD(0), as in Rafiee et al., whatever λ is.

    Args:
        num_inputs: the length of an observation.
        cell: "rnn", "gru" or "lstm", or an object such as a `Dnc` or an `ArithmeticLstm`.
        units: the size of a cell that is given by name.
        truncation: each prediction's gradient goes back through at least this many steps.
        update_every: steps from one update to the next. Each unrolls `truncation` steps more.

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

    def __post_init__(self) -> None:
        for name in ("num_inputs", "truncation", "update_every"):
            check_count(name, getattr(self, name), 1)
        make_cell(self.cell, self.units)

    @property
    def _cell(self) -> Cell:
        return make_cell(self.cell, self.units)

    def params(self, **values: ArrayLike) -> RivalParams:
        """By default discount=0.9, step_size=0.001 (Adam's), lambda_=0.9 and max_gap=10."""
        return RivalParams(**with_defaults(values, step_size=1e-3)).checked()

    @compiled
    def init(self, params: RivalParams, key: Array) -> BpttState:
        """The state before the first step. `key` draws the network's weights."""
        inputs, (size, num_outputs) = Inputs.zeros(self.num_inputs), self._cell.sizes()
        features = jnp.zeros(num_outputs + self.num_inputs + 1, jnp.float32)
        weights = Weights(self._cell.init(key, self.num_inputs), features)
        hidden, no, zero = jnp.zeros(size, jnp.float32), jnp.zeros((), bool), jnp.int32(0)
        ring = jax.tree.map(
            lambda x: jnp.zeros((self.truncation + self.update_every, *x.shape), x.dtype),
            _Moment(hidden, inputs.observation, inputs.cumulant, inputs.cumulant, no, no),
        )
        moments = adam().init(weights)
        return BpttState(inputs, weights, hidden, features, ring, zero, zero, moments)

    @compiled
    def step(
        self,
        params: RivalParams,
        state: BpttState,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[BpttState, AgentInfo]:
        """As `Agent.step`. There is no search, so that flag does nothing."""
        params = as_float32(params)
        inputs, held_inputs, held_cumulant = state._inputs.read(observation, cumulant)
        paused = inputs.is_stale(params.max_gap)
        learning, weights = jnp.logical_and(learn, ~paused), state._weights
        before, features_tm1 = unless(reset, (state._hidden, state._features))
        hidden, outputs = self._cell.step(weights.network, before, inputs.observation)
        features = readout_features(outputs, inputs.observation)
        prediction, previous = (total(weights.readout * f) for f in (features, features_tm1))
        td_error = inputs.cumulant + params.discount * prediction - previous

        continues = features_tm1[-1] > 0  # the bias is 0 before the first step, and after a reset
        now = _Moment(
            before,
            inputs.observation,
            inputs.cumulant,
            params.discount,
            continues,
            learning & continues,
        )
        ring = jax.tree.map(
            lambda rows, row: lax.dynamic_update_index_in_dim(rows, row, state._oldest, 0),
            state._ring,
            now,
        )
        oldest = (state._oldest + 1) % len(ring.cumulant)
        phase = (state._phase + 1) % self.update_every
        weights, moments = run_if(
            learning & (phase == 0), self._update, (weights, state._moments), params, ring, oldest
        )
        replaced, diverged = jnp.zeros(len(features), bool), has_diverged(weights.readout)
        state = BpttState(inputs, weights, hidden, features, ring, oldest, phase, moments)
        return state, AgentInfo(
            prediction, td_error, features, replaced, diverged, held_inputs, held_cumulant, paused
        )

    def _update(
        self, learned: tuple[Weights, Any], params: RivalParams, ring: _Moment, oldest: Array
    ) -> tuple[Weights, Any]:
        weights, moments = learned
        window = jax.tree.map(lambda rows: jnp.roll(rows, -oldest, 0), ring)
        direction, moments = adam().update(self._ascent(params, weights, window), moments)
        return jax.tree.map(lambda w, d: w + params.step_size * d, weights, direction), moments

    def _ascent(self, params: RivalParams, weights: Weights, window: _Moment) -> Any:
        """The sum, over the predictions being trained, of (λ-return − prediction) × gradient."""
        count = self.update_every

        def predict(weights: Weights) -> Array:
            def step(hidden: Array, moment: _Moment) -> tuple[Array, Array]:
                hidden = jnp.where(moment.continues, hidden, 0)
                return self._cell.step(weights.network, hidden, moment.observation)

            outputs = lax.scan(step, window.hidden_before[0], window)[1]
            features = jnp.concatenate([outputs, window.observation], axis=1)[-count - 1 :]
            return jnp.sum(features * weights.readout[None, :-1], axis=1) + weights.readout[-1]

        def look_back(later: Array, step: tuple[Array, ...]) -> tuple[Array, Array]:
            td_error, discount, teaches = step
            error = jnp.where(teaches, td_error + discount * params.lambda_ * later, 0)
            return error, error

        values, pull_back = jax.vjp(predict, weights)
        discounts = window.discount[-count:]
        td_errors = window.cumulant[-count:] + discounts * values[1:] - values[:-1]
        steps = td_errors, discounts, window.teaches[-count:]
        errors = lax.scan(look_back, varying_as(jnp.float32(0), steps), steps, reverse=True)[1]
        return pull_back(jnp.append(errors, 0))[0]

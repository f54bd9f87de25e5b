"""An echo state network (Jaeger 2001), whose readout learns by recursive least squares."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled
from jaxgt._xla.control import run_rarely
from jaxgt._xla.reductions import total
from jaxgt._xla.ring import as_rows, empty_ring, write_row
from jaxgt.baselines.base import DEFAULTS, Rival, readout_features, zero_if
from jaxgt.baselines.cells import affine
from jaxgt.checks import UNIT, Range, check_count
from jaxgt.features.inputs import Inputs
from jaxgt.io.names import stored
from jaxgt.learners.returns import return_errors
from jaxgt.params import RANGES, checked_params, make_params

_FAN_IN = 8  # the units that each unit reads
_POWERS = 200  # of the reservoir's matrix, from whose growth its spectral radius is estimated
_DEFAULTS = DEFAULTS | {
    "lambda_": 1,
    "radius": 0.9,
    "input_scale": 0.3,
    "bias_scale": 0.3,
    "leak": 1,
    "ridge": 1e-2,
    "forgetting": 1e-5,
}


@stored("EsnParams")
class EsnParams(NamedTuple):
    """The numbers that `EsnAgent.params` describes."""

    discount: Array
    lambda_: Array
    max_gap: Array
    radius: Array
    input_scale: Array
    bias_scale: Array
    leak: Array
    ridge: Array
    forgetting: Array

    def checked(self) -> "EsnParams":
        own = dict.fromkeys(self._fields, Range(0)) | {"leak": UNIT, "forgetting": UNIT}
        return EsnParams(*checked_params(self, own | RANGES | {"ridge": Range(1e-20)}))


@stored("_Reservoir", "sources recurrent entering")
class _Reservoir(NamedTuple):
    sources: Array  # int32[fan-in, units]
    recurrent: Array  # the same shape, with a spectral radius of about 1
    input_weights: Array  # float32[inputs + 1, units]; the last row is the bias

    def multiply(self, hidden: Array) -> Array:
        """Returns Wh, for the sparse W."""
        return jnp.sum(self.recurrent * hidden.at[self.sources].get(mode="promise_in_bounds"), 0)


@stored("_Block", "features td_errors fades")
class _Block(NamedTuple):
    """A ring buffer of the steps since the last update."""

    features: Array  # of the prediction that each TD error corrects; 0 if it is not trained
    td_errors: Array
    fades: Array  # γλ


@stored("EsnState", "_inputs _reservoir _features _weights _root _block _phase")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EsnState:
    _inputs: Inputs
    _reservoir: _Reservoir
    _features: Array
    _weights: Array
    _root: Array  # the flattened R, where RᵀR is the features' Gram matrix plus the ridge
    _block: _Block
    _phase: Array


@stored("EsnAgent")
@dataclasses.dataclass(frozen=True)
class EsnAgent(Rival):
    """An echo state network (Jaeger 2001): a fixed random reservoir under a linear readout.

    The reservoir steps by h ← (1 − a)h + a·tanh(Wh + Vo + b), for an observation o. The readout
    learns towards λ-returns that are cut off at the present. It uses recursive least squares in its
    square-root form, which is stable in float32.

    Args:
        num_inputs: the length of an observation.
        units: the size of the reservoir.
        update_every: the steps from one update to the next. Each costs a QR factorisation.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> agent = jaxgt.EsnAgent(num_inputs=1, units=20)
    >>> params = agent.params(discount=0.0, input_scale=0.1)
    >>> noise = jax.random.normal(jax.random.key(0), (3000, 1))
    >>> stream = noise, jnp.roll(noise[:, 0], 3)
    >>> state = agent.init(params, jax.random.key(0))
    >>> _, info = jax.lax.scan(lambda state, x: agent.step(params, state, *x), state, stream)
    >>> print(info.td_error[-500:].std() < 0.1)
    True
    """

    num_inputs: int
    units: int = 100
    update_every: int = 250

    def __post_init__(self) -> None:
        for name in ("num_inputs", "units", "update_every"):
            check_count(name, getattr(self, name), 1)

    def params(self, **values: ArrayLike) -> EsnParams:
        """Returns the agent's params, checked, with defaults for those not given.

        Args:
            discount: γ, in [0, 1] (0.9).
            lambda_: λ, in [0, 1] (1).
            max_gap: for how many steps in a row it goes on learning while the cumulant, or every
                input, is missing (10).
            radius: the spectral radius of W, approximately (0.9).
            input_scale: the entries of V are uniform within ± this (0.3).
            bias_scale: the entries of b are uniform within ± this (0.3).
            leak: a, in [0, 1] (1).
            ridge: the penalty on the readout's squared weights (0.01).
            forgetting: the share of the past data that each step forgets (0.00001).
        """
        return make_params(EsnParams, _DEFAULTS, values)

    @compiled
    def init(self, params: EsnParams, key: Array) -> EsnState:
        """Returns the state before the first step. `key` draws the reservoir."""
        keys, shape = jax.random.split(key, 4), (_FAN_IN, self.units)
        reservoir = _Reservoir(
            jax.random.randint(keys[0], shape, 0, self.units, jnp.int32),
            jax.random.normal(keys[1], shape, jnp.float32),
            jax.random.uniform(keys[2], (self.num_inputs + 1, self.units), jnp.float32, -1, 1),
        )

        def grow(vector: Array, _: None) -> tuple[Array, Array]:
            vector = reservoir.multiply(vector)
            size = jnp.linalg.norm(vector)
            return vector / size, jnp.log(size)

        start = jax.random.normal(keys[3], (self.units,), jnp.float32)
        radius = jnp.exp(lax.scan(grow, start, length=_POWERS)[1][_POWERS // 2 :].mean())
        reservoir = reservoir._replace(recurrent=reservoir.recurrent / radius)
        size = self.units + self.num_inputs + 1
        zeros, root = jnp.zeros(size, jnp.float32), jnp.eye(size, dtype=jnp.float32)
        block = empty_ring(self.update_every, _Block(zeros, zeros[0], zeros[0]))
        root = root.ravel() * jnp.sqrt(jnp.asarray(params.ridge, jnp.float32))
        inputs = Inputs.zeros(self.num_inputs)
        return EsnState(inputs, reservoir, zeros, zeros, root, block, jnp.int32(0))

    def _step(
        self, params: EsnParams, state: EsnState, inputs: Inputs, learn: Array, reset: Array | bool
    ) -> tuple[EsnState, Array, Array, Array]:
        reservoir, before = state._reservoir, zero_if(reset, state._features)
        scales = jnp.append(jnp.full(self.num_inputs, params.input_scale), params.bias_scale)
        drive = affine(scales[:, None] * reservoir.input_weights, inputs.observation)
        hidden = before[: self.units]
        hidden += params.leak * (
            jnp.tanh(params.radius * reservoir.multiply(hidden) + drive) - hidden
        )
        features = readout_features(hidden, inputs.observation)
        prediction, previous = (total(state._weights * f) for f in (features, before))
        td_error = inputs.cumulant + params.discount * prediction - previous

        step = _Block(before, td_error, params.discount * params.lambda_)
        block = write_row(state._block, state._phase, zero_if(~learn | (before[-1] == 0), step))
        phase = (state._phase + 1) % self.update_every
        learned = state._weights, state._root
        weights, root = run_rarely(learn & (phase == 0), self._update, learned, params, block)
        state = EsnState(inputs, reservoir, features, weights, root, block, phase)
        return state, prediction, td_error, weights

    def _update(
        self, learned: tuple[Array, Array], params: EsnParams, block: _Block
    ) -> tuple[Array, Array]:
        """Triangulates the old root above the new rows, with the errors as a last column."""
        (weights, root), params, block = lax.stop_gradient((learned, params, block))
        size, kept = len(weights), (1 - params.forgetting) ** self.update_every
        ridge = jnp.sqrt((1 - kept) * params.ridge) * jnp.eye(size, dtype=jnp.float32)
        features = as_rows(block.features, self.update_every)
        rows = jnp.concatenate([jnp.sqrt(kept) * as_rows(root, size), ridge, features])
        errors = jnp.pad(return_errors(block.td_errors, block.fades), (2 * size, 0))
        upper = jnp.linalg.qr(jnp.column_stack([rows, errors]), mode="r")[:size]
        change = solve_triangular(upper[:, :size], upper[:, size])
        return weights + change, upper[:, :size].ravel()

"""An LSTM with arithmetic units for its activation functions."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt.automl.arithmetic.units import KINDS, ArithmeticUnit, Weights
from jaxgt.baselines.cells import Lstm, affine, sigmoid
from jaxgt.checks import check_count, check_names, check_switch
from jaxgt.io.names import stored

_LARGEST = 100.0
_Weights = tuple[Array, list[Weights]]


@stored("ArithmeticLstm")
@dataclasses.dataclass(frozen=True)
class ArithmeticLstm:
    """An LSTM in which learned arithmetic units replace the activation functions.

    Use it as the cell of a `BpttAgent`, or in your own scan. Arithmetic units are unbounded, so
    the state is clipped to ±100. In our tests no unit extrapolates better than tanh does.

    Args:
        units: the length of the output. The state is the output, followed by the LSTM's memory.
        unit: the kind of `ArithmeticUnit` that replaces both tanh functions. `"tanh"` gives an
            ordinary LSTM.
        gates: whether arithmetic units also replace the sigmoids of the three gates.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> cell = jaxgt.ArithmeticLstm(units=4, unit="nac")
    >>> weights = cell.init(jax.random.key(0), num_inputs=1)
    >>> step = lambda state, inputs: cell.step(weights, state, inputs)
    >>> jax.lax.scan(step, jnp.zeros(cell.sizes()[0]), jnp.ones((10, 1)))[1].shape
    (10, 4)
    """

    units: int = 16
    unit: str = "nalubtc"
    gates: bool = False

    def __post_init__(self) -> None:
        check_count("units", self.units, 1)
        check_names([self.unit], ("tanh", *KINDS), "kind of unit")
        check_switch("gates", self.gates)

    def sizes(self) -> tuple[int, int]:
        """Returns the lengths of the state, which starts at 0, and of the output."""
        return 2 * self.units, self.units

    def init(self, key: Array, num_inputs: int) -> _Weights:
        """Returns random initial weights for inputs of this length: the LSTM's, and each unit's."""
        count = 0 if self.unit == "tanh" else 5 if self.gates else 2
        keys = [jax.random.fold_in(key, index) for index in range(count)]
        units = [ArithmeticUnit(self.unit, self.units).init(own, self.units) for own in keys]
        return Lstm(self.units).init(key, num_inputs), units

    def step(self, weights: _Weights, state: Array, inputs: Array) -> tuple[Array, Array]:
        """Returns the next state and the output, for one step of one sequence.

        Args:
            weights: weights like those that `init` returns.
            state: a vector of length `sizes()[0]`, which is zero at the start of a sequence.
            inputs: a vector of length `num_inputs`.
        """
        layer, units = weights

        def activate(index: int, values: Array) -> Array:
            """Applies activation 0 (the candidate's), 1 (the output's), or 2 to 4 (the gates')."""
            if index >= len(units):
                return jnp.tanh(values) if index < 2 else sigmoid(values)
            unit = ArithmeticUnit(self.unit, self.units)
            return jnp.clip(unit.apply(unit.project(units[index]), values), -_LARGEST, _LARGEST)

        sums = affine(layer, inputs, state[: self.units]).reshape(4, -1)
        input_gate, forget_gate, output_gate = (activate(2 + k, sums[k]) for k in range(3))
        memory = forget_gate * state[self.units :] + input_gate * activate(0, sums[3])
        memory = jnp.clip(memory, -_LARGEST, _LARGEST)
        output = jnp.clip(output_gate * activate(1, memory), -_LARGEST, _LARGEST)
        return jnp.concatenate([output, memory]), output

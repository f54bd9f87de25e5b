"""How params are made and checked, and the params of `Agent.v1`."""

import collections
import functools
import math
from collections.abc import Mapping
from keyword import iskeyword
from typing import Any, NamedTuple, TypeVar, cast

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt.base import Params
from jaxgt.checks import (
    UNIT,
    JaxgtError,
    Range,
    check_names,
    check_one_stream,
    checked,
    is_concrete,
)
from jaxgt.io.names import stored

T = TypeVar("T")

DEFAULT_MAX_GAP = 10
DEFAULTS = {
    "discount": 0.9,
    "step_size": 0.1,
    "meta_step_size": 0.1,
    "lambda_": 0.9,
    "annealing": 0.05,
    "sparsity": 0.04,
    "significance": 8,
    "maturity": 12,
    "patience": 100,
    "protection": 0.5,
    "max_gap": DEFAULT_MAX_GAP,
}
_CAPACITIES = "trace_capacity", "imprint_capacity"
RANGES = (
    dict.fromkeys((*DEFAULTS, "selection_noise"), Range(0))
    | dict.fromkeys(("discount", "lambda_", "protection", "utility_decay"), UNIT)
    | dict.fromkeys(_CAPACITIES, Range(0, whole=True))
)


def checked_params(params: Params, ranges: Mapping[str, Range] = RANGES) -> Any:
    """Returns the params as float32. A concrete value that is out of range raises `JaxgtError`."""
    named = params._asdict().items()
    return params._make(checked(n, value, ranges.get(n, Range(-math.inf))) for n, value in named)


def make_params(
    kind: type[T], defaults: Mapping[str, Any], values: Mapping[str, Any], **slots: int
) -> T:
    """Returns checked params of the class `kind`, with `values` in place of their `defaults`.

    Each of `slots` names a capacity, and gives both its default and its largest value.
    """
    check_names(values, dict.fromkeys([*cast(Any, kind)._fields, *defaults]))
    given = {**defaults, **slots, **values}
    for name, size in slots.items():
        checked(name, given[name], Range(0, size, whole=True))
    params: T = _extended(cast(Any, kind), *sorted(given))(**given).checked()
    return params


@functools.cache
def _extended(kind: Any, *names: str) -> Any:
    """Returns the NamedTuple, or a subclass with the further fields that a learner brings."""
    added = sorted(set(names) - set(kind._fields))
    for name in added:
        if not name.isidentifier() or iskeyword(name) or name[0] == "_" or hasattr(kind, name):
            raise JaxgtError(f"the learner's defaults have {name!r}; choose another name for it")
    fields: Any = collections.namedtuple(kind.__name__, [*kind._fields, *added])  # type: ignore[misc]
    members = {"__slots__": (), "__reduce__": lambda self: (_unpickle, (kind, self._asdict()))}
    return type(kind.__name__, (fields, kind), members) if added else kind


def _unpickle(kind: Any, values: dict[str, Array]) -> Params:
    return _extended(kind, *sorted(values))(**values)


def check_capacity(params: Params, name: str, values: ArrayLike) -> None:
    """Refuses a capacity above that of the params given, as `grid` cannot see the agent's slots."""
    own = getattr(params, name)
    if name in _CAPACITIES and is_concrete(own) and jnp.max(values) > own:
        raise JaxgtError(
            f"{name} goes above the {own:g} of the params given, so the agent may lack the "
            "slots; start from params with the largest capacity"
        )


@stored("AgentParams")
class AgentParams(NamedTuple):
    """The hyper-parameters of `Agent.v1` and `LinearAgent`. Make them with `agent.params`.

    Each is a float32 array, so a new value never recompiles and `jax.grad` accepts it. None depends
    on the units of the inputs or the cumulant. If you change them during a run, `discount`,
    `lambda_` and `max_gap` apply at once, and the others from the next round of the search.
    docs/default-agent.md has the equations.

    Attributes:
        discount: γ, in [0, 1]. With `num_predictions`, it is a scalar or has one entry for each
            prediction. Default 0.9.
        step_size: α₀, the largest step-size that a feature can have. Default 0.1.
        meta_step_size: θ, how fast a step-size rises while its feature's updates keep their sign.
            Default 0.1.
        lambda_: λ of TD(λ), in [0, 1]. Default 0.9.
        annealing: κ, how fast a feature's step-size falls as the feature is used. Default 0.05.
        sparsity: how strongly weights are pulled towards 0, in units of the noise in their updates.
            Default 0.04.
        significance: the squared t-statistic (t²) that a candidate's correlation with the TD error
            must reach before the candidate gets a weight. Default 8.
        maturity: the number of rounds for which a new or newly admitted feature cannot be removed.
            Default 12.
        patience: after that, a candidate stays while its t² is above its age in rounds divided by
            this. Default 100.
        protection: the share of the trace slots, and of the imprint slots, that is kept for proven
            features, in [0, 1]. Default 0.5.
        trace_capacity: how many of the `max_traces` slots are in use, by default all. If you raise
            it during a run, the new slots fill up. If you lower it, filled slots stay in use.
        imprint_capacity: the same for the `max_imprints` slots.
        max_gap: for how many steps in a row the agent keeps learning while the cumulant, or every
            input, is NaN or infinite. After that it pauses. Default 10.

    >>> import jaxgt
    >>> params = jaxgt.Agent(num_inputs=12).params(discount=0.5)
    >>> print(params.discount, params.trace_capacity)
    0.5 100.0
    """

    discount: Array
    step_size: Array
    meta_step_size: Array
    lambda_: Array
    annealing: Array
    sparsity: Array
    significance: Array
    maturity: Array
    patience: Array
    protection: Array
    trace_capacity: Array
    imprint_capacity: Array
    max_gap: Array

    def checked(self) -> "AgentParams":
        """Returns these params with every value as float32.

        Raises:
            JaxgtError: if a value is out of range. Traced values are not checked.
        """
        return type(self)(*checked_params(self))

    def check_variation(self, name: str, values: ArrayLike) -> None:
        """Refuses values of a capacity that are above its value in these params. `grid` calls it.

        Args:
            name: the parameter that a grid varies. Only the two capacities can be refused.
            values: the values that the grid gives it.
        """
        check_capacity(self, name, values)


def check_params(
    params: Params, kind: type, shape: tuple[int, ...] = (), **flags: Array | bool
) -> None:
    """Refuses params and flags that are not those of one stream, whose cumulant has this shape."""
    if not issubclass(type(params), kind):
        raise JaxgtError(
            f"expected {kind.__name__}, but got {type(params).__name__}; get (params, state) from "
            "this agent's params and init, and pass params first"
        )
    for name, value in (params._asdict() | flags).items():
        each = name == "discount" and jnp.ndim(value) > 0
        if each and jnp.ndim(params.max_gap) == 0 and jnp.shape(value) != shape:
            raise JaxgtError(
                f"discount has shape {jnp.shape(value)}, but num_predictions is "
                f"{shape[0] if shape else None}; pass one discount, or one for each prediction"
            )
        check_one_stream(name, value, shape if each else ())

"""Grids: every combination of some named values."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError, check_names

Params = TypeVar("Params")
Label = bool | int | float | str
Grid = Mapping[str, Iterable[Any] | Mapping[Any, Mapping[str, Any]]]


def expand(grid: Grid) -> tuple[dict[str, list[Label]], list[dict[str, Any]]]:
    """Returns each axis's labels, and every point. The last axis varies fastest."""
    axes, choices, owners = {}, [], dict[str, str]()
    for axis, values in grid.items():
        if isinstance(values, Mapping):
            labels, settings = list(values), list(values.values())
            if not all(isinstance(setting, Mapping) for setting in settings):
                raise JaxgtError(f"axis {axis!r} must map each label to a dict of named values")
        elif isinstance(values, str) or not np.iterable(values):
            raise JaxgtError(f"axis {axis!r} is {values!r}; pass a list, such as [{values!r}]")
        else:
            labels = [_plain(value) for value in values]
            settings = [{axis: label} for label in labels]
        axes[axis] = [_label(axis, label) for label in labels]
        if not labels or len(set(axes[axis])) < len(labels):
            raise JaxgtError(f"axis {axis!r} is {axes[axis]}; give one or more values, each once")
        for name in {name for setting in settings for name in setting}:
            if owners.setdefault(name, axis) != axis:
                raise JaxgtError(f"axes {owners[name]!r} and {axis!r} both set {name!r}; keep one")
        choices.append(settings)
    points = [
        {name: value for setting in combination for name, value in setting.items()}
        for combination in itertools.product(*choices)
    ]
    return axes, points


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray | jax.Array) and np.ndim(value) == 0:
        scalar = np.asarray(value)[()]
        return float(str(scalar)) if scalar.dtype.kind == "f" else scalar.item()
    return value


def _label(axis: str, value: Any) -> Label:
    label = _plain(value)
    if not isinstance(label, Label):
        raise JaxgtError(
            f"axis {axis!r} holds a {type(value).__name__}, which is no label; name each value, "
            f"as in {{'first': {{{axis!r}: …}}}}"
        )
    return label


def field_names(params: Any) -> tuple[str, ...]:
    """Returns the fields of a dataclass, a NamedTuple or a dict."""
    if dataclasses.is_dataclass(params):
        return tuple(field.name for field in dataclasses.fields(params) if field.init)
    return tuple(params) if isinstance(params, Mapping) else getattr(params, "_fields", ())


def replace(params: Any, values: Mapping[str, Any]) -> Any:
    if not values:
        return params
    if dataclasses.is_dataclass(params) and not isinstance(params, type):
        return dataclasses.replace(params, **values)
    return {**params, **values} if isinstance(params, Mapping) else params._replace(**values)


def grid(params: Params, **axes: Iterable[float]) -> tuple[Params, dict[str, NDArray[Any]]]:
    """Returns every combination of the values, as params with a leading axis for `jax.vmap`.

    Returns:
        The lanes, and each name's value in each lane. The last name varies fastest.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent(num_inputs=12)
    >>> lanes, labels = jaxgt.grid(agent.params(), step_size=[0.1, 0.01], lambda_=[0, 0.5, 0.9])
    >>> print(labels["step_size"])
    [0.1  0.1  0.1  0.01 0.01 0.01]
    >>> jax.vmap(agent.init, in_axes=(0, None))(lanes, jax.random.key(0))
    AgentState(6 × 113 features)
    """
    check_names(axes, field_names(params))
    _, points = expand(axes)
    labels = {name: np.array([point[name] for point in points]) for name in axes}
    lanes = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(points), *jnp.shape(x))), params)
    if hasattr(lanes, "checked"):
        lanes = replace(lanes, labels).checked()
        for name in labels if hasattr(params, "check_variation") else ():
            params.check_variation(name, labels[name])  # type: ignore[attr-defined]
        return lanes, labels
    return replace(lanes, {name: jnp.asarray(v, jnp.float32) for name, v in labels.items()}), labels

"""Grids: every combination of some named values, or of listed settings."""

import dataclasses
import itertools
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError, check_names

Params = TypeVar("Params")
Label = bool | int | float | str
Axes = Mapping[str, Iterable[Any] | Mapping[Any, Mapping[str, Any]]]
Grid = Axes | Sequence[Mapping[str, Any]]
Listed = dict[str, dict[str, list[Label | None]]]
"""For each axis that is a list of settings, each name's value in each of them."""


def expand(grid: Grid) -> tuple[dict[str, list[Label]], list[dict[str, Any]], Listed]:
    """Returns each axis's labels, every point, and the listed values. The last axis is fastest."""
    if not isinstance(grid, Mapping):
        grid = list(grid) if np.iterable(grid) else []
        if not grid or not all(isinstance(setting, Mapping) for setting in grid):
            raise JaxgtError("the grid is neither a dict of axes nor a list of one or more dicts")
        grid = {"setting": grid}
    axes, choices, listed, owners = {}, [], Listed(), dict[str, str]()
    for axis, values in grid.items():
        if isinstance(values, Mapping):
            labels, settings = list(values), list(values.values())
            if not all(isinstance(setting, Mapping) for setting in settings):
                raise JaxgtError(f"axis {axis!r} must map each label to a dict of named values")
        elif isinstance(values, str) or not np.iterable(values):
            raise JaxgtError(f"axis {axis!r} is {values!r}; pass a list, such as [{values!r}]")
        elif (given := list(values)) and all(isinstance(value, Mapping) for value in given):
            settings = [{name: _plain(value) for name, value in each.items()} for each in given]
            labels, listed[axis] = list(range(len(settings))), _columns(settings)
        else:
            labels = [_plain(value) for value in given]
            settings = [{axis: label} for label in labels]
        axes[axis] = [_label(axis, label) for label in labels]
        if not labels or len(set(axes[axis])) < len(labels):
            raise JaxgtError(f"axis {axis!r} is {axes[axis]}; give one or more values, each once")
        for name in {name for setting in settings for name in setting}:
            if owners.setdefault(name, axis) != axis:
                raise JaxgtError(f"axes {owners[name]!r} and {axis!r} both set {name!r}; keep one")
        choices.append(settings)
    for name in axes.keys() & {name for columns in listed.values() for name in columns}:
        raise JaxgtError(f"{name!r} is an axis, and a name in a listed setting; rename the axis")
    points = [
        {name: value for setting in combination for name, value in setting.items()}
        for combination in itertools.product(*choices)
    ]
    return axes, points, listed


def _columns(settings: list[dict[str, Any]]) -> dict[str, list[Label | None]]:
    """Returns each name's values: None where a setting has none, and text for an object."""
    names = dict.fromkeys(name for setting in settings for name in setting)
    values = {name: [setting.get(name) for setting in settings] for name in names}
    return {n: [x if isinstance(x, Label | None) else repr(x) for x in values[n]] for n in names}


def label_names(axes: Iterable[str], listed: Listed) -> list[str]:
    """Returns the names that label a run: the axes, and those in listed settings."""
    return [*axes, *(name for columns in listed.values() for name in columns)]


def labels_at(
    axes: Mapping[str, list[Label]], listed: Listed, index: Iterable[int]
) -> dict[str, Any]:
    """Returns the labels and listed values at an index into the leading axes."""
    return {
        name: values[at]
        for (axis, labels), at in zip(axes.items(), index, strict=False)
        for name, values in ({axis: labels} | listed.get(axis, {})).items()
    }


def free_name(name: str, taken: Container[str]) -> str:
    """Returns a column's name, with an underscore after it if a label has it, as "steps" may."""
    return free_name(f"{name}_", taken) if name in taken else name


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
    points = expand(axes)[1]
    labels = {name: np.array([point[name] for point in points]) for name in axes}
    lanes = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(points), *jnp.shape(x))), params)
    if hasattr(lanes, "checked"):
        lanes = replace(lanes, labels).checked()
        for name in labels if hasattr(params, "check_variation") else ():
            params.check_variation(name, labels[name])  # type: ignore[attr-defined]
        return lanes, labels
    return replace(lanes, {name: jnp.asarray(v, jnp.float32) for name, v in labels.items()}), labels

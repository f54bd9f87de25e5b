"""Finds the places on a result's axes that labels name."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError
from jaxgt.study.grids import Label, Listed


def positions(
    axis: str, own: list[Label], listed: Listed, labels: Mapping[str, Any]
) -> int | list[int] | None:
    """Returns the places that `select` takes on an axis, or None if it takes them all."""
    columns = {n: values for n, values in listed.get(axis, {}).items() if n in labels}
    if axis not in labels and not columns:
        return None
    wanted = labels.get(axis, own)
    places = [_position(axis, own, label) for label in as_list(wanted)]
    for name, values in columns.items():
        allowed = as_list(labels[name])
        places = [at for at in places if values[at] in allowed]
        if not places:
            raise JaxgtError(f"no chosen setting on axis {axis!r} has {name}={labels[name]!r}")
    if not places or len(set(places)) < len(places):
        raise JaxgtError(f"{axis} is {wanted!r}; give one or more labels, each once")
    return places if is_list(wanted) else places[0]


def is_list(labels: Any) -> bool:
    return np.iterable(labels) and not isinstance(labels, str)


def as_list(labels: Any) -> list[Any]:
    return list(labels) if is_list(labels) else [labels]


def _position(axis: str, labels: list[Label], label: Label) -> int:
    if label in labels:
        return labels.index(label)
    # `np.arange(0, 1, 0.1)` has 0.30000000000000004, and no 0.3.
    floats = {at: x for at, x in enumerate(labels) if isinstance(x, float) and math.isfinite(x)}
    if floats and isinstance(label, numbers.Real):
        tolerances = {"rel_tol": 1e-6, "abs_tol": 1e-14 * max(map(abs, floats.values()))}
        near = [at for at, x in floats.items() if math.isclose(x, label, **tolerances)]
        if len(near) == 1:
            return near[0]
    raise JaxgtError(f"axis {axis!r} has no {label!r}; use one of {labels}")


def take(values: NDArray[Any], at: int | list[int], axis: int) -> NDArray[Any]:
    """Indexes one axis. If it has length 1, all its labels share that entry, and still do."""
    if values.shape[axis] == 1:
        at = 0 if isinstance(at, int) else [0]
    return values[(*[slice(None)] * axis, at, ...)]

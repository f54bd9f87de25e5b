"""Turns a result's arrays into the single numbers that tables and plots want."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError

if TYPE_CHECKING:
    from jaxgt.study.result import Result

_MOST_COLUMNS = 100  # of an array that was not asked for by name


def narrow(result: "Result", names: Iterable[str], leading: int) -> list[str]:
    """Returns the arrays that have few enough entries, past their leading axes, for a table."""
    return [name for name in names if math.prod(result[name].shape[leading:]) <= _MOST_COLUMNS]


def entries(name: str, values: Any, leading: int) -> dict[str, NDArray[Any]]:
    """Returns each entry of an array past its leading axes, as NAME[0], NAME[1] and so on."""
    array = np.asarray(values)
    places = np.ndindex(array.shape[leading:])
    return {name + (str(list(at)) if at else ""): array[(..., *at)] for at in places}


def over_seeds(result: "Result") -> dict[str, NDArray[Any]]:
    """Returns how many seeds each setting has, and how many of them diverged."""
    diverged, axis = result["diverged"], -1 if "seed" in result.axes else ()
    return {"seeds": np.ones_like(diverged).sum(axis), "diverged": diverged.sum(axis)}


def summarised(result: "Result", name: str) -> dict[str, NDArray[Any]]:
    """Returns a total's mean, standard error and median, under their headings in a table."""
    return dict(zip((name, f"{name}_se", f"{name}_median"), result.summary(name), strict=True))


def one_for_each_run(result: "Result", values: str | NDArray[Any]) -> NDArray[Any]:
    """Returns a named or given array, if it has one number for each run."""
    array = result[values] if isinstance(values, str) else np.asarray(values)
    if array.shape == result.shape:
        return array
    if isinstance(values, str):
        raise JaxgtError(
            f"{values!r} is no total, but has several numbers for each run; pass one, as "
            f"result[{values!r}][..., -1]"
        )
    raise JaxgtError(f"got shape {array.shape}; pass a number for each run, {result.shape}")

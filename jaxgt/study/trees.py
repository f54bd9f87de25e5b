"""Pytrees as flat dictionaries of plain arrays, and objects as JSON."""

import dataclasses
import functools
import hashlib
import inspect
import json
from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxgt.checks import JaxgtError

T = TypeVar("T")


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def to_named(tree: Any, prefix: str = "") -> dict[str, Any]:
    """Each leaf under its path, such as "_learner.weights". A random key becomes its data."""
    named = {}
    for path, leaf in jax.tree.leaves_with_path(tree):
        name = prefix + jax.tree_util.keystr(path, simple=True, separator=".")
        if name in named:
            raise JaxgtError(f"two leaves of a pytree are both called {name!r}; rename one")
        named[name] = jax.random.key_data(leaf) if _is_key(leaf) else leaf
    return named


def from_named(named: Mapping[str, Any], like: T, prefix: str = "") -> T:
    """The inverse of `to_named`. The leaves of `like` may be mere shapes."""

    def restore(path: Any, leaf: Any) -> Any:
        value = jnp.asarray(named[prefix + jax.tree_util.keystr(path, simple=True, separator=".")])
        return jax.random.wrap_key_data(value, dtype=leaf.dtype) if _is_key(leaf) else value

    tree: T = jax.tree.map_with_path(restore, like)
    return tree


def under(prefix: str, named: Mapping[str, T]) -> dict[str, T]:
    """The entries whose names start with the prefix, without it."""
    return {name.removeprefix(prefix): v for name, v in named.items() if name.startswith(prefix)}


def as_json(value: Any) -> Any:
    """A value as JSON that is the same in every process, and differs when a setting does."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float | np.generic | np.ndarray | jax.Array):
        return _array_as_json(np.asarray(to_named(value)[""]))
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return as_json(value._asdict())
    if isinstance(value, Mapping):
        return {str(name): as_json(item) for name, item in value.items()}
    if isinstance(value, tuple | list | range):
        return [as_json(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((as_json(item) for item in value), key=json.dumps)
    if isinstance(value, functools.partial):
        return as_json([value.func, value.args, value.keywords])
    if inspect.ismethod(value):
        return as_json([value.__self__, value.__name__])
    if inspect.isfunction(value):
        return _function_as_json(value)
    if inspect.iscode(value):
        return as_json([value.co_code.hex(), value.co_names, value.co_consts])
    if hasattr(value, "__qualname__"):  # a class, or a compiled function
        return value.__qualname__
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        fields = getattr(value, "__dict__", None) or {"text": str(value).split(" at 0x")[0]}
    name = getattr(value, "name", None)
    return {"type": type(value).__qualname__} | as_json({"name": name} | fields if name else fields)


def _array_as_json(array: np.ndarray[Any, Any]) -> Any:
    if array.ndim or array.dtype.kind not in "biufU":
        content = hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()
        return {"shape": list(array.shape), "dtype": str(array.dtype), "sha256": content}
    if array.dtype.kind != "f":
        return array.item()
    shortest = str(array[()])  # 0.01, not float32's 0.009999999776
    return float(shortest) if np.isfinite(array) else shortest


def _function_as_json(function: Any) -> Any:
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    captured = [value for value in captured if value is not function]
    values = [captured, function.__defaults__, function.__kwdefaults__]
    return {
        "function": function.__qualname__,
        "values": as_json(values),
        "code": fingerprint(as_json(function.__code__)),
    }


def fingerprint(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:20]

"""Settings as the JSON that files record, for people to read and for `load_agent` to rebuild.

Format version 1 found runs by a hash of this JSON, so it must not change. It does not tell all of a
user's objects apart: `study/identity.py` does.
"""

import dataclasses
import functools
import hashlib
import inspect
import json
import pickle
import sys
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

import jax
import numpy as np

from jaxgt.io.migrations import MIGRATED_TYPES, migrate
from jaxgt.io.names import STORED, stored_field, stored_fields, stored_name, to_named


def fingerprint(description: Any) -> str:
    """Returns a short hash of some JSON."""
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:20]


def as_json(value: Any, _within: tuple[int, ...] = ()) -> Any:
    """Describes any value as JSON. `_within` has the ids of its containers, to stop at a cycle."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float | np.generic | np.ndarray | jax.Array):
        return array_as_json(np.asarray(to_named(value)[""]))
    if id(value) in _within:
        return "itself"
    inner = functools.partial(as_json, _within=(*_within, id(value)))
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return inner({stored_field(value, name): item for name, item in value._asdict().items()})
    if isinstance(value, Mapping):
        return {str(name): inner(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=json.dumps)
    if isinstance(value, functools.partial):
        return inner([value.func, value.args, value.keywords])
    if inspect.ismethod(value):
        return inner([value.__self__, value.__name__])
    if inspect.isfunction(value):
        code = fingerprint(as_json(value.__code__))
        return {"function": stored_name(value), "values": inner(_read_by(value)), "code": code}
    if inspect.iscode(value):
        return inner([value.co_code.hex(), value.co_names, value.co_consts])
    if inspect.ismodule(value):
        return value.__name__
    if callable(value) and hasattr(value, "__wrapped__"):  # jitted, for one
        return inner(value.__wrapped__)
    if hasattr(value, "__qualname__"):  # a class, or a built-in function
        return stored_name(value)
    return {"type": stored_name(type(value))} | inner(_fields_of(value))


def from_json(description: Any) -> Any:
    """Rebuilds what is made of our own classes alone. Nothing that a file names is imported."""
    if isinstance(description, list):
        return tuple(map(from_json, description))
    if not isinstance(description, dict):
        return description
    for kind, (name, renamed) in STORED.items():
        if name == description.get("type") and dataclasses.is_dataclass(kind):
            names = {f.name: renamed.get(f.name, f.name) for f in dataclasses.fields(kind)}
            given = {own: from_json(description[n]) for own, n in names.items() if n in description}
            return kind(**given)  # type: ignore[operator]
    raise TypeError(description.get("type"))


def is_this_python(versions: Mapping[str, str]) -> bool:
    """Returns whether a file's bytecode can be compared with ours."""
    return versions["python"].startswith("{}.{}.".format(*sys.version_info))


def outline(description: Any, same_python: bool) -> Any:
    """Returns the JSON without what an upgrade changes, to compare a file's with today's.

    That is the code of our own functions, another Python's bytecode, and a state's old paths.
    """
    if isinstance(description, list):
        return [outline(each, same_python) for each in description]
    if not isinstance(description, dict):
        return description
    if description.get("type") in MIGRATED_TYPES:
        return as_json(migrate(dict(_leaves(description | {"type": ""}, "state")), version=1))
    if description.keys() == {"function", "values", "code"}:
        name, (captured, _, *defaults) = description["function"], description["values"]
        if any(name == stored.name for stored in STORED.values()):
            description = {name: [captured, defaults]}
        elif not same_python:
            description = {name: description["values"]}
    return {name: outline(each, same_python) for name, each in description.items()}


def _leaves(description: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yields the description of each of a state's arrays, under its path."""
    children = dict(enumerate(description)) if isinstance(description, list) else description
    if isinstance(children, dict) and "sha256" not in children:
        for name, child in children.items():
            yield from _leaves(child, f"{path}.{name}")
    else:
        yield path, description


def array_as_json(array: np.ndarray[Any, Any]) -> Any:
    """Returns a scalar as itself, and any other array as its shape, dtype and hash."""
    if array.dtype == object:
        return as_json(array.tolist())
    if array.ndim or array.dtype.kind not in "biufU":
        content = hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()
        return {"shape": list(array.shape), "dtype": str(array.dtype), "sha256": content}
    if array.dtype.kind != "f":
        return array.item()
    shortest = str(array[()])  # 0.01, not float32's 0.009999999776
    return float(shortest) if np.isfinite(array) else shortest


def _fields_of(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        fields = stored_fields(value)
    elif hasattr(value, "__dict__"):
        fields = vars(value)
    else:
        try:  # only to hash it: nothing is ever unpickled
            fields = {"sha256": hashlib.sha256(pickle.dumps(value, protocol=4)).hexdigest()}
        except (pickle.PicklingError, TypeError, AttributeError):
            fields = {}  # a lock or the like, which holds no setting
    name = getattr(value, "name", None)
    return {"name": name} | fields if isinstance(name, str) else fields


def _read_by(function: Any) -> list[Any]:
    """Returns its closure, the globals that it names (but no imported function), and defaults."""
    # JAX's own globals are caches and configuration, which differ from one process to the next.
    in_jax = str(function.__globals__.get("__name__")).partition(".")[0] == "jax"
    names = {name for code in nested_code(function.__code__) for name in code.co_names}
    named = {} if in_jax else {n: v for n, v in function.__globals__.items() if n in names}
    own = {
        name: value
        for name, value in named.items()
        if not inspect.isroutine(value) or value.__module__ == function.__module__
    }
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    return [captured, own, function.__defaults__, function.__kwdefaults__]


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yields a function's code, and that of all that it defines."""
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from nested_code(constant)

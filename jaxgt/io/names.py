"""The names that classes and their fields have in files, which never follow a rename in Python."""

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import starmap
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError

T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]


class StoredName(NamedTuple):
    name: str
    fields: dict[str, str]  # from each field's name in Python to its name in files


STORED: dict[Any, StoredName] = {}
ADDED = {"added": True}
"""Metadata of a field that came after a release. Files leave it out while it has its default."""


def stored(name: str, fields: str = "") -> Callable[[T], T]:
    """Fixes what files call a class or function, so that it can be renamed in Python.

    A study identifies what is stored by this name and not by its code, so it must keep its released
    behaviour.

    Args:
        name: its name in files.
        fields: its fields' names in files, in order and between spaces. A public class lists none,
            since its fields are never renamed.
    """

    def register(definition: T) -> T:
        names = zip(_fields_of(definition), fields.split(), strict=True) if fields else ()
        STORED[definition] = StoredName(name, dict(names))
        return definition

    return register


def _fields_of(definition: Any) -> list[str]:
    return getattr(definition, "_fields", None) or [f.name for f in dataclasses.fields(definition)]


def stored_name(definition: Any) -> str:
    """Returns the name in files of a class or function."""
    is_stored = isinstance(definition, Hashable) and definition in STORED
    return STORED[definition].name if is_stored else str(definition.__qualname__)


def stored_fields(instance: Any) -> dict[str, Any]:
    """Returns a dataclass's fields under their names in files."""
    values = ((field, getattr(instance, field.name)) for field in dataclasses.fields(instance))
    return {
        stored_field(instance, field.name): value
        for field, value in values
        if field.metadata != ADDED or value != field.default
    }


def stored_field(owner: Any, field: str) -> str:
    """Returns the name in files of one of an object's fields."""
    return STORED[type(owner)].fields.get(field, field) if type(owner) in STORED else field


def is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _is_bytes(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.type is np.void


def _named_leaves(node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    for keys, child in jax.tree.leaves_with_path(node, is_leaf=lambda each: each is not node):
        if keys:
            field = stored_field(node, jax.tree_util.keystr(keys, simple=True))
            yield from _named_leaves(child, (*path, field))
        else:
            yield ".".join(path), child


def to_named(tree: Any, prefix: str = "") -> dict[str, Any]:
    """Returns each leaf under its stored path, such as "bank.gates". A key becomes its data."""
    named = {}
    for name, leaf in _named_leaves(tree):
        if prefix + name in named:
            raise JaxgtError(f"two leaves of a pytree are both called {name!r}; rename one")
        named[prefix + name] = jax.random.key_data(leaf) if is_key(leaf) else leaf
    return named


def from_named(named: Mapping[str, Any], like: T, prefix: str = "") -> T:
    """Inverts `to_named`. The leaves of `like` may be mere shapes."""

    def restore(name: str, leaf: Any) -> Any:
        saved = named[prefix + name]  # a file of version 1 has a bfloat16 as bare bytes
        value = jnp.asarray(saved.view(leaf.dtype) if _is_bytes(saved) else saved)
        return jax.random.wrap_key_data(value, dtype=leaf.dtype) if is_key(leaf) else value

    tree: T = jax.tree.unflatten(jax.tree.structure(like), starmap(restore, _named_leaves(like)))
    return tree


def under(prefix: str, named: Mapping[str, T]) -> dict[str, T]:
    """Returns the entries whose names start with the prefix, without it."""
    return {name.removeprefix(prefix): v for name, v in named.items() if name.startswith(prefix)}

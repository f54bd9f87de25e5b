"""Pytrees as flat dictionaries of plain arrays."""

from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxgt.checks import JaxgtError

T = TypeVar("T")


def is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def to_named(tree: Any, prefix: str = "") -> dict[str, Any]:
    """Each leaf under its path, such as "_learner.weights". A random key becomes its data."""
    named = {}
    for path, leaf in jax.tree.leaves_with_path(tree):
        name = prefix + jax.tree_util.keystr(path, simple=True, separator=".")
        if name in named:
            raise JaxgtError(f"two leaves of a pytree are both called {name!r}; rename one")
        named[name] = jax.random.key_data(leaf) if is_key(leaf) else leaf
    return named


def from_named(named: Mapping[str, Any], like: T, prefix: str = "") -> T:
    """The inverse of `to_named`. The leaves of `like` may be mere shapes."""

    def restore(path: Any, leaf: Any) -> Any:
        value = jnp.asarray(named[prefix + jax.tree_util.keystr(path, simple=True, separator=".")])
        return jax.random.wrap_key_data(value, dtype=leaf.dtype) if is_key(leaf) else value

    tree: T = jax.tree.map_with_path(restore, like)
    return tree


def under(prefix: str, named: Mapping[str, T]) -> dict[str, T]:
    """The entries whose names start with the prefix, without it."""
    return {name.removeprefix(prefix): v for name, v in named.items() if name.startswith(prefix)}

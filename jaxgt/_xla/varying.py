"""Types under `jax.shard_map`, which records the mesh axes along which each array varies.

A loop's carry must keep its type, and a cond's branches must agree on theirs. An array that starts
as zeros varies along nothing, but after a step it varies as the key, params and data do.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
from jax import lax

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])


def varying_as(tree: T, *others: Any) -> T:
    """Casts each leaf to vary along every axis that any leaf of the tree or the others does."""
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return tree
    return _along(_axes_of((tree, others)), tree)


def shardable(method: Method) -> Method:
    """Makes a method's arguments and results all vary alike.

    A first state is made before any data is seen. If nothing that it is made from varies, the data
    presumably will, so it varies along every axis.
    """
    starts = method.__name__ in ("init", "reset")

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        every_axis = jax.sharding.get_abstract_mesh().manual_axes
        if not every_axis:
            return method(self, *args, **kwargs)
        axes = _axes_of((args, kwargs)) or frozenset(every_axis if starts else ())
        return _along(axes, method(self, *_along(axes, args), **_along(axes, kwargs)))

    return cast(Method, call)


def _axes_of(tree: Any) -> frozenset[Any]:
    arrays = (leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array))
    return frozenset().union(*(jax.typeof(array).manual_axis_type.varying for array in arrays))


def _along(axes: frozenset[Any], tree: T) -> T:
    def widen(leaf: Any) -> Any:
        missing = axes - _axes_of(leaf)
        if missing and isinstance(leaf, jax.Array):
            return lax.pcast(leaf, tuple(missing), to="varying")
        return leaf

    widened: T = jax.tree.map(widen, tree)
    return widened

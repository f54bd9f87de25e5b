"""A host's weights, as the search uses them: to find utilities, and to reset replaced rows."""

from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt.checks import JaxgtError
from jaxgt.io.names import stored

T = TypeVar("T")
Path = str | tuple[str | int, ...]
_MEMORY = 10_000  # steps


@stored("Moments", "seen mean variance")
class RunningMoments(NamedTuple):
    """The running mean and variance of each feature."""

    seen: Array
    mean: Array
    variance: Array

    @classmethod
    def zeros(cls, size: int) -> "RunningMoments":
        return cls(*(jnp.zeros(size, jnp.float32) for _ in cls._fields))

    def adapt(self, features: Array) -> "RunningMoments":
        seen = jnp.minimum(self.seen + 1, _MEMORY)
        rate, deviation = 1 / seen, lax.stop_gradient(features) - self.mean
        variance = (1 - rate) * (self.variance + rate * deviation**2)
        return RunningMoments(seen, self.mean + rate * deviation, variance)

    def forget(self, slots: Array) -> "RunningMoments":
        return RunningMoments(*(jnp.where(slots, 0, values) for values in self))


def as_shares(utility: Array) -> Array:
    """Returns each row's share but the bias's. What is negative or not finite counts as 0."""
    utility = jnp.where(jnp.isfinite(utility) & (utility > 0), utility, 0)[:-1]
    whole = jnp.sum(utility)
    return utility / jnp.where(whole > 0, whole, 1)


def utility_of(weights: Any, axis: int, variance: Array) -> Array:
    """Returns each feature's variance times its squared weights, with each array normalised."""
    utility = jnp.zeros_like(variance)
    for path, leaf in jax.tree.leaves_with_path(weights):
        if not _runs_over(leaf, axis, len(variance)):
            raise JaxgtError(
                f"weights{jax.tree_util.keystr(path)} has shape {jnp.shape(leaf)}, and not the "
                f"{len(variance)} features on axis {axis}; pass only the weights that read the "
                "features, and their axis"
            )
        rows = jnp.moveaxis(leaf, axis, 0).reshape(len(variance), -1).astype(jnp.float32)
        utility += jnp.append(as_shares(variance * jnp.sum(rows**2, axis=1)), 0)
    return utility


def _runs_over(leaf: Any, axis: int, size: int) -> bool:
    is_array = isinstance(leaf, Array | np.ndarray)
    return is_array and -leaf.ndim <= axis < leaf.ndim and leaf.shape[axis] == size


def _named(tree: Any, end: Path) -> set[str]:
    """Returns the leaves whose paths end so: in JAX's spelling if any does, or else key by key."""
    paths = {jax.tree_util.keystr(path): path for path, _ in jax.tree.leaves_with_path(tree)}
    if isinstance(end, str) and (names := {name for name in paths if name.endswith(end)}):
        return names

    def by_keys(spelt: str) -> str:
        return "/" + spelt.replace(".", "/").strip("/")

    ending = by_keys(end if isinstance(end, str) else "/".join(map(str, end)))
    return {
        name
        for name, path in paths.items()
        # Flax NNX keeps each array in a `.value`.
        if by_keys(jax.tree_util.keystr(path, simple=True, separator="/")).endswith(
            (ending, f"{ending}/value")
        )
    }


def reset_rows(
    tree: T,
    replaced: Array,
    *,
    axis: int = 0,
    where: Path | list[Path] | None = None,
    to: T | None = None,
) -> T:
    """Zeroes the rows of replaced features throughout a pytree of weights or optimiser state.

    Call it after a search, so that a new feature does not inherit the old one's weights,
    eligibility traces or moments.

    Args:
        tree: any pytree. Its arrays that have `len(replaced)` entries along `axis` are reset.
        replaced: bool[features], from the `search` of a `Memory` or a `StateBuilder`.
        axis: the axis that runs over the features. It is 0 for `features @ weights` and for Flax,
            and -1 for equinox.
        where: restricts the reset to arrays whose paths end this way, such as "layers[0].weight",
            "params/Dense_0/kernel" or `("params", "Dense_0", "kernel")`. It may be a list of such
            endings. You need it if another layer is as wide as the features.
        to: a pytree like `tree` from which to take the new rows, for an optimiser whose state does
            not start at 0.

    Returns:
        A pytree like `tree`, with those rows reset and all else kept.

    Raises:
        JaxgtError: if no array matches, or if `where` is not given and some array has the number of
            features on another axis.

    >>> import jax.numpy as jnp, optax, jaxgt
    >>> weights = {"first": jnp.ones((3, 2)), "second": jnp.ones(2)}
    >>> moments = optax.adam(0.1).init(weights)
    >>> weights, moments = jaxgt.reset_rows((weights, moments), jnp.array([False, True, False]))
    >>> print(weights["first"][:, 0], weights["second"])
    [1. 0. 1.] [1. 1.]
    """
    replaced = jnp.asarray(replaced)
    if replaced.dtype != bool or replaced.ndim != 1:
        raise JaxgtError("replaced is not a vector of bools; pass what search returned")
    size, found = len(replaced), set[str]()
    ends = [] if where is None else where if isinstance(where, list) else [where]
    named = {end: _named(tree, end) for end in ends}

    def reset(path: Any, leaf: Any, fresh: Any = 0) -> Any:
        name = jax.tree_util.keystr(path)
        if where is None and isinstance(leaf, Array | np.ndarray):
            if leaf.shape.count(size) > _runs_over(leaf, axis, size):
                raise JaxgtError(
                    f"tree{name} has shape {leaf.shape}, with {size}, the number of features, on "
                    f"an axis other than {axis}; pass the right axis, or name the arrays with where"
                )
        elif where is not None and not any(name in names for names in named.values()):
            return leaf
        if not _runs_over(leaf, axis, size):
            return leaf
        found.add(name)
        others = [a for a in range(leaf.ndim) if a != axis % leaf.ndim]
        fresh = jnp.asarray(fresh, jnp.result_type(leaf))
        return jnp.where(jnp.expand_dims(replaced, others), fresh, leaf)

    result: T = jax.tree.map_with_path(reset, tree, *([] if to is None else [to]))
    missing = [end for end, names in named.items() if not names & found]
    if missing or not found:
        which = f"no array whose path ends with {missing[0]!r}" if missing else "no array"
        raise JaxgtError(
            f"{which} has {size} rows on axis {axis}; pass the weights that read the features"
        )
    return result

"""Control flow that skips work on a CPU and stays branch-free on an accelerator.

A GPU reports each data-dependent loop condition to the host, which costs more than the work saved.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxgt._xla.varying import varying_as

T = TypeVar("T")


def by_platform(*, cpu: Callable[[], T], accelerator: Callable[[], T]) -> T:
    """Runs one of two equivalent computations, chosen when the program is lowered."""
    result: T = lax.platform_dependent(cpu=cpu, default=accelerator)
    return result


def select(condition: Array | bool, if_true: T, if_false: T) -> T:
    """Applies `jnp.where` over two pytrees."""
    chosen: T = jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
    return chosen


def select_rows(masks: Any, if_true: T, if_false: T) -> T:
    """Selects along each array's first axis. `masks` is one vector, or a prefix tree of them."""

    def where(mask: Array, a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(mask, range(1, b.ndim)), a, b)

    def under(mask: Array, a: Any, b: Any) -> Any:
        return jax.tree.map(functools.partial(where, mask), a, b)

    chosen: T = jax.tree.map(under, masks, if_true, if_false)
    return chosen


def run_if(due: Array | bool, update: Callable[..., T], value: T, *operands: Any) -> T:
    """Returns `update(value, *operands)` if due, else `value`. No gradient passes through.

    Under `vmap`, `lax.cond` would run `update` at every step. A loop that runs at most once is
    skipped whenever no lane needs it. `update` must take every array that it reads as an operand:
    the loop has no reverse mode, and XLA lifts work on anything else out of it.
    """
    value, operands = lax.stop_gradient((value, operands))
    if isinstance(due, bool):
        return update(value, *operands) if due else value
    value, update = varying_as(value, due, operands), _keeping_types(update)
    traced_once = jax.jit(update)
    return by_platform(
        cpu=lambda: _at_most_once(traced_once, due, value, operands),
        accelerator=lambda: select(due, traced_once(value, *operands), value),
    )


def run_rarely(due: Array, update: Callable[..., T], value: T, *operands: Any) -> T:
    """Returns `update(value, *operands)` if due, else `value`, and lets gradients pass.

    Unlike `run_if`, it skips the update on accelerators too, which pays only if it is rarely due.
    """
    value, update = varying_as(value, due, operands), _keeping_types(update)
    skipping = jax.custom_jvp(functools.partial(_at_most_once, update))

    @skipping.defjvp
    def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> Any:
        def branch(value: T, operands: Any) -> Any:
            return lax.cond(primals[0], update, lambda value, *_: value, value, *operands)

        return jax.jvp(branch, primals[1:], tangents[1:])

    result: T = skipping(due, value, operands)
    return result


def run_heavy(due: Array, update: Callable[..., T], value: T, *operands: Any) -> T:
    """Does what `run_rarely` does for a long update, through which no gradient passes.

    XLA lifts an update's constants out of its loop, into the caller's, where they would cost time
    at every step. It lifts nothing out of a branch.
    """

    def in_a_branch(*given: Any) -> Any:
        always = lax.optimization_barrier(np.True_)
        return lax.cond(always, _keeping_types(update), lambda value, *_: value, *given)

    def constant(*given: Any) -> Any:
        return in_a_branch(*lax.stop_gradient(given))

    return run_rarely(due, constant, value, *operands)


def _keeping_types(update: Callable[..., T]) -> Callable[..., T]:
    return lambda value, *operands: varying_as(update(value, *operands), value)


def _at_most_once(update: Callable[..., T], due: Array, value: T, operands: Any) -> T:
    def run(carry: tuple[Array, T]) -> tuple[Array, T]:
        again, tied = lax.optimization_barrier((carry[0], operands))
        return ~again, update(carry[1], *tied)

    return lax.while_loop(lambda carry: carry[0], run, varying_as((due, value)))[1]


def run_per_lane(due: Array, compute: Callable[..., T], idle: T, *operands: Any) -> T:
    """Returns `compute(*operands)` if due, else `idle`. Under `vmap`, a CPU takes lanes in turn.

    Code that is mostly scalars and branches gains nothing from a batch, and compiles twice as
    slowly for one. No gradient passes through.
    """
    traced_once = jax.jit(compute)
    due, idle, operands = varying_as((due, *lax.stop_gradient((idle, operands))))

    def lane(due: Array, idle: T, operands: Any) -> Any:
        return lax.cond(due, lambda: traced_once(*operands), lambda: idle)

    # The `cond` stays unbatched: under `shard_map`, batching changes the types of its constants.
    result: T = by_platform(
        cpu=lambda: sequential_vmap(lane)(due, idle, operands),
        accelerator=lambda: select(due, traced_once(*operands), idle),
    )
    return result


def in_turn(compute: Callable[..., T]) -> Callable[..., T]:
    """Returns a function that, under `vmap`, a CPU runs for one lane after another."""
    traced_once = jax.jit(compute)
    return lambda *given: by_platform(
        cpu=lambda: sequential_vmap(lambda *given: traced_once(*given))(*given),
        accelerator=lambda: traced_once(*given),
    )


def put(arrays: T, index: Array, values: T) -> T:
    """Writes each vector's value at `index`, unless that is negative. Use it in `run_per_lane`.

    Under `vmap` an indexed write is a scatter, which is slow, so an accelerator takes a mask.
    """

    def indexed(array: Array, value: Array) -> Array:
        place = jnp.maximum(index, 0)
        old = lax.dynamic_index_in_dim(array, place, allow_negative_indices=False)
        new = jnp.where(index < 0, old, value)
        return lax.dynamic_update_slice(array, new, (place,), allow_negative_indices=False)

    def masked(array: Array, value: Array) -> Array:
        return jnp.where(lax.iota(jnp.int32, len(array)) == index, value, array)

    result: T = by_platform(
        cpu=lambda: jax.tree.map(indexed, arrays, values),
        accelerator=lambda: jax.tree.map(masked, arrays, values),
    )
    return result


def unfused(compute: Callable[..., T], *operands: Any) -> T:
    """Returns `compute(*operands)`, which XLA's CPU backend may not fuse with its neighbours.

    Left alone, it copies a concatenation or a long scalar chain into each loop that reads it, and
    those loops no longer vectorise. Some versions drop an optimisation barrier just before they
    fuse, but by then it has kept this branch from being inlined.
    """
    traced_once = jax.jit(compute)

    def never(*operands: Any) -> Any:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(traced_once, *operands))

    def branch() -> T:
        result: T = lax.cond(lax.optimization_barrier(np.True_), traced_once, never, *operands)
        return result

    return by_platform(cpu=branch, accelerator=lambda: traced_once(*operands))


def settled(values: T) -> T:
    """Returns the arrays unchanged, but makes XLA's CPU backend compute and store them once.

    Left alone, it would fuse their computation into each reader, and so repeat it.
    """
    values = varying_as(values)

    def branch() -> T:  # as in `unfused`; branches that were alike would be merged
        always = lax.optimization_barrier(np.True_)
        result: T = lax.cond(always, lambda same: same, lax.optimization_barrier, values)
        return result

    return by_platform(cpu=branch, accelerator=lambda: values)


def join(*vectors: Array) -> Array:
    """Concatenates vectors, as a plain copy that XLA does not fuse into its readers."""
    return unfused(jnp.concatenate, [vector for vector in vectors if len(vector)])

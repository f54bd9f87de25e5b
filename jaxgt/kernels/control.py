"""Control flow that skips work on a CPU and stays branch-free on an accelerator.

A GPU reports each data-dependent loop condition to the host, which costs more than the work saved.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

T = TypeVar("T")


def by_platform(*, cpu: Callable[[], T], accelerator: Callable[[], T]) -> T:
    """One of two equivalent computations, chosen when the program is lowered."""
    result: T = lax.platform_dependent(cpu=cpu, default=accelerator)
    return result


def select(condition: Array, if_true: T, if_false: T) -> T:
    """`jnp.where` over two pytrees."""
    chosen: T = jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
    return chosen


def when(due: Array | bool, update: Callable[..., T], value: T, *operands: Any) -> T:
    """`update(value, *operands)` if due, else `value`. No gradient passes through.

    Under `vmap`, `lax.cond` would run `update` at every step. A loop that runs at most once is
    skipped whenever no lane needs it, but has no reverse mode, so `update` must take everything
    differentiable as an operand.
    """
    value, operands = lax.stop_gradient((value, operands))
    if isinstance(due, bool):
        return update(value, *operands) if due else value
    traced_once = jax.jit(lambda value: update(value, *operands))

    def loop_at_most_once() -> T:
        return lax.while_loop(
            lambda carry: carry[0],
            lambda carry: (jnp.zeros((), bool), traced_once(carry[1])),
            (due, value),
        )[1]

    return by_platform(
        cpu=loop_at_most_once, accelerator=lambda: select(due, traced_once(value), value)
    )


def apart(compute: Callable[..., T], *operands: Any) -> T:
    """`compute(*operands)`, which XLA's CPU backend may not fuse with what comes before or after.

    Left alone, it copies a concatenation or a long scalar chain into each loop that reads it, and
    those loops no longer vectorise. Some versions drop an optimisation barrier just before they
    fuse, but by then it has kept this branch from being inlined.
    """
    traced_once = jax.jit(compute)

    def branch() -> T:
        result: T = lax.cond(
            lax.optimization_barrier(np.True_),
            traced_once,
            lambda *operands: jax.tree.map(jnp.zeros_like, traced_once(*operands)),
            *operands,
        )
        return result

    return by_platform(cpu=branch, accelerator=lambda: traced_once(*operands))


def join(*vectors: Array) -> Array:
    """A concatenation that stays a plain copy."""
    return apart(jnp.concatenate, [vector for vector in vectors if len(vector)])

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
    skipped whenever no lane needs it. `update` must take every array that it reads as an operand:
    the loop has no reverse mode, and XLA lifts work on anything else out of it.
    """
    value, operands = lax.stop_gradient((value, operands))
    if isinstance(due, bool):
        return update(value, *operands) if due else value
    traced_once = jax.jit(lambda *arguments: update(*arguments))

    def run(carry: tuple[Array, T]) -> tuple[Array, T]:
        again, tied = lax.optimization_barrier((carry[0], operands))
        return ~again, traced_once(carry[1], *tied)

    return by_platform(
        cpu=lambda: lax.while_loop(lambda carry: carry[0], run, (due, value))[1],
        accelerator=lambda: select(due, traced_once(value, *operands), value),
    )


def apart(compute: Callable[..., T], *operands: Any) -> T:
    """`compute(*operands)`, which XLA's CPU backend may not fuse with what comes before or after.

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


def join(*vectors: Array) -> Array:
    """A concatenation that stays a plain copy."""
    return apart(jnp.concatenate, [vector for vector in vectors if len(vector)])

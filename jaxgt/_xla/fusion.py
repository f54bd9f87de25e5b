"""Keeping a step in one function on a CPU, where XLA would dispatch each operation by itself.

`configure_cpu` has XLA compile a whole loop as one function. From jaxlib 0.12.2, it declines a
loop with more than 64 array operations. So there we put on a call the mark that it would have put.
Those versions ignore the mark on a call that they cannot compile so, such as one that sorts.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata

from jaxgt._xla.control import by_platform
from jaxgt._xla.cpu import ONE_FUNCTION, declines_long_loops
from jaxgt._xla.varying import varying_as

T = TypeVar("T")

_enclosed = contextvars.ContextVar("enclosed", default=False)


@contextlib.contextmanager
def enclosed() -> Iterator[None]:
    """Tells the steps traced within that their whole loop is to be `fused`."""
    token = _enclosed.set(True)
    try:
        yield
    finally:
        _enclosed.reset(token)


def steps_need_fusing() -> bool:
    return declines_long_loops() and not _enclosed.get()


def _marked(compute: Callable[..., T], *operands: Any) -> T:
    result: T = set_xla_metadata(jax.jit(compute)(*operands), **ONE_FUNCTION)
    return result


def fused(compute: Callable[..., T], *operands: Any) -> T:
    """Runs a loop, `compute(*operands)`, as one function on a CPU, where XLA would not."""
    return _marked(compute, *operands) if declines_long_loops() else compute(*operands)


def one_function(compute: Callable[..., T], *operands: Any) -> T:
    """Runs many small operations as one function on a CPU, which compiles three times as fast.

    They must not sort or factorise, and a large matrix product among them would be slow.
    """
    result: T = fused_step(lambda _, *given: ((), compute(*given)), (), *operands)[1]
    return result


def fused_step(
    step: Callable[..., tuple[T, Any]], state: T, *operands: Any, small: bool = False
) -> tuple[T, Any]:
    """Runs a step that returns the next state and its outputs, as one function on a CPU.

    It is the body of a loop that runs once, or the copies that update the state would be left
    outside. Derivatives are of the plain step.

    Older versions of XLA fuse that loop themselves, but leave its start outside, at 0.5 µs a step.
    Our mark takes that in, but they fail on it if they have given a large sum to a library. So
    there it is only for a step that is `small`, and not batched.
    """
    traced_once = jax.jit(lambda *given: varying_as(step(*given), given))

    def in_place(state: T, *operands: Any) -> tuple[T, Any]:
        def run(carry: tuple[Any, Any]) -> tuple[Any, Any]:
            again, tied = lax.optimization_barrier((carry[0], operands))
            return ~again, traced_once(carry[1][0], *tied)

        outputs = jax.tree.map(jnp.zeros_like, traced_once.eval_shape(state, *operands)[1])
        start = varying_as((lax.optimization_barrier(np.True_), (state, outputs)), operands)
        return lax.while_loop(lambda carry: carry[0], run, start)[1]

    on_cpu: Callable[..., tuple[T, Any]] = functools.partial(fused, in_place)
    if small and not declines_long_loops():
        on_cpu = _unless_batched(functools.partial(_marked, in_place), in_place)

    @jax.custom_jvp
    def either(*given: Any) -> tuple[T, Any]:
        return by_platform(cpu=lambda: on_cpu(*given), accelerator=lambda: traced_once(*given))

    either.defjvp(functools.partial(jax.jvp, traced_once))
    return either(state, *operands)


def _unless_batched(alone: Callable[..., T], otherwise: Callable[..., T]) -> Callable[..., T]:
    either = custom_vmap(lambda *given: alone(*given))

    @either.def_vmap
    def _(size: int, batched: list[Any], *given: Any) -> tuple[T, Any]:
        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, tuple(batched))
        results = jax.vmap(otherwise, axes)(*given)
        return results, jax.tree.map(lambda _: True, results)

    return either

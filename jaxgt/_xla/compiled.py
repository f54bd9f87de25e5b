"""Decorators that jit an agent's methods.

Run eagerly, a step would compile each of its loops again at every call. Inside a caller's `jit` the
methods are inlined, so the program is the same.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax

from jaxgt._xla.fusion import fused_step, steps_need_fusing
from jaxgt._xla.varying import shardable

Method = TypeVar("Method", bound=Callable[..., Any])


def _split(keywords: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the static keywords, and the traced ones."""
    static = {n: value for n, value in keywords.items() if isinstance(value, bool) or n == "axis"}
    return static, {name: value for name, value in keywords.items() if name not in static}


def compiled(method: Method) -> Method:
    """Jits a method of a hashable object. A keyword that is a Python bool is static."""

    @functools.partial(jax.jit, static_argnums=(0, 1), inline=True)
    def run(self: Any, flags: tuple[Any, ...], *args: Any, **kwargs: Any) -> Any:
        return shardable(method)(self, *args, **dict(flags), **kwargs)

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        flags, traced = _split(kwargs)
        return run(self, tuple(sorted(flags.items())), *args, **traced)

    return cast(Method, call)


def fusing(step: Method) -> Method:
    """Keeps a `step(params, state, …)` fast in a user's own scan. See `fusion.py`."""

    @compiled
    def as_one_function(self: Any, params: Any, state: Any, *args: Any, **kwargs: Any) -> Any:
        flags, traced = _split(kwargs)

        def run(state: Any, params: Any, args: Any, traced: Any) -> Any:
            return step(self, params, state, *args, **flags, **traced)

        return fused_step(run, state, params, args, traced)

    @functools.wraps(step)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        fuses = steps_need_fusing() and _is_hashable(self)
        return (as_one_function if fuses else step)(self, *args, **kwargs)

    return cast(Method, call)


def _is_hashable(value: Any) -> bool:
    """Returns whether it can be static in `jit`; a user's problem that holds arrays cannot."""
    try:
        hash(value)
    except TypeError:
        return False
    return True


def broadcasting(function: Method) -> Method:
    """Allows implicit rank and dtype promotion in a function, even if the caller forbids it."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            return function(*args, **kwargs)

    return cast(Method, call)

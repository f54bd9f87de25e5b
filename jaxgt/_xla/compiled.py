"""Agents' methods compile themselves.

Run one operation at a time, a step would compile each of its loops again at every call. Inside a
caller's `jit` they are inlined, so the program is the same.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax

from jaxgt._xla.fusion import fused_step, steps_need_fusing
from jaxgt._xla.varying import shardable

Method = TypeVar("Method", bound=Callable[..., Any])


def _is_static(name: str, value: Any) -> bool:
    return isinstance(value, bool) or name == "axis"


def compiled(method: Method) -> Method:
    """Of a hashable object. A keyword that is a Python bool is static, so it costs nothing."""

    @functools.partial(jax.jit, static_argnums=(0, 1), inline=True)
    def run(self: Any, flags: tuple[tuple[str, int], ...], *args: Any, **kwargs: Any) -> Any:
        return shardable(method)(self, *args, **dict(flags), **kwargs)

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        flags = {name: value for name, value in kwargs.items() if _is_static(name, value)}
        traced = {name: value for name, value in kwargs.items() if name not in flags}
        return run(self, tuple(sorted(flags.items())), *args, **traced)

    return cast(Method, call)


def fusing(step: Method) -> Method:
    """Of a `step(params, state, …)` that a user may scan. See `_xla/fusion.py`."""

    @compiled
    def as_one_function(self: Any, params: Any, state: Any, *args: Any, **kwargs: Any) -> Any:
        flags = {name: value for name, value in kwargs.items() if _is_static(name, value)}
        traced = {name: value for name, value in kwargs.items() if name not in flags}

        def run(state: Any, params: Any, args: Any, traced: Any) -> Any:
            return step(self, params, state, *args, **flags, **traced)

        return fused_step(run, state, params, args, traced)

    @functools.wraps(step)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        fuses = steps_need_fusing() and _is_hashable(self)
        return (as_one_function if fuses else step)(self, *args, **kwargs)

    return cast(Method, call)


def _is_hashable(value: Any) -> bool:
    """A user's subclass of a problem may hold arrays."""
    try:
        hash(value)
    except TypeError:
        return False
    return True

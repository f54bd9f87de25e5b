"""Agents' methods compile themselves.

Run one operation at a time, a step would compile each of its loops again at every call. Inside a
caller's `jit` they are inlined, so the program is the same.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax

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

"""Checks on what callers pass in, with messages that name the cause and the remedy."""

import dataclasses
import difflib
import math
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

T = TypeVar("T")
MOST_SLOTS = 2**16  # a slot's index shares 31 bits with its random priority


class JaxgtError(ValueError):
    """Raised for bad input, or for a file that cannot be used.

    It is a `ValueError`. Its message is one line, which gives the cause and then the remedy.

    >>> import jaxgt
    >>> jaxgt.Agent(num_inputs=3).params(discount=1.5)
    Traceback (most recent call last):
    jaxgt.checks.JaxgtError: discount is 1.5; pass a number in [0, 1]
    """


class Range(NamedTuple):
    """The values that a parameter may take, ends included."""

    low: float
    high: float = math.inf
    whole: bool = False

    def __str__(self) -> str:
        kind = "a whole number" if self.whole else "a number"
        if self.low == -math.inf:
            return "a finite number"
        if self.high == math.inf:
            return f"{kind} of at least {self.low:g}"
        return f"{kind} in [{self.low:g}, {self.high:g}]"


UNIT = Range(0, 1)


def is_concrete(*values: Any) -> bool:
    """Returns whether none of the values is a tracer, so that they can be checked now."""
    return not any(isinstance(value, jax.core.Tracer) for value in values)


def checked(name: str, value: Any, allowed: Range) -> Array:
    """Returns the value as float32, checked unless it is traced."""
    if not is_concrete(value):
        return jnp.asarray(value, jnp.float32)
    given = np.asarray(value)
    if given.dtype.kind not in "biuf":
        raise JaxgtError(f"{name} is {value!r}; pass {allowed}")
    with np.errstate(over="ignore"):
        single = given.astype(np.float32)
    good = np.isfinite(single) & (given >= allowed.low) & (given <= allowed.high)
    if allowed.whole:
        good &= single == np.round(single)
    if not good.all():
        bad = float(given[~good][0])
        finite = ", and finite" * (bad == allowed.high == math.inf and allowed.low > -math.inf)
        raise JaxgtError(f"{name} is {bad:g}; pass {allowed}{finite}")
    with jax.ensure_compile_time_eval():  # so that it stays checkable inside `jit`
        return jnp.asarray(single)


def as_float32(params: T) -> T:
    """Casts params, which may have been changed by hand, as with `_replace(trace_capacity=3)`."""
    cast: T = jax.tree.map(lambda value: jnp.asarray(value, jnp.float32), params)
    return cast


def check_count(name: str, value: Any, low: int, high: float = math.inf) -> None:
    """Refuses a size, or another static integer, that is not in the range."""
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_integer or not low <= value <= high:
        raise JaxgtError(f"{name} is {value!r}; pass {Range(low, high, whole=True)} (an int)")


def check_number(name: str, value: Any) -> None:
    """Refuses a static number that is not finite. Unlike `checked`, it does not start JAX."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise JaxgtError(f"{name} is {value!r}; pass a finite number")


def check_switch(name: str, value: Any) -> bool:
    """Returns the value as a Python bool, and refuses one that is not equal to True or False."""
    if value not in (False, True):
        raise JaxgtError(f"{name} is {value!r}; pass True or False")
    return bool(value)


def check_names(names: Iterable[str], known: Iterable[str], what: str = "parameter") -> None:
    """Refuses a name that is not known, and suggests the nearest that is."""
    known = list(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            remedy = f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(known)}"
            raise JaxgtError(f"unknown {what} {name!r}; {remedy}")


def check_shape(value: Any, shape: tuple[int, ...], message: str) -> None:
    """Raises `JaxgtError` unless the value has the shape. In the message, {} is the one it has."""
    try:
        chex.assert_shape(value if hasattr(value, "shape") else jnp.asarray(value), shape)
    except AssertionError:
        raise JaxgtError(message.replace("{}", str(jnp.shape(value)))) from None


def check_one_stream(
    name: str, value: Any, shape: tuple[int, ...], remedy: str = "pass that shape"
) -> None:
    """Refuses a value that does not have the shape for one step of one stream."""
    cause = f"{name} has shape {{}}, but one step of one stream has {shape}"
    check_shape(value, shape, f"{cause}; {remedy}, and batch with jax.vmap")


def check_state(agent: Any, state: Any, like: Any) -> None:
    """Refuses a state that has not the class and the shapes of the agent's own."""
    shapes = [[jnp.shape(leaf) for leaf in jax.tree.leaves(each)] for each in (state, like)]
    if not isinstance(state, type(like)) or shapes[0] != shapes[1]:
        raise JaxgtError(
            f"{state} is not one state of this agent, {agent}; use its init, and batch with "
            "jax.vmap"
        )


def check_returned(what: str, value: Any, shape: tuple[int, ...]) -> None:
    """Refuses a value of the wrong shape from a user's generator or tester."""
    check_shape(value, shape, f"got shape {{}} for {what}; return shape {shape}")


def check_part(role: str, part: Any, protocol: type) -> None:
    """Refuses a part that lacks one of the protocol's methods, or that `jit` cannot hash."""
    methods = [name for name, each in vars(protocol).items() if callable(each) and name[0] != "_"]
    if isinstance(part, type) or not all(callable(getattr(part, m, None)) for m in methods):
        raise JaxgtError(f"the {role} is {part!r}; pass an object with {', '.join(methods)}")
    remedy = "make its class a dataclass with frozen=True, and tuples for lists"
    try:
        hash(part)
    except TypeError:
        raise JaxgtError(f"the {role} is not hashable; {remedy}") from None
    if dataclasses.is_dataclass(part):  # parts that compare equal share their compiled code
        hidden = set(getattr(part, "__dict__", ())) - {f.name for f in dataclasses.fields(part)}
        if hidden:
            raise JaxgtError(f"the {role}'s {min(hidden)!r} is not a field; {remedy}")


def check_key(key: Any) -> None:
    """Refuses anything but one random key, typed or raw."""
    is_typed = isinstance(key, Array) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    if not (jnp.ndim(key) == 0 if is_typed else jnp.ndim(key) == 1):
        raise JaxgtError("expected one random key; pass jax.random.key(0), and batch with jax.vmap")

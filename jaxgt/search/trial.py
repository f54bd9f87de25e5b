"""A trial of a user's generator, since a compiled scan cannot warn without becoming slow."""

import contextlib
import functools
import warnings
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt._xla.reductions import NONE
from jaxgt.base import FeatureGenerator
from jaxgt.features.layout import Layout
from jaxgt.search.context import GeneratorContext
from jaxgt.search.generator import Generator
from jaxgt.search.kinds import propose

_TRIALS = 256


def warn_of_drops(what: str, count: int) -> None:
    warnings.warn(
        f"all {count:,} proposals of {what} were out of range, so their slots stay empty; each "
        "must read live rows, and have numbers within the limits that docs/parts.md gives",
        stacklevel=3,
    )


def try_generators(layout: Layout, generator: FeatureGenerator) -> None:
    """Warns of each pool for which a user's code proposes nothing that is in range."""
    for what in _hopeless(layout, cast(Any, generator)):
        warn_of_drops(what, _TRIALS)


@functools.lru_cache
def _hopeless(layout: Layout, generator: Any) -> list[str]:
    def is_users(method: str) -> bool:
        return getattr(type(generator), method, None) is not getattr(Generator, method)

    def in_range(seed: Array) -> dict[str, Array]:
        key, step_key = jax.random.split(jax.random.key(seed))
        context, found = GeneratorContext.made_up(layout, step_key), {}
        if layout.num_traces and is_users("trace"):
            first = GeneratorContext.made_up(layout, step_key, first_live=layout.num_traces)
            found["traces"] = generator.trace(key, first).is_in_range(layout, first.live)
        if layout.num_imprints and is_users("imprint"):
            pattern, gate = generator.imprint(key, context)
            found["imprints"] = jnp.any(pattern) & (gate >= NONE) & (gate < layout.num_traces)
        return found | {type(k).__name__: propose(k, key, context)[2] for k in layout.kinds}

    # Code that fails here fails again in `step`, which is where its caller expects it.
    with contextlib.suppress(Exception), jax.ensure_compile_time_eval():
        if layout.kinds or is_users("trace") or is_users("imprint"):
            found = jax.jit(lambda seeds: jax.lax.map(in_range, seeds))(jnp.arange(_TRIALS))
            return [what for what, good in found.items() if not good.any()]
    return []

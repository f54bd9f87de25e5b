"""A dry run of a user's generator, since a compiled scan cannot warn without becoming slow."""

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

_PROPOSALS = 256


def warn_of_drops(proposals: str, stacklevel: int) -> None:
    warnings.warn(
        f"{proposals} were out of range, so their slots stay empty; each must read live rows and "
        "have finite numbers, a trace a decay in [0, 1], a timer a context.edge(row) as its start "
        "and a width above 0, and an imprint at least one input",
        stacklevel=stacklevel,
    )


def dry_run(layout: Layout, generator: FeatureGenerator) -> None:
    """Warns of each pool for which a user's code proposes nothing that is in range."""
    for what in _always_dropped(layout, cast(Any, generator)):
        warn_of_drops(f"in a dry run, all {_PROPOSALS} proposals of {what}", stacklevel=5)


@functools.lru_cache
def _always_dropped(layout: Layout, generator: Any) -> list[str]:
    def is_users(method: str) -> bool:
        return getattr(type(generator), method, None) is not getattr(Generator, method)

    def in_range(seed: Array) -> dict[str, Array]:
        key, step_key = jax.random.split(jax.random.key(seed))
        context, found = GeneratorContext.synthetic(layout, step_key), {}
        if layout.num_traces and is_users("trace"):
            first = GeneratorContext.synthetic(layout, step_key, first_live=layout.num_traces)
            found["traces"] = generator.trace(key, first).is_in_range(layout, first.live)
        if layout.num_imprints and is_users("imprint"):
            pattern, gate = generator.imprint(key, context)
            found["imprints"] = jnp.any(pattern) & (gate >= NONE) & (gate < layout.num_traces)
        return found | {type(k).__name__: propose(k, key, context)[2] for k in layout.kinds}

    # Code that fails here fails again in `step`, which is where its caller expects it.
    with contextlib.suppress(Exception), jax.ensure_compile_time_eval():
        if layout.kinds or is_users("trace") or is_users("imprint"):
            found = jax.jit(lambda seeds: jax.lax.map(in_range, seeds))(jnp.arange(_PROPOSALS))
            return [what for what, good in found.items() if not good.any()]
    return []

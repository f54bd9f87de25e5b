"""A round of the search in the pool of an added kind."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.control import select_rows
from jaxgt._xla.reductions import NONE, positions
from jaxgt._xla.varying import varying_as
from jaxgt.base import FeatureKind, FeatureScores, FeatureTester, Params
from jaxgt.checks import JaxgtError
from jaxgt.features.kinds import KindPool
from jaxgt.features.layout import Layout
from jaxgt.search.context import GeneratorContext
from jaxgt.search.stats import FILLS_PER_ROUND, PoolStats, SlotStats, next_slot, saturating_add


def propose(kind: FeatureKind, key: Array, context: GeneratorContext) -> tuple[Array, Any, Array]:
    """Returns a new feature's sources and numbers, and whether they are in range."""
    proposal = kind.propose(key, context)
    is_pair = isinstance(proposal, tuple) and len(proposal) == 2
    sources = jnp.asarray(proposal[0] if is_pair else 0.0)
    if sources.ndim != 1 or (sources.size and not jnp.issubdtype(sources.dtype, jnp.integer)):
        raise JaxgtError(
            f"{type(kind).__name__}.propose must return (sources, numbers), where the sources are "
            "a vector of integer rows"
        )
    sources, numbers = sources.astype(jnp.int32), jax.tree.map(jnp.asarray, proposal[1])
    reads = (sources >= 0) & (sources < len(context.live)) & context.live[sources]
    checks = [reads, *map(jnp.isfinite, jax.tree.leaves(numbers))]
    return sources, numbers, jnp.all(jnp.stack([jnp.all(c) for c in checks]))


def empty_pool(kind: FeatureKind, layout: Layout) -> KindPool:
    context = GeneratorContext.synthetic(layout, jax.random.key(0))
    shapes = jax.eval_shape(lambda: propose(kind, jax.random.key(0), context))
    zeros = jax.tree.map(lambda x: jnp.zeros((kind.slots, *x.shape), x.dtype), shapes)
    sources, numbers, live = zeros
    return KindPool(kind, live, sources, numbers)


def count_readers(pools: tuple[KindPool, ...], num_rows: int) -> Array:
    """Returns, for each built-in row, how many features in the pools read it."""
    rows, counts = positions(num_rows)[:, None, None], jnp.zeros(num_rows, jnp.int32)
    for pool in pools:
        reads = pool.live[None, :] & jnp.any(pool.sources[None] == rows, axis=2)
        counts += jnp.sum(reads, axis=1, dtype=jnp.int32)
    return counts


def renew_pool(
    pool: KindPool,
    stats: PoolStats,
    scores: FeatureScores,
    context: GeneratorContext,
    key: Array,
    tester: FeatureTester,
    params: Params,
    per_round: int,
) -> tuple[KindPool, PoolStats, Array]:
    """Fills some empty slots or replaces `per_round` features, and returns which slots changed."""
    age, tenure = saturating_add(stats.age), saturating_add(stats.tenure, scores.admitted)
    slots = SlotStats(pool.live, scores.admitted, scores.utility, scores.evidence, age, tenure)
    ranks = slots.ranked_by(tester, params)

    def attempt(
        index: Array, carry: tuple[KindPool, Array, Array]
    ) -> tuple[KindPool, Array, Array]:
        pool, replaced, dropped = carry
        slot, is_empty = next_slot(ranks, pool.live, replaced, len(ranks))
        wanted = (slot != NONE) & (is_empty | (index < per_round))
        sources, numbers, in_range = propose(pool.kind, jax.random.fold_in(key, index), context)
        here = wanted & in_range & (positions(len(ranks)) == slot)
        new = jax.tree.map(lambda x: x[None], KindPool(pool.kind, in_range, sources, numbers))
        return (
            select_rows(here, new, pool),
            replaced | here,
            saturating_add(dropped, wanted & ~in_range),
        )

    start = varying_as((pool, jnp.zeros_like(pool.live), stats.dropped))
    pool, replaced, dropped = lax.fori_loop(0, max(per_round, FILLS_PER_ROUND), attempt, start)
    age, tenure = (jnp.where(replaced, 0, rounds) for rounds in (age, tenure))
    return pool, PoolStats(age, tenure, dropped), replaced

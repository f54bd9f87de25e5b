"""A pool of slots for a `FeatureKind`, which is itself written for one slot."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt.base import FeatureKind, Params, State
from jaxgt.checks import JaxgtError
from jaxgt.io.names import stored


@stored("KindPool", "kind live sources numbers")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class KindPool:
    """The definitions of one kind's features. Each array has a row for each slot."""

    kind: FeatureKind = dataclasses.field(metadata={"static": True})
    live: Array
    sources: Array  # int32[slots, sources]
    numbers: Params

    @property
    def name(self) -> str:
        return type(self.kind).__name__.lower()

    def first_memories(self) -> State:
        memories = jax.vmap(self.kind.init, axis_size=len(self.live))(self.numbers)
        return jax.tree.map(lambda x: x.astype(x.dtype), memories)  # a weak type would not last

    def advance(self, memories: State, rows: Array) -> tuple[State, Array]:
        """Returns the next memories and the slots' values, given the built-in rows' values now."""
        sources = jnp.where(self.live[:, None], rows[self.sources], 0)
        following, values = jax.vmap(self.kind.step)(self.numbers, memories, sources)
        found, wanted = (jax.tree.map(_type_of, each) for each in (following, memories))
        if jnp.shape(values) != self.live.shape or found != wanted:
            raise JaxgtError(
                f"{type(self.kind).__name__}.step returns {found} and {_type_of(values)}; return a "
                f"memory like init's, {wanted}, and a scalar"
            )
        # One candidate's NaN would spoil every weight.
        return following, jnp.where(self.live & jnp.isfinite(values), values.astype(jnp.float32), 0)

    def describe(self, slot: int, source_names: list[str]) -> str:
        if not hasattr(self.kind, "describe"):
            return f"reads {', '.join(source_names) or 'nothing'}"
        return str(self.kind.describe(jax.tree.map(lambda x: x[slot], self.numbers), source_names))


def _type_of(slots: Array) -> str:
    return f"{slots.dtype}{list(slots.shape[1:])}"

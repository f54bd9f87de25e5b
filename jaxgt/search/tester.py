"""The default tester, which decides whose slot the next candidate gets."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.reductions import total
from jaxgt.io.names import stored
from jaxgt.params import AgentParams
from jaxgt.search.stats import SlotStats


@stored("Tester")
@dataclasses.dataclass(frozen=True)
class Tester:
    """The default tester of `Agent.v1`, which chooses the feature that gives up its slot.

    The oldest candidate that has failed its trial goes first. If there is none, the feature of
    lowest utility goes. It reads `maturity`, `patience` and `protection` from the params, and
    docs/default-agent.md has the rules. A tester of your own is a hashable object with this one
    method (docs/parts.md).

    >>> import dataclasses, jax.numpy as jnp, jaxgt
    >>> @dataclasses.dataclass(frozen=True)
    ... class Never:
    ...     def rank(self, params, stats):
    ...         return jnp.full_like(stats.utility, jnp.inf)
    >>> jaxgt.Agent(num_inputs=2, tester=Never()).name
    'custom'
    """

    def rank(self, params: AgentParams, standing: SlotStats) -> Array:
        """Ranks the slots of one pool, such as the traces or the imprints, for removal.

        Whatever the ranks, empty slots are used first, and a feature that another reads stays.

        Args:
            params: the agent's params.
            standing: a named tuple of arrays over the slots, `live`, `admitted`, `utility`,
                `evidence`, `age` and `tenure`, which docs/parts.md describes.

        Returns:
            A float32 for each slot. The lowest goes first, and +inf never goes.
        """
        live, admitted, utility, evidence, age, tenure = standing
        # A feature that is rarely active is slow to be admitted, and as slow to earn its weight.
        settling = tenure < params.maturity + (age - tenure)
        promising = (age < params.maturity) | (evidence * params.patience > age)
        on_trial = live & jnp.where(admitted, settling, promising)
        num_on_trial, num_live = (total(mask.astype(jnp.float32)) for mask in (on_trial, live))
        crowded = num_on_trial >= (1 - params.protection) * num_live
        safe = on_trial | (crowded & (utility > 0))
        return jnp.where(safe, jnp.inf, jnp.where(utility > 0, utility, -age))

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
    """Removes candidates that have failed, and if there are none, the least useful feature.

    To swap the tester, write a hashable class with this one method; docs/parts.md has an example.

    >>> import dataclasses, jax.numpy as jnp, jaxgt
    >>> @dataclasses.dataclass(frozen=True)
    ... class Never:
    ...     def rank(self, params, stats):
    ...         return jnp.full_like(stats.utility, jnp.inf)
    >>> jaxgt.Agent(num_inputs=2, tester=Never()).name
    'custom'
    """

    def rank(self, params: AgentParams, standing: SlotStats) -> Array:
        """Returns a float32 for each slot: the lowest goes first, and +inf never does.

        Whatever this says, empty slots are used first, and a slot that is a source stays.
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

"""The returns of episodes, from each step's "reward" and "ended"."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxgt.base import Params
from jaxgt.io.names import stored
from jaxgt.study.job import Arrays, Outputs


@stored("Episodes")
@dataclasses.dataclass(frozen=True)
class Episodes:
    """Gives `mean_return`, `final_return` (in the last tenth of the bins) and `binned_return`.

    An episode counts in the bin in which it ends.
    """

    def init(self, params: Params, outputs: Outputs) -> Outputs:
        return dict.fromkeys(("running", "returns", "episodes"), jnp.zeros((), jnp.float32))

    def update(self, params: Params, tally: Outputs, outputs: Outputs) -> Outputs:
        running, ended = tally["running"] + outputs["reward"], outputs["ended"]
        return {
            "running": jnp.where(ended, 0, running),
            "returns": tally["returns"] + jnp.where(ended, running, 0),
            "episodes": tally["episodes"] + ended,
        }

    def close(self, params: Params, tally: Outputs) -> tuple[Outputs, Outputs]:
        return self.init(params, tally) | {"running": tally["running"]}, tally

    def finish(self, bins: Arrays, ends: NDArray[np.int64]) -> tuple[Arrays, Arrays]:
        returns, episodes = (bins[name].astype(np.float64) for name in ("returns", "episodes"))
        last = slice(len(ends) * 9 // 10, None)
        with np.errstate(invalid="ignore"):
            totals = {
                "mean_return": np.asarray(returns.sum() / episodes.sum()),
                "final_return": np.asarray(returns[last].sum() / episodes[last].sum()),
            }
            return totals, {"binned_return": returns / episodes}


@stored("FinishedEpisodes")
@dataclasses.dataclass(frozen=True)
class FinishedEpisodes(Episodes):
    """Gives the same for a job whose step says how many "episodes" ended, and their "returns"."""

    def update(self, params: Params, tally: Outputs, outputs: Outputs) -> Outputs:
        return tally | {name: tally[name] + outputs[name] for name in ("returns", "episodes")}

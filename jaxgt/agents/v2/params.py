"""The numbers of `Agent.v2`."""

from typing import NamedTuple

from jax import Array

from jaxgt.checks import UNIT, Range
from jaxgt.io.names import stored
from jaxgt.params import DEFAULT_MAX_GAP, checked_params

_ODDS = "filters", "products", "thresholds", "latches", "timers", "fitted", "random"
DEFAULTS = {
    "discount": 0.9,
    "bootstrap": 0.6,
    "memory": 1e6,
    "vigilance": 1,
    "significance": 16,
    "sparsity": 3,
    "link": 1,
    "tolerance": 2,
    "max_gap": DEFAULT_MAX_GAP,
    "starters": 0.4,
    "guidance": 0.8,
    "variation": 0.3,
} | dict.fromkeys(_ODDS, 1)
WIDE_DEFAULTS = DEFAULTS | {"bootstrap": 0.35, "boldness": 0.7, "tracking": 0.002, "feedback": 1}
_RANGES = (
    dict.fromkeys(WIDE_DEFAULTS, Range(0))
    | dict.fromkeys(("discount", "link", "feedback", "guidance", "variation"), UNIT)
    | {"bootstrap": Range(0, 0.9), "memory": Range(1), "starters": Range(0, 0.75)}
)


@stored("LeastSquaresParams")
class LeastSquaresParams(NamedTuple):
    """Every number of `Agent.v2` that a study might vary. Only `discount` needs setting.

    Make it with `agent.params`, which checks the values. None has the units of an input or the
    cumulant. docs/v2.md has the equations.

    Attributes:
        discount: γ, in [0, 1] (0.9); with `num_predictions`, one for all or one for each.
        bootstrap: the share of a target that comes from later predictions, at most γ (0.6). It
            sets λ, so that it need not change with γ. At 0 a target runs to its block's end.
        memory: the sums forget over a third of the steps so far, but at most over this many (10⁶).
        vigilance: how readily the past is forgotten when the world seems to have changed (1).
        significance: the t² at which a candidate is admitted (16). Below an eighth, one is removed.
        sparsity: the ridge penalties, as a multiple of those that MacKay's rule fits (3).
        link: the share of the link function that is applied; at 0 a prediction is linear (1).
        tolerance: a value this many ranges outside its range so far is held, as a NaN is (2).
        max_gap: after so many steps with no input at all, learning pauses (10).
        starters: the share of the slots that start with plain taps and traces (0.4).
        guidance: the share of proposals whose sources are chosen by the errors (0.8).
        variation: the share of proposals that vary a useful feature (0.3).
        filters: the odds of proposing taps, traces and waves, as a multiple of the usual (1).
        products, thresholds: the same for those.
        latches: for latches, tallies and peaks.
        timers: for timers, countdowns and imprints.
        fitted, random: for the scout's units, and for random ones.

    A `WideAgent` has three more, and its `bootstrap` is 0.35.

    >>> import jaxgt
    >>> params = jaxgt.Agent.v2(num_inputs=3).params(discount=0.5, products=0)
    >>> print(params.discount, params.products, params.timers)
    0.5 0.0 1.0
    """

    discount: Array
    bootstrap: Array
    memory: Array
    vigilance: Array
    significance: Array
    sparsity: Array
    link: Array
    tolerance: Array
    max_gap: Array
    starters: Array
    guidance: Array
    variation: Array
    filters: Array
    products: Array
    thresholds: Array
    latches: Array
    timers: Array
    fitted: Array
    random: Array

    def checked(self) -> "LeastSquaresParams":
        """Returns them as float32. A concrete value that is out of range raises `JaxgtError`."""
        return type(self)(*checked_params(self, _RANGES))

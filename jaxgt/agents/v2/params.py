"""The hyper-parameters of `Agent.v2`."""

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
    """The hyper-parameters of `Agent.v2`. Make them with `agent.params`.

    Usually only `discount` needs setting. Each is a float32 array, so a new value never recompiles.
    None depends on the units of the inputs or the cumulant. docs/v2.md has the method. A
    `WideAgent` takes three more, which it describes.

    The last seven multiply the odds that a family of features is proposed. Each is 1 by default,
    and 0 turns its family off.

    Attributes:
        discount: γ, in [0, 1]. With `num_predictions`, it is a scalar or has one entry for each
            prediction. Default 0.9.
        bootstrap: b, in [0, 0.9], the share of a λ-return that comes from later predictions and not
            from cumulants. It sets γλ = max(0, γ − b) ÷ (1 − b), so one value suits every γ. At 0,
            a target sums cumulants to the end of its block. Default 0.6, or 0.35 for a `WideAgent`.
        memory: the longest time constant of forgetting, in steps. Until it is reached, the time
            constant is a third of the steps so far. Default 10⁶.
        vigilance: how readily the past is forgotten when the world seems to have changed. At 0 the
            agent does not test for a change. Default 1.
        significance: the squared t-statistic at which a candidate is admitted to the prediction. A
            feature that falls below an eighth of it is removed. Default 16.
        sparsity: the ridge penalties, as a multiple of those that MacKay's evidence rule gives.
            Default 3.
        link: how much of the learned output curve is applied, in [0, 1]. At 0 the prediction is
            linear in the features. Default 1.
        tolerance: a value that lies outside its signal's range so far, by this many times the
            range's width, is treated as missing. Default 2.
        max_gap: for how many steps in a row the agent keeps learning while every input is missing.
            A step whose cumulant is missing never teaches. Default 10.
        starters: the share of the slots, in [0, 0.75], that the first round fills with plain taps
            and traces. Default 0.4.
        guidance: the share of proposals whose sources are chosen by their correlation with recent
            errors, and not at random. Default 0.8.
        variation: the share of proposals that are a useful feature with one change. Default 0.3.
        filters: the odds of taps, traces and waves.
        products: the odds of products.
        thresholds: the odds of thresholds.
        latches: the odds of latches, tallies and peaks.
        timers: the odds of timers, countdowns and imprints.
        fitted: the odds of fitted units, which are copied from a small auxiliary network.
        random: the odds of random units, which are like those of a reservoir.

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
        """Returns these params with every value as float32.

        Raises:
            JaxgtError: if a value is out of range. Traced values are not checked.
        """
        return type(self)(*checked_params(self, _RANGES))

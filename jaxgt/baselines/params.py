"""The numbers that every rival predictor has."""

from typing import Any, NamedTuple

import optax
from jax import Array
from jax.typing import ArrayLike

from jaxgt.checks import UNIT, Range, check_names, checked_all
from jaxgt.io.names import stored
from jaxgt.params import DEFAULT_MAX_GAP

RANGES = {"discount": UNIT, "step_size": Range(0), "lambda_": UNIT, "max_gap": Range(0)}


@stored("RivalParams")
class RivalParams(NamedTuple):
    """As in `AgentParams`, but `step_size` is the optimiser's. A change mid-run applies at once."""

    discount: Array
    step_size: Array
    lambda_: Array
    max_gap: Array

    def checked(self) -> "RivalParams":
        return RivalParams(**checked_all(self._asdict(), RANGES))


def with_defaults(values: dict[str, ArrayLike], **defaults: float) -> dict[str, Any]:
    known = {"discount": 0.9, "lambda_": 0.9, "max_gap": DEFAULT_MAX_GAP} | defaults
    check_names(values, known)
    return {**known, **values}


def adam() -> Any:
    """The tiny eps_root keeps the gradient of Adam's square root finite at 0."""
    return optax.scale_by_adam(eps_root=1e-24)

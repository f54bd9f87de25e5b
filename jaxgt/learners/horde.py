"""A learner for each prediction, all on the same features, and their joint verdict on those."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import select
from jaxgt._xla.reductions import total
from jaxgt.checks import JaxgtError, check_count, check_part
from jaxgt.params import AgentParams
from jaxgt.search.renewal import Verdict


@dataclasses.dataclass(frozen=True)
class Horde:
    learner: Any
    num_predictions: int | None

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the cumulant."""
        return () if self.num_predictions is None else (self.num_predictions,)

    def check(self) -> None:
        if self.num_predictions is not None:
            check_count("num_predictions", self.num_predictions, 1)
        check_part("learner", self.learner, "init", "step", "review", "report", "forget")

    def _each(self, method: Callable[..., Any], params: AgentParams, *own: Any) -> Any:
        if not self.shape:
            return method(params, *own)

        def one(discount: Array, *own: Any) -> Any:
            return method(params._replace(discount=discount), *own)

        return jax.vmap(one)(jnp.broadcast_to(params.discount, self.shape), *own)

    def init(self, params: AgentParams, trusted: Array) -> Any:
        return self._each(lambda params: self.learner.init(params, trusted), params)

    def step(
        self,
        params: AgentParams,
        state: Any,
        features_tm1: Array,
        features: Array,
        cumulant: Array,
        learn: Array,
    ) -> Any:
        def one(params: AgentParams, state: Any, cumulant: Array, learn: Array) -> Any:
            return self.learner.step(params, state, features_tm1, features, cumulant, learn)

        return self._each(one, params, state, cumulant, learn)

    def review(self, params: AgentParams, state: Any, learn: Array) -> Any:
        def one(params: AgentParams, state: Any, learn: Array) -> Any:
            return select(learn, self.learner.review(params, state), state)

        return self._each(one, params, state, learn)

    def forget(self, state: Any, slots: Array) -> Any:
        forget = jax.vmap(self.learner.forget, (0, None)) if self.shape else self.learner.forget
        return forget(state, slots)

    def report(self, params: AgentParams, state: Any) -> dict[str, Array]:
        """With what a learner may leave out filled in, and utilities as shares."""

        def one(params: AgentParams, state: Any) -> dict[str, Array]:
            report: dict[str, Array] = self.learner.report(params, state)
            if not (isinstance(report, dict) and {"weight", "utility"} <= report.keys()):
                raise JaxgtError("a learner's report must be a dict with 'weight' and 'utility'")
            utility = jnp.append(report["utility"][:-1], 0)
            zeros, whole = jnp.zeros_like(utility), total(utility)
            defaults = dict.fromkeys(("evidence", "step_size", "eligibility"), zeros)
            share = jnp.where(whole > 0, utility / jnp.where(whole > 0, whole, 1), 0)
            return defaults | {"admitted": zeros == 0} | report | {"utility": share}

        reports: dict[str, Array] = self._each(one, params, state)
        return reports

    def verdict(self, params: AgentParams, state: Any) -> Verdict:
        """Each prediction has an equal say, whatever its units."""
        report, axes = self.report(params, state), tuple(range(len(self.shape)))
        return Verdict(
            jnp.mean(report["utility"], axes)[:-1],
            jnp.any(report["admitted"], axes)[:-1],
            jnp.max(report["evidence"], axes)[:-1],
        )

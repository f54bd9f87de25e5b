"""A learner for each prediction, all on the same features: a horde, in the field's word."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import select
from jaxgt._xla.reductions import total
from jaxgt.base import FeatureScores, LearningRule, State
from jaxgt.checks import JaxgtError
from jaxgt.params import AgentParams


@dataclasses.dataclass(frozen=True)
class Horde:
    """Has a `LearningRule`'s methods, each vmapped over the predictions if there are several."""

    learner: LearningRule
    num_predictions: int | None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the cumulant."""
        return () if self.num_predictions is None else (self.num_predictions,)

    def _each(self, method: Callable[..., Any], params: AgentParams, *own: Any) -> Any:
        if not self.shape:
            return method(params, *own)

        def one(discount: Array, *own: Any) -> Any:
            return method(params._replace(discount=discount), *own)

        return jax.vmap(one)(jnp.broadcast_to(params.discount, self.shape), *own)

    def init(self, params: AgentParams, trusted: Array) -> State:
        return self._each(lambda params: self.learner.init(params, trusted), params)

    def step(
        self,
        params: AgentParams,
        state: State,
        features_tm1: Array,
        features: Array,
        cumulant: Array,
        learn: Array,
    ) -> Any:
        def one(params: AgentParams, state: State, cumulant: Array, learn: Array) -> Any:
            return self.learner.step(params, state, features_tm1, features, cumulant, learn)

        return self._each(one, params, state, cumulant, learn)

    def review(self, params: AgentParams, state: State, learn: Array) -> State:
        def one(params: AgentParams, state: State, learn: Array) -> State:
            return select(learn, self.learner.review(params, state), state)

        return self._each(one, params, state, learn)

    def forget(self, state: State, slots: Array) -> State:
        forget = jax.vmap(self.learner.forget, (0, None)) if self.shape else self.learner.forget
        return forget(state, slots)

    def report(self, params: AgentParams, state: State) -> dict[str, Array]:
        """Returns the reports, with optional entries filled in and utilities as shares."""

        def one(params: AgentParams, state: State) -> dict[str, Array]:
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

    def scores(self, params: AgentParams, state: State) -> FeatureScores:
        """Returns the features' scores, in which each prediction has an equal say."""
        report, axes = self.report(params, state), tuple(range(len(self.shape)))
        return FeatureScores(
            jnp.mean(report["utility"], axes)[:-1],
            jnp.any(report["admitted"], axes)[:-1],
            jnp.max(report["evidence"], axes)[:-1],
        )

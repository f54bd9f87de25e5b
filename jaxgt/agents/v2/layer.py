"""The wide layer: two linear learners that read every input, and the scores that choose picks."""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.compiled import broadcasting
from jaxgt._xla.control import settled
from jaxgt.base import Params
from jaxgt.features.cache import Cache, count_rows
from jaxgt.features.views import SPANS, Ranges, Views, kept
from jaxgt.io.names import stored
from jaxgt.learners.first_order import Affine, FirstOrder, Transition
from jaxgt.learners.least_squares import trace_decay
from jaxgt.learners.moments import ratio
from jaxgt.search.picks import ErrorScale, Picks, VarianceTest, prominence

_TRACKED = slice(1, 2)  # the one view that the tracking learner reads
_PRIOR = 20  # added to each view's sum of squares, so that the first step-sizes are finite
# An update's effect on a steady input adds up along its eligibility trace. So the bounds are
# multiples of the rate at which those traces decay or are reset, 1 − γλ plus the share of resets.
_BOLD_BOUND, _MOST_BOUND, _TRACKING_BOUND = 1.5, 0.3, 0.3
_BOLD_BIAS, _TRACKING_BIAS = 0.001, 0.005  # step-sizes


class LayerInput(NamedTuple):
    """One step's observation, with the flags that say how to use it."""

    observation: Array  # dense values, or the indices of the inputs that are on
    held: Array  # which entries were missing
    adapts: Array  # whether their statistics may change
    reset: Array


@stored("Layer", "scaling views bold tracking unrest noise resets")
class Layer(NamedTuple):
    """The wide layer's state. Its vectors have a row for each dense input, or each cache row."""

    scaling: Ranges | Cache
    views: Views
    bold: FirstOrder
    tracking: FirstOrder
    variance_test: VarianceTest
    noise: ErrorScale
    resets: Array  # the running share of steps that are resets

    @classmethod
    def start(cls, num_inputs: int, max_active: int | None, shape: tuple[int, ...]) -> "Layer":
        rows = num_inputs if max_active is None else count_rows(num_inputs, max_active)
        zeros = jnp.zeros(rows, jnp.float32)
        layer = cls(
            scaling=Ranges(zeros, zeros),
            views=Views.zeros(rows),
            bold=FirstOrder.zeros(shape, len(SPANS), rows, averages=True),
            tracking=FirstOrder.zeros(shape, 1, rows, averages=False),
            variance_test=VarianceTest(zeros, zeros, zeros),
            noise=ErrorScale(jnp.zeros(shape, jnp.float32), jnp.float32(0)),
            resets=jnp.float32(0),
        )
        if max_active is None:
            return layer
        return layer._replace(scaling=Cache.start(num_inputs, _persistent(layer)))

    def step(
        self, params: Params, layer_input: LayerInput, picks: Picks, cumulant: Array, teaches: Array
    ) -> tuple["Layer", Array, Array]:
        """Returns the next layer, each learner's prediction, and the picks' values."""
        layer, rate = self, self.views.rate(layer_input.adapts)
        scaling: Ranges | Cache
        if isinstance(self.scaling, Cache):
            given = layer_input.observation, self.views.recency, _persistent(self), _transient(self)
            scaling, rows, on = self.scaling.admitted(*given)
            layer = eqx.tree_at(lambda each: _persistent(each) + _transient(each), self, rows)
            mean = layer.views.mean + rate * (on - layer.views.mean)
            inputs, row = on - mean, scaling.row_of[picks.index]
            picked = on[row] & (row >= 0)
        else:
            scaling, mean, inputs = self.scaling.scaled(
                self.views.mean,
                layer_input.observation,
                layer_input.adapts & ~layer_input.held,
                params.tolerance,
            )
            picked = layer_input.observation[picks.index]
        views = layer.views.advance(mean, inputs, layer_input.adapts, layer_input.reset)

        discount = jnp.broadcast_to(params.discount, cumulant.shape)
        trace_decays = trace_decay(discount, params.bootstrap)
        transition = Transition(
            cumulant, discount, jnp.where(layer_input.reset, 0, trace_decays), teaches, rate
        )
        resets = self.resets + rate * ((layer_input.reset & (self.views.steps > 0)) - self.resets)
        decay_rate = jnp.clip(1 - trace_decays.max() + resets, 1e-3, 1)
        bold_steps, tracking_steps = _step_sizes(params, views, decay_rate)
        bold, bold_value, error = layer.bold.step(views.values, *bold_steps, transition)
        tracking, tracking_value, _ = layer.tracking.step(
            views.values[_TRACKED], *tracking_steps, transition
        )

        noise, relative_error = self.noise.updated(error, rate)
        variance_test = layer.variance_test.advance(
            views.excess, relative_error, kept(layer_input.adapts)
        )
        layer = Layer(scaling, views, bold, tracking, variance_test, noise, resets)
        predictions = jnp.stack([bold_value, tracking_value], axis=-1)
        return layer, predictions, picks.gain * (picked - picks.centre)

    def explained(self) -> Array:
        """Returns the sum of squares that each input has added to the bold learner's output."""
        pairs = zip(self.bold.weights.vectors, self.views.squares, strict=True)
        return functools.reduce(lax.add, (weight**2 * squares for weight, squares in pairs))

    def everywhere(self) -> "Layer":
        """Returns the layer with the weights and sums of every input, cached or not."""
        if not isinstance(self.scaling, Cache):
            return self
        whole: Layer = eqx.tree_at(_persistent, self, self.scaling.everywhere(_persistent(self)))
        return whole

    @broadcasting
    def repicked(self, picks: Picks, needed: Array) -> Picks:
        """Returns the picks, with better inputs in place of the worst that are not `needed`."""
        scores = prominence(jnp.vstack([self.explained(), self.variance_test.t_squared]))
        if isinstance(self.scaling, Cache):
            row, zeros = self.scaling.row_of[picks.index], jnp.zeros_like(scores)
            offered = Picks(self.scaling.owner, zeros, zeros + 1)
        else:
            row, index = picks.index, jnp.arange(len(scores), dtype=jnp.int32)
            offered = Picks(index, self.views.mean, ratio(jnp.float32(1), self.scaling.reach))
        own = jnp.where((row >= 0) & (picks.index >= 0), scores[row], 0)
        return picks.renewed(offered, scores, jnp.where(needed, jnp.inf, own))


def _step_sizes(params: Params, views: Views, decay_rate: Array) -> list[tuple[Affine, Array]]:
    """Returns each learner's step-sizes times the features, and its bound."""
    pairs = [(v, _PRIOR + squares) for v, squares in zip(views.values, views.squares, strict=True)]
    averaging = 0.3 / (views.steps + 10)
    bold = Affine(
        tuple(params.boldness * view / squares for view, squares in pairs),
        jnp.maximum(averaging, _BOLD_BIAS),
    )
    tracking = Affine(
        tuple(params.tracking * view * lax.rsqrt(squares) for view, squares in pairs[_TRACKED]),
        jnp.maximum(averaging, _TRACKING_BIAS),
    )
    bounds = jnp.minimum(_BOLD_BOUND * decay_rate, _MOST_BOUND), _TRACKING_BOUND * decay_rate
    return list(zip(settled((bold, tracking)), bounds, strict=True))


def _persistent(layer: Layer) -> tuple[Any, ...]:
    """Returns the arrays whose entries a sparse input keeps when it is evicted from the cache."""
    weights = *layer.bold.weights.vectors, *layer.tracking.weights.vectors
    test = layer.variance_test
    return layer.views.mean, *layer.views.squares, *weights, test.agreement, test.spread


def _transient(layer: Layer) -> tuple[Any, ...]:
    """Returns the arrays whose entries restart at 0 when a sparse input enters the cache."""
    bold, tracking = layer.bold, layer.tracking
    own = bold.traces, bold.steps, bold.lead, tracking.traces, tracking.steps
    vectors = (x for each in own if each for x in each.vectors)
    return *vectors, *layer.views.values, layer.variance_test.energy

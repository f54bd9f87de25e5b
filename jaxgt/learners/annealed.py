"""The default learner: TD(λ) that admits features on evidence, and anneals their step-sizes."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.control import select, unfused
from jaxgt._xla.reductions import total
from jaxgt.io.names import stored
from jaxgt.learners.blend import Blend
from jaxgt.learners.level import Level
from jaxgt.params import AgentParams

_MOST_CORRECTION = 0.5  # of an error, by one update
_CROWDING = 20.0  # all admitted features together correct at most about 1/20 of a typical error
_META_GAIN = 5.0
_TREND_DECAY, _POWER_RATE, _MEAN_RATE = 0.97, 0.01, 0.002  # a round
_AVERAGE_RATE, _AVERAGED_SHARE = 0.005, 0.1  # a round; and at most this share of the run so far
_TINY = 1e-36


@stored("_Round", "gradient deviation squares")
class _Round(NamedTuple):
    """Sums since the last review."""

    gradient: Array  # δz
    deviation: Array  # f − mean
    squares: Array


@stored(
    "_Rows",
    "weight average eligibility step_size admitted reviews mean power precision trend spread round",
)
class _Rows(NamedTuple):
    """What the learner keeps of each feature. A new feature has zeros throughout."""

    weight: Array
    average: Array  # of the weight
    eligibility: Array
    step_size: Array
    admitted: Array
    reviews: Array
    mean: Array
    power: Array  # the variance
    precision: Array  # what use has added to 1/step-size
    trend: Array  # the sum of the rounds' gradients; it fades once the feature is admitted
    spread: Array  # the same for their squares
    round: _Round


@stored("LearnerState", "rows level blend discount steps")
class LearnerState(NamedTuple):
    rows: _Rows
    level: Level
    blend: Blend
    discount: Array  # of the last step, by which eligibility fades
    steps: Array  # of learning, since the last review


@stored("Learner")
@dataclasses.dataclass(frozen=True)
class Learner:
    """The default learner of `Agent.v1`, which is linear TD(λ) with a step-size for each feature.

    It centres the features and bounds each update, so it does not diverge. A new feature is a
    *candidate*, which has no weight. The learner measures its correlation with the TD error, and
    admits it once that is significant. docs/default-agent.md has the equations.

    The agent calls these five methods, for one prediction at a time. A learner of your own needs
    the same five (docs/parts.md).

    >>> import jax.numpy as jnp, jaxgt
    >>> learner, params = jaxgt.Learner(), jaxgt.Agent(num_inputs=1).params(discount=0)
    >>> state = learner.init(params, jnp.array([True, True]))
    >>> features = jnp.array([0.5, 1.0])  # the last is the bias
    >>> state, prediction, td_error = learner.step(params, state, features, features, 3.0, True)
    >>> print(prediction, learner.step(params, state, features, features, 3.0, True)[1])
    0.0 3.0
    """

    def init(self, params: AgentParams, trusted: Array) -> LearnerState:
        """Returns the state before the first step.

        Args:
            params: the agent's params.
            trusted: bool[features], true for the features that are admitted from the start, which
                are the inputs and the bias.
        """
        zero, admitted = jnp.zeros((), jnp.float32), trusted.astype(jnp.float32)
        zeros = jnp.zeros_like(admitted)
        rows = _Rows._make([*[zeros] * (len(_Rows._fields) - 1), _Round(zeros, zeros, zeros)])
        rows = rows._replace(step_size=params.step_size * admitted, admitted=admitted)
        return LearnerState(rows, Level.zeros(), Blend.zeros(), zero, zero)

    def step(
        self,
        params: AgentParams,
        state: LearnerState,
        features_tm1: Array,
        features: Array,
        cumulant: Array,
        learn: Array,
    ) -> tuple[LearnerState, Array, Array]:
        """Predicts from fₜ, and learns from the transition that led to it.

        Args:
            params: the agent's params, with a scalar `discount`.
            state: the learner's state.
            features_tm1: float32[features], fₜ₋₁. It is all 0 at a first step and after a reset.
            features: float32[features], fₜ. The last feature is the bias, 1.
            cumulant: the scalar cₜ, which arrived with fₜ.
            learn: a boolean scalar. If it is false, the weights stay as they are.

        Returns:
            The next state, the prediction Yₜ made before the update, and the TD error of the
            transition from t − 1 to t.
        """
        rows, continuing, discount = state.rows, features_tm1[-1], params.discount
        now, before = features - rows.mean, features_tm1 - continuing * rows.mean
        eligibility = continuing * state.discount * params.lambda_ * rows.eligibility + before
        value, previous = total(rows.weight * now), total(rows.weight * before)
        correction = total(rows.step_size * jnp.abs(eligibility * before))

        gap = total(rows.average * now) - value

        def scalars(level: Level, blend: Blend) -> tuple[Level, Blend, Array, Array, Array, Array]:
            prediction = level.value() + value + blend.share() * gap
            level = select(learn, level.adapt(cumulant, discount), level)
            target = level.centre(cumulant, discount) + discount * value
            blend = blend.adapt(target, value, gap, discount, continuing, learn)
            td_error = jnp.where(
                continuing > 0, target - previous, cumulant + discount * prediction
            )
            taught = jnp.where(learn, target - previous, 0)
            bounded = taught / jnp.maximum(1, correction / _MOST_CORRECTION)
            return level, blend, prediction, td_error, taught, bounded

        level, blend, prediction, td_error, taught, bounded = unfused(
            scalars, state.level, state.blend
        )
        counts = jnp.asarray(learn, jnp.float32)
        rows = rows._replace(
            weight=rows.weight + bounded * rows.step_size * eligibility,
            eligibility=eligibility,
            round=_Round(
                rows.round.gradient + taught * eligibility,
                rows.round.deviation + counts * now,
                rows.round.squares + counts * now * now,
            ),
        )
        return (
            LearnerState(rows, level, blend, discount, state.steps + counts),
            prediction,
            td_error,
        )

    def review(self, params: AgentParams, state: LearnerState) -> LearnerState:
        """Returns the state with candidates admitted, and with new means and step-sizes.

        The agent calls it once a round, with its params and the learner's state.
        """
        rows, steps = state.rows, jnp.maximum(state.steps, 1)
        gradient, deviation, squares = rows.round
        is_bias = jnp.arange(len(gradient)) == len(gradient) - 1
        reviews = rows.reviews + 1
        power = rows.power + jnp.maximum(1 / reviews, _POWER_RATE) * (squares / steps - rows.power)
        shift = jnp.where(is_bias, 0, jnp.maximum(1 / reviews, _MEAN_RATE) * deviation / steps)

        was_admitted = rows.admitted > 0
        decay = jnp.where(was_admitted, _TREND_DECAY, jnp.float32(1))
        trend, spread = decay * rows.trend + gradient, decay**2 * rows.spread + gradient**2
        admitting = ~was_admitted & (_t_squared(trend, spread) > params.significance)
        admitted = (was_admitted | admitting).astype(jnp.float32)
        spread = jnp.where(admitting, spread / (reviews * (1 - _TREND_DECAY**2)), spread)

        # Gradients that keep their sign mean that the evidence so far is out of date.
        felt = was_admitted & (spread > _TINY)
        unit = jnp.where(felt, lax.rsqrt(jnp.where(felt, spread, 1)), 0)
        agreement = _META_GAIN * params.meta_step_size * (gradient * unit) * (rows.trend * unit)
        precision = rows.precision + params.annealing * squares
        precision *= jnp.exp(-jnp.clip(agreement, -1, 1))
        precision = jnp.minimum(precision, params.annealing * power * reviews * steps)
        slowing = _CROWDING * total(rows.admitted) * power + precision
        step_size = admitted * params.step_size / (1 + params.step_size * slowing)

        noise = spread * unit * (1 - _TREND_DECAY**2) ** 0.5  # of a round's gradient
        pull = jnp.where(is_bias, 0, params.sparsity * step_size * noise)
        weight = rows.weight - jnp.clip(rows.weight, -pull, pull)
        rate = jnp.clip(1 / (_AVERAGED_SHARE * reviews[-1]), _AVERAGE_RATE, 1)
        average = rows.average + rate * (weight - rows.average)
        # The bias makes up for the new means, so that no prediction moves.
        weight, average = (w + jnp.where(is_bias, total(w * shift), 0) for w in (weight, average))

        rows = rows._replace(
            weight=weight,
            average=average,
            step_size=step_size,
            admitted=admitted,
            reviews=reviews,
            mean=rows.mean + shift,
            power=power,
            precision=precision,
            trend=jnp.where(admitting, 0, trend),
            spread=spread,
            round=jax.tree.map(jnp.zeros_like, rows.round),
        )
        return state._replace(rows=rows, steps=jnp.zeros_like(steps))

    def report(self, params: AgentParams, state: LearnerState) -> dict[str, Array]:
        """Returns what the search and `inspect` need to know, as a dict of arrays over features.

        A learner of your own needs only the first two entries.

        - "weight" is such that the prediction is weight·features.
        - "utility" is at least 0, in any units. Here it is the variance that the feature adds.
        - "admitted" is false for a candidate, and "evidence" is a candidate's squared t-statistic.
        - "step_size" and "eligibility" are only passed on to `Features`.
        """
        rows = state.rows
        weight = rows.weight + state.blend.share() * (rows.average - rows.weight)
        offset = state.level.value() - total(weight * rows.mean)
        return {
            "weight": jnp.append(weight[:-1], weight[-1] + offset),
            "utility": rows.weight**2 * rows.power,
            "admitted": rows.admitted > 0,
            "evidence": jnp.where(rows.admitted > 0, 0, _t_squared(rows.trend, rows.spread)),
            "step_size": rows.step_size,
            "eligibility": rows.eligibility,
        }

    def forget(self, state: LearnerState, slots: Array) -> LearnerState:
        """Returns the state without what it has learned about some features.

        The mean prediction does not move.

        Args:
            state: the learner's state.
            slots: bool[features], true for each feature that the search has replaced.
        """
        return state._replace(rows=jax.tree.map(lambda row: jnp.where(slots, 0, row), state.rows))


def _t_squared(trend: Array, spread: Array) -> Array:
    trend, spread = lax.stop_gradient((trend, spread))
    return jnp.where(spread > _TINY, trend**2 / spread, 0)

"""New features, of each family. Every function proposes one for every slot."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt._xla.control import select, settled
from jaxgt.features.history import Columns
from jaxgt.features.recipes import LONGEST_LAG, Bend, Kind, Recipes
from jaxgt.learners.moments import ratio
from jaxgt.search.guided.context import ProposalContext, imprints_of, reading, scaled, taken
from jaxgt.search.guided.draws import Draws
from jaxgt.search.guided.terms import PLAIN, TERMS, Terms

_FOCUS = 4  # the power of a score that gives its odds
_NO_LIMIT = 1e3


def high_scoring(draw: Draws, scores: Array) -> tuple[Array, Array]:
    """Draws a row and its best column, mostly where the score is among the highest."""
    best, column = scores.max(axis=1), jnp.argmax(scores, axis=1).astype(jnp.int32)
    row = draw.pick(ratio(best, best.max()) ** _FOCUS)
    return row, column[row]


def surprising_steps(draw: Draws, context: ProposalContext) -> Array:
    """Draws steps in proportion to the squared errors around them."""
    return 8 * draw.pick((context.errors**2).reshape(-1, 8).sum(axis=1)) + draw.below(8)


def of_terms(
    draw: Draws, empty: Recipes, kind: Array, bends: Array, context: ProposalContext, guided: Array
) -> Recipes:
    """Returns features of these kinds that read terms. A sum is a tap, unless it `bends`."""
    remembers, taps = kind >= Kind.TRACE, (kind == Kind.SUM) & ~bends
    among = jnp.where(remembers & draw.chance(0.6), PLAIN, TERMS)
    chosen = draw.below(among), draw.below(among)
    pairs = guided & ((kind == Kind.PRODUCT) | (bends & draw.chance(0.5)))
    first, second = select(pairs, high_scoring(draw, context.pair_scores), chosen)
    anywhere = first, draw.log_uniform(1, LONGEST_LAG).astype(jnp.int32) - 1
    lagged_term, extra_lag = select(guided, high_scoring(draw, context.lag_scores), anywhere)
    first = jnp.where(taps, lagged_term, first)
    second = jnp.where(remembers & draw.chance(0.2), first, second)
    first, second, extra_lag = settled((first, second, extra_lag))
    p, q = settled((taken(context.terms, first), taken(context.terms, second)))
    p = p._replace(lag=jnp.minimum(p.lag + jnp.where(taps, extra_lag, 0), LONGEST_LAG))

    # A threshold lies where a surprising step was.
    step = surprising_steps(draw, context)
    sign = jnp.where(bends | (kind == Kind.PEAK), draw.sign(), 1)
    mix = jnp.where(bends, draw.uniform(-1.5, 1.5) * draw.chance(0.7), kind == Kind.PRODUCT)
    knee = sign * context.values[step, first] + mix * context.values[step, second]
    bend = jnp.where(bends, jnp.where(draw.chance(0.6), Bend.HINGE, Bend.STEP), Bend.NONE)
    slope = jnp.where(bend == Bend.STEP, draw.log_uniform(0.5, 4), 1)

    # A gate opens beyond a bar, on one side or on both.
    gated = (kind == Kind.LATCH) | ((kind == Kind.TALLY) & draw.chance(0.4))
    two_sided = (kind == Kind.LATCH) & draw.chance(0.25)
    steepness, bar = draw.log_uniform(0.2, 8), draw.uniform(-0.5, 1.5)
    mix = jnp.where(gated, steepness * draw.sign(0.7), mix)
    q = scaled(q, mix, jnp.where(gated & ~two_sided, -steepness * bar, 0))

    angle, rate = draw.log_uniform(0.02, 1.4), draw.log_uniform(0.002, 0.7)
    lasting = draw.chance(0.6)
    rate = jnp.where(kind == Kind.WAVE, angle * draw.uniform(0.01, 0.3), rate)
    rate = jnp.where(kind == Kind.LATCH, jnp.where(lasting, 1, jnp.sqrt(rate)), rate)
    rate = jnp.where(kind == Kind.TALLY, jnp.where(lasting, 0, rate / 4), rate)
    span = jnp.where(kind == Kind.TALLY, jnp.where(gated, _NO_LIMIT, 0.6 / angle), angle)
    span = jnp.where(kind == Kind.LATCH, two_sided * steepness * (0.7 * bar + 0.65), span)
    shift = jnp.where(bends, -slope * knee, 0)
    made = empty._replace(kind=kind, rate=rate, span=span, bend=bend, slope=slope, shift=shift)
    return reading(made, scaled(p, sign), q)


def stops(draw: Draws, columns: Columns, chance: float) -> Terms:
    """Returns signals that are above 0 at an input's onset or offset, or else never."""
    column = columns.on.start + draw.below(columns.num_inputs)
    sign = draw.chance(chance) * draw.sign(0.75)
    lag = jnp.stack([0 * column, 0 * column + 1])
    return Terms(jnp.stack([column, column]), lag, jnp.stack([sign, -sign]), 0 * sign)


def _patterns(draw: Draws, old: Recipes, context: ProposalContext) -> tuple[Array, Array]:
    """Returns patterns of inputs, and whether a clock should start at the end of each."""
    slots, num_inputs = draw.size, context.on.shape[1]
    merit = jnp.where(old.has_imprint, context.merit[:slots], 0)
    inputs = np.arange(num_inputs)[:, None]
    known = old.imprint.patterns(num_inputs).T.astype(jnp.float32)
    lengths = jnp.abs(known).sum(axis=0)
    # A pattern that needs no input on marks a pause, and would do so on any inputs.
    telling = (lengths > 1) & jnp.any(known > 0, axis=0)
    relevance = jnp.sum(jnp.abs(known) * jnp.where(telling, merit**3, 0), axis=1)
    bars = draw.uniform(0.3, 1.2) * relevance.mean()
    event = draw.pick(
        jnp.sqrt(context.events.surprise) * jnp.sum(context.events.signs > 0, axis=0) ** 2
    )
    relevant = jnp.where(relevance[:, None] >= bars, context.events.signs[:, event], 0)

    own = context.merit[slots:]
    single = inputs == draw.pick(own + 0.1 * context.merit.mean() + 1e-9)
    whole = 2 * context.on[surprising_steps(draw, context)].T - 1
    fitted = context.patterns[:, draw.below(context.patterns.shape[1])]
    lender, how = draw.pick(merit), draw.uniform()
    lent = (how > 0.72) & (merit[lender] > 0)
    pattern = jnp.where(how < 0.55, whole, jnp.where(lent, known[:, lender], single))
    pattern = jnp.where(how < 0.28, fitted, jnp.where(how < 0.48, relevant, pattern))
    falling = jnp.where(lent, old.falling[lender], jnp.all(pattern <= 0, axis=0))
    return pattern, falling ^ draw.chance(0.1)


def of_patterns(
    draw: Draws,
    columns: Columns,
    kind: Array,
    old: Recipes,
    context: ProposalContext,
    guided: Array,
) -> Recipes:
    """Returns imprints, and the timers and countdowns that start on them."""
    pattern, falling = settled(_patterns(draw, old, context))
    lagged_term, extra_lag = high_scoring(draw, context.lag_scores)
    guess = jnp.floor(draw.log_uniform(2, 400)) - 2
    delay = jnp.where(
        guided & draw.chance(0.6), extra_lag + context.terms.lag[0, lagged_term], guess
    )
    merit = (
        jnp.where(old.kind == Kind.COUNTDOWN, 1, 0.3)
        * old.is_clocked
        * context.merit[: draw.size] ** 4
    )
    model = draw.pick(merit)
    several = jnp.sum(pattern > 0, axis=0) > 1
    copies = draw.chance(jnp.where(several, 0.8, 0.3)) & (merit[model] > 0)
    delay = jnp.where(copies, old.span[model], delay)
    width = (delay + 2) ** draw.uniform()
    rate = jnp.where(kind == Kind.TIMER, 1 / width, -jnp.log(jnp.maximum(context.discount, 0.01)))
    made = columns.empty_recipes()._replace(
        kind=kind, imprint=imprints_of(pattern), falling=falling, rate=rate, span=delay
    )
    stop = stops(draw, columns, 0.25)
    stop = scaled(stop, ((kind != Kind.IMPRINT) & ~(copies & several)).astype(jnp.float32))
    return reading(made, scaled(stop, jnp.float32(0)), stop)

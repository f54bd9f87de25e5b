"""Each kind of `Agent.v2`'s features, against numbers and words worked by hand."""

import jax
import numpy as np
import pytest

from jaxgt.features.history import Columns, History
from jaxgt.features.recipes import Bend, Kind
from jaxgt.features.words import Wording
from jaxgt.search.guided.context import imprints_of

pytestmark = pytest.mark.usefixtures("_quick_compiles")
COLUMNS = Columns(slots=1, num_inputs=2, num_notes=1)
A, B, B_ON = 1, 2, COLUMNS.on.start + 1
SEEN = np.float32([[1, 0], [2, 1], [0, 1], [-1, 0], [0, 0], [3, 0]])  # an input is on above 0


def recipe(kind, *reads, pattern=(0, 0), **numbers):
    empty = COLUMNS.empty_recipes()
    column, lag, gain = zip(*reads, *[(0, 0, 0)] * (4 - len(reads)), strict=True)
    numbers |= {"kind": kind, "column": column, "lag": lag, "gain": gain}
    like = empty._asdict()
    fields = {n: np.asarray(v, like[n].dtype).reshape(like[n].shape) for n, v in numbers.items()}
    return empty._replace(imprint=imprints_of(np.array(pattern)[:, None]), **fields)


@jax.jit
def values(recipes):
    def step(history, seen):
        history, features = history.advance(COLUMNS, recipes, seen, seen > 0, seen[:1])
        return history, features[0]

    return jax.lax.scan(step, History.blank(COLUMNS, 4), SEEN)[1]  # so the ring wraps


NOW, NONE = (A, 0, 1), (0, 0, 0)
STOP = NONE, NONE, (B_ON, 0, -1), (B_ON, 1, 1)
CASES = {
    "a 2 steps ago": (recipe(Kind.SUM, (A, 2, 1)), [0, 0, 1, 2, 0, -1]),
    "the change in a": (recipe(Kind.SUM, NOW, (A, 1, -1)), [1, 1, -2, -1, 1, 3]),
    "(a 1 step ago) × (b)": (recipe(Kind.PRODUCT, (A, 1, 1), NONE, (B, 0, 1)), [0, 1, 2, 0, 0, 0]),
    "how far a − 0.5 × b is below 11": (
        recipe(Kind.SUM, (A, 0, -2), (B, 0, 1), bend=Bend.HINGE, shift=2),
        [0, 0, 3, 4, 2, 0],
    ),
    "the square of a": (recipe(Kind.SUM, NOW, bend=Bend.SQUARE), [1, 4, 0, 1, 0, 9]),
    "the mean over 2 steps of b": (
        recipe(Kind.TRACE, (B, 0, 1), rate=0.5),
        [0, 0.5, 0.75, 0.375, 0.1875, 0.09375],
    ),
    "the swing, with a period of 6 steps, of b": (
        recipe(Kind.WAVE, (B, 0, 1), rate=1, span=1),
        [0, 1, 0, 0, 0, 0],
    ),
    "the last value of a 1 step ago, taken while b is above 0.5": (
        recipe(Kind.LATCH, (A, 1, 1), NONE, (B, 0, 2), offset=(0, -1), rate=1),
        [0, 1, 2, 2, 2, 2],
    ),
    "the sum of a, between two limits": (recipe(Kind.TALLY, NOW, span=2), [1, 2, 2, 1, 1, 2]),
    "the highest a, over about 2 steps": (recipe(Kind.PEAK, NOW, rate=0.5), [1, 2, 1, 0, 0, 3]),
    "whether a & not b": (recipe(Kind.IMPRINT, pattern=(1, -1)), [1, 0, 0, 0, 0, 1]),
    "2 ± 2 steps after the onset of b": (
        recipe(Kind.TIMER, pattern=(0, 1), rate=0.5, span=2),
        [0, 0, 0.5, 1, 0.5, 0],
    ),
    "2 ± 2 steps after the onset of b, unless b has gone off since": (
        recipe(Kind.TIMER, *STOP, pattern=(0, 1), rate=0.5, span=2),
        [0, 0, 0.5, 0, 0, 0],
    ),
    "rising until 2 steps after the offset of a": (
        recipe(Kind.COUNTDOWN, pattern=(1, 0), falling=True, rate=np.log(2), span=2),
        [0, 0, 0.25, 0.5, 1, 0],
    ),
    "a filter of a 1 step ago": (
        recipe(Kind.FITTED, filter=2 * (np.arange(COLUMNS.window.size) == 2)),
        [0, 2, 4, 0, -2, 0],
    ),
}


@pytest.mark.parametrize("words", CASES)
def test_a_feature_does_what_its_words_say(words):
    recipes, expected = CASES[words]
    np.testing.assert_allclose(values(recipes), expected, atol=1e-6)
    origins = np.float32([10, 0])  # what was taken off the inputs
    assert Wording(COLUMNS, recipes, origins, np.ones(2)).words(0, ["a", "b"]) == words


def test_a_filter_is_named_by_the_lag_that_it_reads_and_not_by_its_weights():
    window, entries = COLUMNS.window, [np.zeros(COLUMNS.window.size)]
    advance = jax.jit(window.advance)
    for step in range(240):
        entries.append(advance(entries[-1], np.float32([0, step == 0])))
    weights = np.linalg.lstsq(np.array(entries[1:]), np.arange(240) == 13, rcond=1e-6)[0]
    assert window.delays[np.argmax(abs(weights)) // 2] > 15  # blurred stages cancel one another
    wording = Wording(COLUMNS, recipe(Kind.FITTED, filter=weights), np.zeros(2), np.ones(2))
    assert wording.words(0, ["a", "b"]) == "a filter of b 13 steps ago"


@pytest.mark.parametrize(
    ("recipes", "words"),
    [
        (CASES["a 2 steps ago"][0], "input 0, 2 steps ago"),
        (CASES["a filter of a 1 step ago"][0], "a filter of input 0, 1 step ago"),
        (recipe(Kind.SNAPSHOT, NOW, span=3), "input 0, 3 steps after the episode's start"),
    ],
)
def test_a_name_that_ends_in_a_digit_is_kept_apart_from_a_delay(recipes, words):
    wording = Wording(COLUMNS, recipes, np.zeros(2), np.ones(2))
    assert wording.words(0, ["input 0", "input 1"]) == words


def test_an_admitted_slot_stays_near_the_range_that_it_has_had():
    tap, seen = recipe(Kind.SUM, NOW), (np.float32([0]), np.float32([1]))
    assert values(tap.limited(np.array([True]), *seen)).tolist() == [1, 1.5, 0, -0.5, 0, 1.5]
    assert values(tap.limited(np.array([False]), *seen)).tolist() == SEEN[:, 0].tolist()

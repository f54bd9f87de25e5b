import numpy as np
import pytest

import jaxgt
from jaxgt.features.table import LayerTable


def hand_made_features():
    """Rows: trace 0 ← trace 2 ← the imprint; an empty slot; the imprint; A, B; the bias."""
    pattern = np.zeros((7, 2), np.int8)
    pattern[3] = 1, -1
    zeros = np.zeros(7)
    return jaxgt.Features(
        live=np.arange(7) != 1,
        admitted=np.arange(7) != 1,
        activation=zeros,
        weight=np.array([-3, 0, 1, 2, 0.5, 0.25, 0.125]),
        eligibility=zeros,
        step_size=np.full(7, 0.01),
        utility=zeros,
        utilities=zeros,
        age=np.array([1200, 0, 1500, 2000, 0, 0, 0]),
        dependants=np.array([0, 0, 1, 1, 0, 0, 0]),
        source=np.array([2, -1, 3, -1, -1, -1, -1]),
        decay=np.array([0.5, 0, 0.75, 0, 0, 0, 0]),
        edge=zeros.astype(np.int8),
        delay=zeros,
        width=zeros,
        stop=np.full(7, -1),
        stop_edge=zeros.astype(np.int8),
        pattern=pattern,
    )


def test_a_state_in_words():
    assert [str(feature) for feature in jaxgt.describe(hand_made_features(), ["A", "B"])] == [
        "trace 0 ← trace 2 ← A & not B: weight -3, decay 0.5, step-size 0.01, age 1,200",
        "A & not B: weight +2, step-size 0.01, age 2,000",
        "trace 2 ← A & not B: weight +1, decay 0.75, step-size 0.01, age 1,500",
        "A: weight +0.5, step-size 0.01",
        "B: weight +0.25, step-size 0.01",
        "bias: weight +0.125, step-size 0.01",
    ]


def test_a_timer_and_an_imprint_that_it_gates():
    features = hand_made_features()._replace(delay=np.full(7, 9.0), width=np.full(7, 2.5))
    features.source[[2, 3]], features.admitted[3] = (4, 2), False
    features.edge[2], features.stop[2], features.stop_edge[2] = -1, 5, 1
    assert [str(feature) for feature in jaxgt.describe(features, ["A", "B"])[1:3]] == [
        "A & not B & timer 2: candidate, step-size 0.01, age 2,000",
        "timer 2 ← A: weight +1, 9 ± 2.5 steps after its offset until the onset of B, "
        "step-size 0.01, age 1,500",
    ]


def test_the_wrong_number_of_names_is_refused():
    with pytest.raises(jaxgt.JaxgtError, match="got 1 input names; pass 2"):
        jaxgt.describe(hand_made_features(), ["A"])
    with pytest.raises(jaxgt.JaxgtError, match="got 2 cumulant names; pass 1"):
        jaxgt.describe(hand_made_features(), cumulant_names=["food", "water"])


@pytest.mark.parametrize(
    ("shape", "given", "first", "cumulants"),
    [
        ((), None, "bold prediction", ["cumulant"]),
        ((1,), None, "bold prediction", ["cumulant"]),
        ((2,), None, "bold prediction of cumulant 0", ["cumulant 0", "cumulant 1"]),
        ((2,), ["food", "water"], "bold prediction of food", ["food", "water"]),
    ],
)
def test_a_wide_head_names_its_cumulants(shape, given, first, cumulants):
    layer = LayerTable(np.zeros(2), np.array([1, -1]), np.zeros((*shape, 3)))
    names = layer.head_names(["A", "B"], given)
    assert (names[0], names[2 * len(cumulants) :]) == (first, [*cumulants, "B", "nothing"])

"""The machine and the searches, against hand-worked runs and the plain interpreter."""

import functools
import itertools

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt._xla.random import Stream
from jaxgt.automl.programs.enumeration import completions, unrank
from jaxgt.automl.programs.genetic import decode, random_genomes, tournaments
from jaxgt.automl.programs.goals import FAILURE, Print, goal_of
from jaxgt.automl.programs.layered import fragment
from jaxgt.automl.programs.machine import over_population
from jaxgt.automl.programs.syntax import as_text, padded, unescaped

pytestmark = pytest.mark.usefixtures("_quick_compiles")
STREAM = Stream(np.uint32(1), np.uint32(2))
REFLECTIVE = jaxgt.TapeMachine(cells=6, max_steps=60, reflective=True)


@functools.partial(jax.jit, static_argnums=(0, 1))
def run_all(machine, width, programs, tape, used):
    return over_population(lambda code: machine.run(code, tape, used), programs, width)


def assert_agree(machine, programs, given, width):
    tape = padded(given, machine.cells, "")
    runs = jax.device_get(run_all(machine, width, programs, tape, len(given)))
    for code, tape, output, printed, steps, halted in zip(programs, *runs, strict=True):
        machine.encode(text := as_text(code))
        plain = machine.interpret(text, given)
        assert (steps, halted, bytes(output[:printed])) == (plain.steps, plain.halted, plain.output)
        assert bytes(tape) == plain.tape or (machine.reflective and not halted), text
    assert 0.05 < runs.halted.mean() < 0.95


def test_random_genomes_parse_and_run_as_in_python():
    programs = np.asarray(jax.jit(lambda stream: decode(random_genomes(stream, 1500, 150)))(STREAM))
    assert_agree(jaxgt.TapeMachine(max_steps=600), programs, b"", width=None)
    assert_agree(jaxgt.TapeMachine(cells=3), programs[:100], b"\3\7", width=100)


@pytest.mark.parametrize("given", [b"", b"a[b"])
def test_random_reflective_programs_run_as_in_python(given):
    words = [*"+-<>.", "[-]", "[<]", *map("".join, itertools.product("ab[", "'*^/"))]
    texts = map("".join, np.random.default_rng(0).choice(words, (2000, 5)))
    assert_agree(REFLECTIVE, np.stack([REFLECTIVE.encode(text, 15) for text in texts]), given, 1)


@pytest.mark.parametrize(
    ("program", "after"),
    [
        ("<x'+", b"ayb"),
        ("x*>y*z*", b"abyz"),
        ("<b^a^", b"b"),
        ("a/b/", b"a"),
        ("]'['", b"ab]["),
        ("<<", None),
        ("<" + "x'" * 5, None),
    ],
)
def test_the_marks_by_hand(program, after):
    run = REFLECTIVE.run(REFLECTIVE.encode(program, 15), padded(b"ab", 6, ""), 2)
    assert (bytes(run.tape).rstrip(b"\0") if run.halted else None) == after


def test_unmatched_brackets_take_no_step():
    for text in (b"+]", b"[+", b"][+"):
        run = REFLECTIVE.run(padded(text, 15, ""), padded(b"ab", 6, ""), 2)
        assert (run.steps, run.halted) == (0, False)


def test_enumeration_gives_every_balanced_program_once_shortest_first():
    assert completions(4)[:9, 0].tolist() == [1, 4, 17, 76, 354, 1704, 8421, 42508, 218318]
    expected = []
    for length in range(6):
        for program in itertools.product("+-<>[]", repeat=length):
            depths = np.cumsum([0, *((c == "[") - (c == "]") for c in program)])
            expected += ["".join(program)] * int(depths.min() == 0 == depths[-1])
    expected.append("[]" * 6 + ">")  # the last of 13 instructions: "]" comes after all else
    ranks = np.int32([*range(len(expected) - 1), completions(4)[:, 0].sum() - 1])
    found = np.asarray(jax.jit(unrank, static_argnums=1)(ranks, "+-<>"))
    assert list(map(as_text, found)) == expected


def test_goals_score_by_hand():
    """One program prints 1, 1, 3. The other takes 2 from a byte, but loops if given two bytes."""
    machine, examples = (
        jaxgt.TapeMachine(2, 50, 3),
        goal_of({b"\5": b"\4", b"\2": b"\0", b"ab": b"a"}),
    )

    @jax.jit
    def errors(prints, subtracts):
        texts = [Print((1, 3, 3), order).evaluate(machine, prints).error for order in (False, True)]
        return *texts, examples.evaluate(machine, subtracts).error

    found = errors(machine.encode("+..++.", 6), machine.encode("-->[]", 6))
    assert [each.tolist() for each in found] == [[2], [2 + 256], [1, 0, FAILURE]]


def test_tournaments_favour_low_errors():
    """The least of four uniform draws has a mean of 1/5."""
    winners = jax.jit(tournaments, static_argnums=(1, 3))(STREAM, 0, np.arange(1000), 4)
    assert np.mean(np.asarray(winners)) == pytest.approx(200, abs=20)


def test_the_odometer():
    read = jax.jit(jax.vmap(fragment, (None, None, None, 0)))
    description = padded(b"x';a'.,',.c'd'", 64, "")
    texts, is_last, _ = read(description, 1, 1, np.arange(4))
    assert list(map(as_text, texts)) == ["a'", ",'", "a'c'd'", ",'c'd'"]
    assert is_last.tolist() == [False, False, False, True]
    assert as_text(read(description, 2, 3, np.arange(4))[0][0]) == "x'x'x'"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxgt.TapeMachine().encode("+[[-]"), r"character 2: '\[' is never closed"),
        (lambda: jaxgt.TapeMachine().encode("++\n-]"), "line 2, column 2: ']' closes no loop"),
        (lambda: jaxgt.TapeMachine().encode("+,"), "character 2: ',' is no instruction"),
        (lambda: REFLECTIVE.encode("+''"), "character 3: .* a mark with no character"),
        (lambda: unescaped(r"é\x4", "--text"), "--text, character 2: .* starts no escape"),
        (lambda: jaxgt.find_program([("a", "b"), ("a", "c")]), "example 2 gives b'a' a second"),
        (lambda: jaxgt.find_program({"a": "b" * 65}), "example 1 has 65 bytes"),
        (lambda: jaxgt.find_program("hi", "layered"), "cannot print"),
    ],
)
def test_malformed_text_gets_its_position(call, message):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        call()

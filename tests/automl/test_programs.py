"""The machine, against hand-worked runs and the plain interpreter."""

import functools
import itertools

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt._xla.random import Stream
from jaxgt.automl.programs.enumeration import completions, unrank
from jaxgt.automl.programs.genetic import decode, random_genomes
from jaxgt.automl.programs.layered import fragment
from jaxgt.automl.programs.machine import over_population
from jaxgt.automl.programs.syntax import as_text, padded, unescaped

REFLECTIVE = jaxgt.TapeMachine(cells=6, max_steps=60, reflective=True)


def assert_agree(machine, programs, given, width):
    run = functools.partial(machine.run, tape=padded(given, machine.cells, ""), used=len(given))
    runs = jax.device_get(jax.jit(lambda codes: over_population(run, codes, width))(programs))
    for code, tape, output, printed, steps, halted in zip(programs, *runs, strict=True):
        machine.encode(text := as_text(code))
        plain = machine.interpret(text, given)
        assert (steps, halted, bytes(output[:printed])) == (plain.steps, plain.halted, plain.output)
        assert bytes(tape) == plain.tape or (machine.reflective and not halted), text
    assert 0.05 < runs.halted.mean() < 0.95


def test_random_genomes_parse_and_run_as_in_python():
    make = jax.jit(lambda key: decode(random_genomes(Stream.from_key(key), 10_000, 150)))
    programs = np.asarray(make(jax.random.key(0)))
    assert_agree(jaxgt.TapeMachine(), programs, b"", width=None)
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

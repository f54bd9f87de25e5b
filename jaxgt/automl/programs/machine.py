"""The machine that runs Brainf*ck and its reflective dialect."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from jaxgt._xla.control import by_platform
from jaxgt.automl.programs import interpreter
from jaxgt.automl.programs.syntax import MARKS, check_program, padded
from jaxgt.checks import JaxgtError, check_count, check_switch
from jaxgt.io.names import stored

T = TypeVar("T")
_LONGEST = 2**15 - 1
_OPEN, _CLOSE = map(ord, "[]")


class Run(NamedTuple):
    """The end of a program's run."""

    tape: Array
    output: Array  # 0 beyond what was printed
    printed: Array
    steps: Array
    halted: Array  # it reached its end, and did not leave the tape


def at(values: Array, index: Array) -> Array:
    """Indexes without the code that wraps a negative index, which would double a step's time."""
    found: Array = lax.dynamic_index_in_dim(values, index, 0, False, allow_negative_indices=False)
    return found


def put(values: Array, index: Array, value: Array) -> Array:
    """Returns the values with one replaced. As with `at`, the index must not be negative."""
    value = value.astype(values.dtype)
    return lax.dynamic_update_slice(values, value[None], (index,), allow_negative_indices=False)


def is_among(code: Array, characters: str) -> Array:
    return functools.reduce(jnp.logical_or, (code == ord(each) for each in characters))


def literals(code: Array) -> Array:
    """Returns a mask of the literals: ordinary characters that have a mark after them."""
    is_mark = is_among(code, MARKS)
    return (code > 0) & ~is_mark & jnp.append(is_mark[1:], False)


def _link(words: Array) -> tuple[Array, Array, Array]:
    """Returns the words that are not 0, their number, and whether their brackets match.

    Bits 16 and up of a bracket hold its partner's place.
    """

    def take(carry: tuple[Array, ...], word: Array) -> tuple[tuple[Array, ...], None]:
        linked, count, top, below, balanced = carry
        opens, closes = word == _OPEN, word == _CLOSE
        # Until it is closed, an open bracket points to the one around it. Place 0 is no bracket.
        here = count + 1
        linked = put(linked, jnp.where(closes, top, 0), _OPEN | here << 16)
        linked = put(linked, here, word | top << 16)
        new_top = jnp.where(opens, here, jnp.where(closes, below, top))
        balanced &= ~(closes & (top == 0))
        return (linked, count + (word > 0), new_top, at(linked, new_top) >> 16, balanced), None

    zero = jnp.zeros((), jnp.int32)
    start: Any = jnp.zeros(len(words) + 1, jnp.int32), zero, zero, zero, jnp.ones((), bool)
    linked, count, top, _, balanced = lax.scan(take, start, words)[0]
    return linked, count, balanced & (top == 0)


def over_population(run: Callable[[Any], T], members: Any, width: int | None = None) -> T:
    """Maps `run` over members: by `vmap`, but on a CPU in turn, so none waits for the slowest."""
    if width is not None:
        return cast(T, lax.map(run, members, batch_size=None if width == 1 else width))
    run = jax.jit(run)
    return by_platform(
        cpu=lambda: cast(T, lax.map(run, members)), accelerator=lambda: jax.vmap(run)(members)
    )


@stored("TapeMachine")
@dataclasses.dataclass(frozen=True)
class TapeMachine:
    """An interpreter of the language Brainf*ck that works under `jax.jit` and `jax.vmap`.

    A program moves a head along a tape of bytes. `+` and `-` change the byte under the head, `<`
    and `>` move the head, `.` prints the byte, and `[` and `]` repeat what is between them while
    the byte is not 0. There is no input instruction: an input starts on the tape.

    Args:
        cells: the number of bytes on the tape, whose ends are joined unless `reflective`.
        max_steps: a run stops after this many instructions.
        max_output: a run also stops when it has printed this many bytes.
        reflective: whether to run the dialect of Vaccaro et al. (2021), which cannot print but can
            edit text on its tape. For a character c, `c'` inserts it after the head, `c*` stores it
            in an empty cell, `c^` deletes it, and `c/` replaces it with 0.

    >>> import jax, numpy as np, jaxgt
    >>> machine = jaxgt.TapeMachine(max_output=2)
    >>> programs = ["++++++++[>+++++++++++++<-]>.+.", "+[]"]
    >>> runs = jax.vmap(machine.run)(np.stack([machine.encode(p, 32) for p in programs]))
    >>> bytes(runs.output[0]), runs.halted.tolist()
    (b'hi', [True, False])
    """

    cells: int = 64
    max_steps: int = 2000
    max_output: int = 32
    reflective: bool = False

    def __post_init__(self) -> None:
        for name in ("cells", "max_steps", "max_output"):
            check_count(name, getattr(self, name), 1, 2**30)
        check_switch("reflective", self.reflective)

    def encode(self, program: str, length: int | None = None) -> NDArray[np.uint8]:
        """Returns a program's characters as an array of bytes, for `run`.

        Args:
            program: the program's text.
            length: the length to pad it to with zeros, so that programs can be stacked.

        Raises:
            JaxgtError: if the program is malformed, or is longer than `length`.
        """
        check_program(program, self.reflective)
        return padded(program.encode(), length or max(1, len(program)), "the program")

    def interpret(self, program: str, given: bytes = b"") -> interpreter.Trace:
        """Runs a program in plain Python, with an interpreter that shares no code with `run`.

        Args:
            program: the program's text.
            given: the input, which starts on the tape with the head on its last byte.

        Returns:
            A named tuple of the final `tape` and the `output`, as bytes, the number of `steps`,
            and whether the program `halted`.
        """
        if self.reflective:
            return interpreter.interpret_reflective(program, given, self.cells, self.max_steps)
        return interpreter.interpret(program, given, self.cells, self.max_steps, self.max_output)

    @functools.partial(jax.jit, static_argnums=0)
    def run(self, code: Array, tape: Array | None = None, used: Array | int = 0) -> Run:
        """Runs one program. One whose brackets do not match takes no step, and does not halt.

        Args:
            code: the program as a vector of bytes, such as `encode` returns. Bytes that are not
                instructions are skipped.
            tape: the initial tape, a vector of `cells` bytes; by default, zeros.
            used: how many of those cells are input. The head starts on the last of them.

        Returns:
            A named tuple of arrays: the final `tape`, the `output` padded with zeros, how many
            bytes were `printed`, the number of `steps`, and whether the program `halted`, which
            means that it reached its end without leaving the tape.
        """
        tape = jnp.zeros(self.cells, jnp.uint8) if tape is None else tape.astype(jnp.uint8)
        if code.ndim != 1 or len(code) > _LONGEST or tape.shape != (self.cells,):
            raise JaxgtError(
                f"got code of shape {code.shape} and a tape of {tape.shape}; pass at most "
                f"{_LONGEST} bytes and {self.cells} cells, and batch with jax.vmap"
            )
        code, head = code.astype(jnp.int32), jnp.asarray(used, jnp.int32) - 1
        words = jnp.where(is_among(code, "+-<>[]" if self.reflective else "+-<>[]."), code, 0)
        if self.reflective:
            words = jnp.where(literals(code), code | jnp.roll(code, -1) << 8, words)
        linked, count, balanced = _link(words)
        execute = self._reflective if self.reflective else self._classic
        run = execute(linked, jnp.where(balanced, count, 0), tape, head)
        return run._replace(halted=run.halted & balanced)

    def _classic(self, linked: Array, count: Array, tape: Array, head: Array) -> Run:
        def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
            place, head, steps, printed, cell, tape, output = state
            word = at(linked, place)
            add, move, place = _decode(word, cell, place)
            head_after = jnp.where(head + move == self.cells, 0, head + move)
            head_after = jnp.where(head_after < 0, self.cells - 1, head_after)
            tape, output = put(tape, head, cell + add), put(output, printed, cell)
            printed += word & 255 == ord(".")
            # The next cell is read after the write. Read before it, XLA would copy the tape.
            cell = at(tape, head_after).astype(jnp.int32)
            return place, head_after, steps + 1, printed, cell, tape, output

        def is_running(state: tuple[Array, ...]) -> Array:
            return (state[0] <= count) & (state[2] < self.max_steps) & (state[3] < self.max_output)

        zero, output = jnp.zeros((), jnp.int32), jnp.zeros(self.max_output, jnp.uint8)
        head = jnp.maximum(head, 0)
        start: Any = zero + 1, head, zero, zero, at(tape, head).astype(jnp.int32), tape, output
        place, _, steps, printed, _, tape, output = lax.while_loop(is_running, step, start)
        output = jnp.where(jnp.arange(self.max_output) < printed, output, 0)
        return Run(tape, output, printed, steps, place > count)

    def _reflective(self, linked: Array, count: Array, tape: Array, head: Array) -> Run:
        index = jnp.arange(self.cells, dtype=jnp.int32)

        def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
            place, head, steps, _, tape = state
            word, cell = at(linked, place), jnp.where(head < 0, 0, at(tape, head).astype(jnp.int32))
            add, move, place = _decode(word, cell, place)
            literal, mark = word & 255, word >> 8 & 255
            inserts, stores = mark == ord("'"), (mark == ord("*")) & (cell == 0)
            deletes, zeroes = ((mark == ord(each)) & (cell == literal) for each in "^/")
            overflows = (inserts & (tape[-1] > 0)) | (stores & (head < 0))
            value = jnp.where(inserts | stores, literal, jnp.where(zeroes, 0, cell + add))
            tape = jnp.where(inserts & (index > head), jnp.pad(tape[:-1], (1, 0)), tape)
            tape = jnp.where(index == head + inserts, value.astype(jnp.uint8), tape)
            tape = jnp.where(deletes & (index >= head), jnp.pad(tape[1:], (0, 1)), tape)
            head += move + (inserts | stores)
            return place, head, steps + 1, ~overflows & (head >= 0) & (head < self.cells), tape

        def is_running(state: tuple[Array, ...]) -> Array:
            return (state[0] <= count) & (state[2] < self.max_steps) & state[3]

        zero = jnp.zeros((), jnp.int32)
        start: Any = zero + 1, head, zero, jnp.ones((), bool), tape
        place, _, steps, fits, tape = lax.while_loop(is_running, step, start)
        return Run(tape, jnp.zeros(self.max_output, jnp.uint8), zero, steps, fits & (place > count))


def _decode(word: Array, cell: Array, place: Array) -> tuple[Array, Array, Array]:
    """Returns what a word adds to the cell and to the head, and the next place in the program."""
    plus, minus, left, right = ((word & 0xFFFF == ord(each)).astype(jnp.int32) for each in "+-<>")
    jumps = word & 0xFFFF == jnp.where(cell == 0, _OPEN, _CLOSE)
    return plus - minus, right - left, jnp.where(jumps, word >> 16, place) + 1

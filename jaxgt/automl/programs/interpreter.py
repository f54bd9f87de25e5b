"""A plain Python interpreter. It shares no code with the machine, whose finds it checks."""

from typing import NamedTuple


class Trace(NamedTuple):
    tape: bytes
    output: bytes
    steps: int
    halted: bool


def _jumps(program: list[str]) -> dict[int, int]:
    jumps, opened = {}, []
    for index, instruction in enumerate(program):
        if instruction == "[":
            opened.append(index)
        elif instruction == "]":
            jumps[index] = opened.pop()
            jumps[jumps[index]] = index
    return jumps


def interpret(text: str, given: bytes, cells: int, max_steps: int, max_output: int) -> Trace:
    """Runs Brainf*ck on a circular tape."""
    program = [character for character in text if character in "+-<>[]."]
    jumps, tape, output = _jumps(program), list(given.ljust(cells, b"\0")), []
    head, at, steps, end = max(len(given) - 1, 0), 0, 0, len(program)
    while at < end and steps < max_steps:
        instruction = program[at]
        steps += 1
        if instruction == "+":
            tape[head] = (tape[head] + 1) & 255
        elif instruction == "-":
            tape[head] = (tape[head] - 1) & 255
        elif instruction == ">":
            head = (head + 1) % cells
        elif instruction == "<":
            head = (head - 1) % cells
        elif instruction == ".":
            output.append(tape[head])
            if len(output) == max_output:
                at += 1
                break
        elif (instruction == "]") == (tape[head] != 0):
            at = jumps[at]
        at += 1
    return Trace(bytes(tape), bytes(output), steps, at == end)


def interpret_reflective(text: str, given: bytes, cells: int, max_steps: int) -> Trace:
    """Runs the reflective dialect on a tape with two ends."""
    program: list[str] = []
    for character in text:
        if character not in "'*^/":
            program.append(character)
        elif program and len(program[-1]) == 1:
            program[-1] += character
    program = [word for word in program if len(word) == 2 or word in "+-<>[]"]
    jumps, tape = _jumps(program), list(given.ljust(cells, b"\0"))
    head, at, steps, fits = len(given) - 1, 0, 0, True
    while at < len(program) and steps < max_steps and fits:
        word, cell = program[at], tape[head] if head >= 0 else 0
        if word in ("+", "-"):
            tape[max(head, 0)] = (cell + (head >= 0) * (1 if word == "+" else -1)) % 256
        elif word in ("<", ">"):
            head += 1 if word == ">" else -1
        elif word in ("[", "]"):
            at = jumps[at] if (word == "]") == (cell != 0) else at
        elif word[1] == "'":
            head += 1
            tape.insert(head, ord(word[0]))
            fits = tape.pop() == 0
        elif word[1] == "*" and cell == 0:
            tape[max(head, 0)], head, fits = ord(word[0]) * (head >= 0), head + 1, head >= 0
        elif word[1] == "^" and cell == ord(word[0]):
            tape = [*tape[:head], *tape[head + 1 :], 0]
        elif word[1] == "/" and cell == ord(word[0]):
            tape[head] = 0
        at, steps, fits = at + 1, steps + 1, fits and 0 <= head < cells
    return Trace(bytes(tape), b"", steps, at == len(program) and fits)

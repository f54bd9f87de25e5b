"""`find_program`, which runs one search for a user's target."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from jaxgt.automl.programs.enumeration import Enumeration
from jaxgt.automl.programs.genetic import TUNED, GeneticSearch
from jaxgt.automl.programs.goals import Print, Target, goal_of
from jaxgt.automl.programs.layered import LayeredSearch
from jaxgt.automl.programs.searching import Search
from jaxgt.automl.programs.syntax import as_text
from jaxgt.checks import JaxgtError, check_count, check_names
from jaxgt.io.archive import PathLike
from jaxgt.study.study import Study

BUDGETS = {"genetic": 2_500_000, "enumerate": 2_500_000, "layered": 400_000}
_GENES_FOR_A_BYTE = 40


class Found(NamedTuple):
    """What `find_program` returns."""

    program: str
    solved: bool
    evaluations: int


def find_program(
    target: Target,
    search: str = "genetic",
    *,
    evaluations: int | None = None,
    seed: int = 0,
    folder: PathLike | None = None,
    progress: bool = True,
    **layered: Any,
) -> Found:
    """Searches for a Brainf*ck program that prints a text, or that maps inputs to outputs.

    The program runs on a `TapeMachine`. There are three searches:

    - `"genetic"` evolves a population of programs, and removes dead code from its solution.
    - `"enumerate"` tries every program, shortest first.
    - `"layered"` builds a program greedily from fragments, while upper layers edit the list of
      fragments. It takes only examples, and its programs need `TapeMachine(reflective=True)`.

    Args:
        target: text or bytes to print, or examples as `{input: output}`. An input starts on the
            tape, with the head on its last byte, and the output must be all that is left there.
        search: one of the names above.
        evaluations: how many programs to try; by default 2,500,000, or 400,000 if layered.
        seed: the seed of the genetic search. The other searches are not random.
        folder: where to keep checkpoints, so that an interrupted search can resume.
        progress: whether to show progress.
        **layered: options of the layered search. `description` is the text that lists the bottom
            layer's fragments, `layers` is from 1 to 3 (default 2), and `patience` is how many
            programs a lower layer tries for each candidate of the one above (default 20,000).

    Returns:
        A named tuple of the best `program`, whether an independent interpreter finds the target
        `solved` by it, and the number of `evaluations` that were used.

    >>> import jaxgt
    >>> sums = {bytes([a, b]): bytes([a + b]) for a, b in [(3, 4), (100, 77), (10, 0)]}
    >>> jaxgt.find_program(sums, "enumerate", evaluations=20_000, progress=False)
    Found(program='[+<->]', solved=True, evaluations=9084)
    """
    check_names([search], BUDGETS, "search")
    check_names(layered, ("description", "layers", "patience"), "option")
    if layered and search != "layered":
        raise JaxgtError(f"{min(layered)} is an option of the layered search; choose that search")
    evaluations = BUDGETS[search] if evaluations is None else evaluations
    check_count("evaluations", evaluations, 1, 2**30)
    goal = goal_of(target)
    job: Search = LayeredSearch(goal, **layered) if search == "layered" else Enumeration(goal)
    if search == "genetic":
        size = _GENES_FOR_A_BYTE * len(goal.text) if isinstance(goal, Print) else 0
        job = GeneticSearch(goal, genes=max(GeneticSearch.genes, size))
    setting = job.setting(TUNED if search == "genetic" else None, evaluations)
    run = Study(lambda: setting, seeds=[seed]).run(folder, progress=progress).select(seed=seed)
    program = as_text(run["program"][-1])
    solved = goal.is_met(job.machine, program)
    if solved and search == "genetic":
        program = _pruned(job, program)
    return Found(program, solved, int(run["evaluations"][-1]))


def _shorter(program: str, start: int) -> Iterator[str]:
    """Yields the program less a balanced stretch from `start`, or less a loop's brackets."""
    depths = itertools.accumulate((c == "[") - (c == "]") for c in program[start:])
    inside = itertools.takewhile(lambda depth: depth >= 0, depths)
    ends = [end for end, depth in enumerate(inside, start + 1) if depth == 0]
    yield from (program[:start] + program[end:] for end in (*ends[-1:], *ends[3::-1]))
    if program[start] == "[":
        yield program[:start] + program[start + 1 : ends[0] - 1] + program[ends[0] :]


def _pruned(job: Search, program: str) -> str:
    """Returns the program without the stretches that it does not need to meet the goal."""
    for start in reversed(range(len(program))):
        working = (p for p in _shorter(program, start) if job.goal.is_met(job.machine, p))
        program = next(working, program)
    return program

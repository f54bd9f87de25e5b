"""Tuning a rival by climbing one ladder of settings at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sweeps._common.rivals import Candidate

_GAIN = 0.98  # a move must lower the error to this share, or noise would steer the climb
_SOLVED = 1e-4  # an error below this is rounding


class Ladders(NamedTuple):
    agent: Callable[..., Any]
    first: Candidate
    rungs: dict[str, list[Any]]
    last: tuple[str, ...] = ()  # a costly axis, and those tuned again beside it once it has moved


def ladders(agent: Callable[..., Any], **axes: tuple[Any, list[Any]]) -> Ladders:
    first = {axis: start for axis, (start, _) in axes.items()}
    return Ladders(agent, first, {axis: rungs for axis, (_, rungs) in axes.items()})


def climb(
    error: Callable[[Candidate], float], first: Candidate, ladders: Mapping[str, Sequence[Any]]
) -> Candidate:
    """Returns a setting that no move along one ladder improves."""
    best, before = first, None
    while best != before:
        before = best
        for axis, ladder in ladders.items():
            for way in (1, -1):
                while error(best) > _SOLVED:
                    rung = ladder.index(best[axis]) + way
                    if not 0 <= rung < len(ladder):
                        break
                    if error(moved := best | {axis: ladder[rung]}) >= _GAIN * error(best):
                        break
                    best = moved
    return best

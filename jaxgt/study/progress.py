"""Progress: a bar on a terminal, plain lines in a log, and reports for a user's own logger."""

import sys
import time
from typing import Any, NamedTuple, NoReturn

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10


class Report(NamedTuple):
    """What the `callback` of `Study.run` is told about one bin of one run.

    Attributes:
        labels: the run's label on each axis, the seed included, and its listed values.
        step: the steps that the run has taken at the end of the bin.
        metrics: each curve's value in the bin, under its name in the result, such as "binned_msre".
            A single number is a Python one.
        diverged: whether the run diverged in the bin. Then `metrics` is empty, and no more follow.
    """

    labels: dict[str, Any]
    step: int
    metrics: dict[str, Any]
    diverged: bool


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._bar: tqdm[NoReturn] | None = None
        self._last_line = time.monotonic()
        self._first: tuple[float, int] | None = None

    def say(self, message: str) -> None:
        if self._shown:
            tqdm.write(message, file=sys.stderr)

    def show(self, left: int, total: int, computed: int) -> None:
        """Shows counts of steps. A diverged run's are neither `left` nor `computed`."""
        if not self._shown or not total:
            return
        now = time.monotonic()
        self._first = self._first or (now, computed)  # so that compiling is not part of the rate
        since, steps = now - self._first[0], computed - self._first[1]
        estimate = "estimating the time left"
        if steps and since:
            rate = tqdm.format_sizeof(steps / since)
            estimate = f"{duration(left * since / steps)} left, {rate} steps/s"
        if sys.stderr.isatty():
            if self._bar is None:
                self._bar = tqdm(total=total, bar_format="{percentage:3.0f}%|{bar}| {desc}")
            self._bar.n = total - left
            self._bar.set_description_str(estimate if left else "done")
        elif left and now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self.say(f"{1 - left / total:4.0%} done, {estimate}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def row_bar(label: str, total: int | None, shown: bool) -> "tqdm[NoReturn]":
    """Returns a bar for the rows of a log. It appears only if the work takes some seconds."""
    seconds = 0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LINES
    options: dict[str, Any] = {"unit": " rows", "unit_scale": True, "leave": False, "delay": 2}
    return tqdm(desc=label, total=total, disable=not shown, mininterval=seconds, **options)

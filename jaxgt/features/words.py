"""The features of `Agent.v2` and `Memory` in words. Thresholds are in the inputs' own units."""

import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxgt.features.history import Columns
from jaxgt.features.recipes import Bend, Kind, Recipes
from jaxgt.features.table import check_input_names

_KINDS = {
    Kind.SUM: "tap",
    Kind.PRODUCT: "product",
    Kind.TRACE: "trace",
    Kind.WAVE: "wave",
    Kind.LATCH: "latch",
    Kind.TALLY: "tally",
    Kind.PEAK: "peak",
    Kind.IMPRINT: "imprint",
    Kind.TIMER: "timer",
    Kind.COUNTDOWN: "countdown",
    Kind.FITTED: "fitted unit",
    Kind.RANDOM: "random unit",
    Kind.SNAPSHOT: "snapshot",
}
_BENDS = {Bend.HINGE: "a hinge on", Bend.STEP: "a soft step on", Bend.SQUARE: "the square of"}
_P, _Q = (0, 1), (2, 3)
_MENTIONED = 0.1  # the least share of a filter for which an input is named


class Episodic(NamedTuple):
    """What a `Memory` reads: an observation, the last action, and any features of an agent."""

    num_inputs: int
    num_actions: int

    def names(self, input_names: Sequence[str] | None, count: int) -> list[str]:
        check_input_names(input_names, self.num_inputs)
        names = [f"input {n}" for n in range(self.num_inputs)]
        names = names if input_names is None else [*input_names]
        names += [f"action {n}" for n in range(self.num_actions)]
        return names + [f"the agent's feature {n}" for n in range(count - len(names))]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Wording:
    """What is needed to say what each slot computes."""

    columns: Columns = dataclasses.field(metadata={"static": True})
    recipes: Recipes
    origins: Array  # of the inputs
    deviations: Array
    episodic: Episodic | None = dataclasses.field(default=None, metadata={"static": True})

    def kind(self, slot: int) -> str:
        kind, bend = int(self.recipes.kind[slot]), int(self.recipes.bend[slot])
        if kind == Kind.SUM and bend != Bend.NONE:
            return "square" if bend == Bend.SQUARE else "threshold"
        return _KINDS[kind]

    def words(self, slot: int, input_names: Sequence[str]) -> str:
        recipe = jax.tree.map(lambda values: np.asarray(values)[..., slot], self.recipes)
        patterns = np.asarray(self.recipes.imprint.patterns(len(input_names))[slot])
        return _Slot(self, recipe, patterns, input_names).words()


def _steps(count: float) -> str:
    return f"{count:,.0f} step{'s' * (round(count) != 1)}"


def _at_time(name: str, when: str) -> str:
    """Joins a name to a time that starts with a number, with a comma if the name ends in one."""
    return f"{name}{',' * name[-1:].isdigit()} {when}"


def _ago(name: str, lag: int) -> str:
    return _at_time(name, f"{_steps(lag)} ago") if lag else name


@dataclasses.dataclass(frozen=True)
class _Slot:
    """Puts one slot's recipe in words."""

    wording: Wording
    recipe: Any
    pattern: Any
    names: Sequence[str]

    def words(self) -> str:
        recipe = self.recipe
        if recipe.kind == Kind.SUM and recipe.bend in (Bend.HINGE, Bend.STEP):
            signal, side, bar = self._test(_P + _Q, recipe.slope, recipe.shift)
            verb = "how far" if recipe.bend == Bend.HINGE else "whether"
            return f"{verb} {signal} is {side} {bar:.4g}"
        return f"{_BENDS.get(int(recipe.bend), '')} {self._straight()}".strip()

    def _straight(self) -> str:
        """Returns the words for the slot before its non-linearity."""
        recipe, kind, p = self.recipe, int(self.recipe.kind), self._signal(_P)
        rate, span = float(recipe.rate), float(recipe.span)
        lasting, start = _steps(1 / rate) if rate else "", "the episode's start"
        match kind:
            case Kind.SNAPSHOT if recipe.gain[2]:
                when = f"time number {span + 1:g}" if span else "the first time"
                return f"{p}, kept from {when} that {self._gate()}"
            case Kind.SNAPSHOT:
                name = self._name(int(recipe.column[0]))
                if span:
                    return _at_time(name, f"{_steps(span)} after {start}")
                return f"{name} at {start}"
            case Kind.TALLY if self.wording.episodic:
                what = f"the sum of {p}" if recipe.gain[0] else "the steps"
                return f"{what} since {self._gate() if recipe.gain[2] else start}"
            case Kind.PRODUCT:
                return f"({p}) × ({self._signal(_Q)})"
            case Kind.TRACE:
                return f"the mean over {lasting} of {p}"
            case Kind.WAVE:
                return f"the swing, with a period of {_steps(2 * math.pi / span)}, of {p}"
            case Kind.LATCH:
                what = "the last value" if rate == 1 else f"the mean over {lasting}"
                return f"{what} of {p}, taken while {self._gate()}"
            case Kind.TALLY:
                ends = f"since {self._gate()}" if recipe.gain[2] else "between two limits"
                return f"the {'leaky ' * (rate > 0)}sum of {p}, {ends}"
            case Kind.PEAK:
                over = f"over about {lasting}" if rate else f"since {start}"
                return f"the {'high' if recipe.gain[0] > 0 else 'low'}est {p}, {over}"
            case Kind.IMPRINT:
                return f"whether {self._pattern()}"
            case Kind.TIMER:
                return f"{span:g} ± {1 / rate:.3g} steps after {self._clock()}"
            case Kind.COUNTDOWN:
                return f"rising until {_steps(span)} after {self._clock()}"
        return self._signal(_P + _Q)

    def _pattern(self) -> str:
        on, off = (
            [n for n, v in zip(self.names, self.pattern, strict=True) if v == s] for s in (1, -1)
        )
        if len(off) == len(self.names) > 1:
            return "all inputs off"
        return " & ".join(on + [f"not {name}" for name in off]) or "anything"

    def _clock(self) -> str:
        start = f"the {'offset' if self.recipe.falling else 'onset'} of {self._pattern()}"
        if not (sign := self.recipe.gain[2]):
            return start
        stop = self.names[self.recipe.column[2] - self.wording.columns.on.start]
        return f"{start}, unless {stop} has gone {'on' if sign > 0 else 'off'} since"

    def _gate(self) -> str:
        span = self.recipe.span if self.recipe.kind == Kind.LATCH else 0
        signal, side, bar = self._test(_Q, 1, -span)
        episodic, read = self.wording.episodic, self.recipe.column[2] - self.wording.columns.slots
        if episodic and 0 <= read - episodic.num_inputs < episodic.num_actions and not span:
            return f"{signal} is {'on' if side == 'above' else 'off'}"
        if not span:
            return f"{signal} is {side} {bar:.4g}"
        low, high = sorted((bar, self._test(_Q, -1, -span)[2]))
        return f"{signal} is outside {low:.4g} to {high:.4g}"

    def _gains(self, reads: tuple[int, ...]) -> dict[tuple[int, int], float]:
        gains: dict[tuple[int, int], float] = collections.defaultdict(float)
        for n in reads:
            gains[int(self.recipe.column[n]), int(self.recipe.lag[n])] += float(self.recipe.gain[n])
        return {read: gain for read, gain in gains.items() if gain}

    def _test(self, reads: tuple[int, ...], slope: float, shift: float) -> tuple[str, str, float]:
        """Says where slope·signal + shift is above 0, in the units of the signal's first part."""
        gains, slots = self._gains(reads), self.wording.columns.slots
        origins = dict(enumerate(np.asarray(self.wording.origins, float), slots))
        offset = sum(float(self.recipe.offset[n // 2]) for n in reads[::2])
        offset -= sum(gain * origins.get(column, 0) for (column, _), gain in gains.items())
        unit = slope * next(iter(gains.values()), 1)
        bar = -(slope * offset + shift) / unit if unit else math.inf
        return self._signal(reads), "above" if unit > 0 else "below", bar

    def _signal(self, reads: tuple[int, ...]) -> str:
        if 0 in reads and self.recipe.filter.any():
            return self._filter()
        gains = self._gains(reads)
        if not gains:
            return "a constant"
        ((column, lag), unit), *others = gains.items()
        if others == [((column, lag + 1), -unit)]:
            return f"the change in {self._read(column, lag)}"
        text = self._read(column, lag)
        for (column, lag), gain in others:
            size = f"{abs(gain / unit):.2g} × ".removeprefix("1 × ")
            text += f" {'+' if gain / unit > 0 else '−'} {size}{self._read(column, lag)}"
        return text

    def _read(self, column: int, lag: int) -> str:
        return _ago(self._name(column), lag)

    def _name(self, column: int) -> str:
        columns = self.wording.columns
        if column < columns.slots:
            return f"{self.wording.kind(column)} {column}"
        if column >= columns.on.start:
            return f"{self.names[column - columns.on.start]} being on"
        return self.names[column - columns.slots]

    def _filter(self) -> str:
        """Names the inputs that a filter mostly reads, with the delays that hold most of each."""
        weights = self.recipe.filter.reshape(-1, len(self.names)) * np.asarray(
            self.wording.deviations
        )
        energy = (self.wording.columns.window.responses @ weights) ** 2
        totals, parts = energy.sum(axis=0), list[str]()
        for index in np.argsort(-totals):
            if parts and totals[index] <= _MENTIONED * totals.sum():
                break
            first, last = np.searchsorted(
                np.cumsum(energy[:, index]), totals[index] * np.array([0.1, 0.9])
            )
            name, lags = self.names[index], f"{first} to {_steps(last)} ago"
            parts.append(_ago(name, first) if first == last else _at_time(name, lags))
        return f"a filter of {' and '.join(parts)}"

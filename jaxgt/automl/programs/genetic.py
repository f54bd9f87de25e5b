"""Genetic search, over genomes that always parse."""

import dataclasses
import math
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import run_if, select
from jaxgt._xla.random import Stream, below
from jaxgt.automl.programs.goals import Goal
from jaxgt.automl.programs.searching import WORST, Best, Search
from jaxgt.automl.programs.syntax import INSTRUCTIONS
from jaxgt.io.names import stored

_CHOICES = np.frombuffer(INSTRUCTIONS.encode() + b"\0", np.uint8)  # the last writes nothing
_OPEN, _CLOSE = np.uint8(ord("[")), np.uint8(ord("]"))


@stored("Rates", "crossover mutation shift patience")
class Rates(NamedTuple):
    """The genetic search's traced numbers. The defaults are AI-Programmer's."""

    crossover: float | Array = 0.7  # of each child
    mutation: float | Array = 0.01  # of each gene
    shift: float | Array = 0.0  # of each child: a gene is inserted or deleted
    patience: float | Array = math.inf  # generations without progress, before a fresh start


TUNED = Rates(crossover=0.2, mutation=0.003, shift=0.5, patience=200.0)


def decode(genomes: Array) -> Array:
    """Decodes uint8[members, genes] into balanced programs, dropping choices that cannot fit."""

    def write(depth: Array, gene: tuple[Array, Array]) -> tuple[Array, Array]:
        choice, room = gene
        barred = jnp.where(choice == _OPEN, room < depth + 2, (choice == _CLOSE) & (depth == 0))
        written = jnp.where(room == depth, _CLOSE, jnp.where(barred, 0, choice))
        return depth + (written == _OPEN) - (written == _CLOSE).astype(jnp.int32), written

    rooms = jnp.arange(genomes.shape[1], 0, -1, dtype=jnp.int32)
    return lax.scan(write, jnp.zeros(len(genomes), jnp.int32), (genomes.T, rooms))[1].T


def _choices(bits: Array) -> Array:
    return jnp.asarray(_CHOICES)[bits & 7]


def random_genomes(stream: Stream, members: int, genes: int) -> Array:
    """Returns uint8[members, genes] of random choices, with every length equally likely."""
    lengths = 1 + below(stream.uniform(0, members), genes)
    choices = _choices(stream.bits(1, members * genes)).reshape(members, genes)
    return jnp.where(jnp.arange(genes)[None] < lengths[:, None], choices, 0)


def tournaments(stream: Stream, purpose: int, errors: Array, size: int) -> Array:
    """Returns the index of a tournament's winner for each place in the population."""
    entrants = below(stream.uniform(purpose, len(errors) * size), len(errors)).reshape(-1, size)
    return entrants[jnp.arange(len(errors)), jnp.argmin(errors[entrants], axis=1)]


@stored("Population", "genomes stream error stale")
class Population(NamedTuple):
    genomes: Array  # not yet evaluated
    stream: Stream
    error: Array  # the lowest among their parents
    stale: Array  # generations since that fell


@stored("GeneticSearch", "goal members genes tournament grammar")
@dataclasses.dataclass(frozen=True)
class GeneticSearch(Search):
    """A search whose step is one generation, and whose params are `Rates`.

    Args:
        grammar: if false, genes are instructions as they stand, and a program may not parse.
    """

    goal: Goal
    batch_size: int = 100  # the population's
    genes: int = 150
    tournament: int = 4
    grammar: bool = True
    chunk_steps: ClassVar[int] = 1000

    def init(self, params: Rates, key: Array) -> tuple[Best, Population]:
        return Best.none(self.genes), self.populate(Stream.from_key(key))

    def populate(self, stream: Stream) -> Population:
        genomes = random_genomes(stream, self.batch_size, self.genes)
        return Population(genomes, stream.advance(), jnp.int32(WORST), jnp.int32(0))

    def advance(self, state: tuple[Best, Population], params: Rates) -> tuple[Best, Population]:
        best, (genomes, stream, error, stale) = state
        programs = decode(genomes) if self.grammar else genomes
        errors = self.errors(programs)
        children = self._breed(stream, genomes, errors, params)
        # The elite comes last and so loses ties, which lets the population drift.
        children = children.at[-1].set(genomes[jnp.argmin(errors)])
        stale = jnp.where(errors.min() < error, 0, stale + 1)
        population = Population(children, stream.advance(), errors.min(), stale)
        population = run_if(stale >= params.patience, lambda p: self.populate(p.stream), population)
        return best.after(programs, errors), population

    def _breed(self, stream: Stream, genomes: Array, errors: Array, rates: Rates) -> Array:
        def draw(purpose: int) -> Array:
            return stream.uniform(purpose, self.batch_size)[:, None]

        mother, father = (genomes[tournaments(stream, p, errors, self.tournament)] for p in (0, 1))
        index = jnp.arange(self.genes, dtype=jnp.int32)[None]
        crossed = (draw(2) < rates.crossover) & (index > below(draw(3), self.genes - 1))
        children = jnp.where(crossed, father, mother)

        site, shifts, inserts = below(draw(4), self.genes), draw(5) < rates.shift, draw(6) < 0.5
        later, earlier = jnp.roll(children, 1, 1), jnp.roll(children, -1, 1)
        children = jnp.where(shifts & (index >= site), jnp.where(inserts, later, earlier), children)
        bits = stream.bits(7, children.size).reshape(children.shape)
        mutates = (bits >> 8).astype(jnp.int32) < rates.mutation * 2**24
        return jnp.where(mutates | (shifts & inserts & (index == site)), _choices(bits), children)


@stored("_Contest", "population generations rates scores")
class _Tuning(NamedTuple):
    population: Population
    generations: Array
    rates: Array  # [candidates, rates], each on a scale from 0 to 1
    scores: Array


_LOWEST, _HIGHEST = np.array([[0.01, 0.001, 0.01], [1, 0.3, 1]], np.float32)


def _rates(genes: Array) -> Rates:
    return Rates(*(_LOWEST * (_HIGHEST / _LOWEST) ** genes))


@stored("RateSearch", "goal contestants rounds trial")
@dataclasses.dataclass(frozen=True)
class RateSearch(Search):
    """An outer genetic search over `Rates`, and then a search with the best. It takes no params.

    A candidate's score is its mean error in a fresh inner search of `trial` generations. A step is
    one inner generation, and the evaluations of both levels are counted.
    """

    goal: Goal
    candidates: int = 8
    rounds: int = 6
    trial: int = 100
    batch_size = GeneticSearch.batch_size
    chunk_steps: ClassVar[int] = 1000

    @property
    def _inner(self) -> GeneticSearch:
        return GeneticSearch(self.goal)

    def init(self, params: None, key: Array) -> tuple[Best, _Tuning]:
        best, population = self._inner.init(Rates(), key)
        rates = population.stream.uniform(10, 3 * self.candidates).reshape(-1, 3)
        return best, _Tuning(population, jnp.int32(0), rates, jnp.zeros(len(rates), jnp.float32))

    def advance(self, state: tuple[Best, _Tuning], params: None) -> tuple[Best, _Tuning]:
        population, done, rates, scores = state[1]
        per_round = self.candidates * self.trial
        tuning = done < self.rounds * per_round
        candidate = jnp.where(tuning, done // self.trial % self.candidates, 0)
        best, population = self._inner.advance((state[0], population), _rates(rates[candidate]))
        scores, done = scores.at[candidate].add(population.error / self.trial), done + 1

        fresh = self._inner.populate(population.stream)
        population = select(tuning & (done % self.trial == 0), fresh, population)
        bred = self._breed(fresh.stream, rates, scores), jnp.zeros_like(scores)
        rates, scores = select(tuning & (done % per_round == 0), bred, (rates, scores))
        return best, _Tuning(population, done, rates, scores)

    def _breed(self, stream: Stream, rates: Array, scores: Array) -> Array:
        """Returns the next round's rates, with the best so far first."""
        mother, father = (rates[tournaments(stream, purpose, scores, 3)] for purpose in (11, 12))
        mixed = jnp.where(stream.uniform(13, rates.size).reshape(-1, 3) < 0.5, mother, father)
        children = jnp.clip(mixed + 0.1 * stream.normal(14, rates.size).reshape(-1, 3), 0, 1)
        return children.at[0].set(rates[jnp.argmin(scores)])

    def probe(self, params: None, state: tuple[Best, _Tuning]) -> dict[str, Array]:
        return state[0]._asdict() | _rates(state[1].rates[0])._asdict()

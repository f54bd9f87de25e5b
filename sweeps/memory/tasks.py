"""What the memory networks learn: copying, and answering questions."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from numpy.typing import NDArray

from jaxgt._xla.random import Stream, below
from jaxgt.automl.dnc import sequences
from jaxgt.automl.dnc.babi import ANSWER, Story
from jaxgt.baselines.cells import Cell
from jaxgt.io.names import stored
from jaxgt.study.job import Outputs

BATCH, BITS, LONGEST, TEST_LENGTHS = 16, 4, 5, (5, 7, 10, 15)
MAX_GRADIENT_NORM = 10.0
_TEST_BATCH, _EMBEDDING = 60, 24


def copying_batch(stream: Stream, lengths: Array, longest: int) -> tuple[Array, Array, Array]:
    """Returns inputs, targets and their mask, time first. Bits come, then a mark, then silence."""
    shape = longest, len(lengths), BITS
    bits = (stream.bits(1, int(np.prod(shape))) & 1).astype(jnp.float32).reshape(shape)
    time, lengths = jnp.arange(2 * longest + 1)[:, None, None], lengths[None, :, None]
    shown = jnp.pad(bits, ((0, longest + 1), (0, 0), (0, 0))) * (time < lengths)
    targets = jnp.take_along_axis(bits, jnp.clip(time - lengths - 1, 0, longest - 1), axis=0)
    due = (time > lengths) & (time <= 2 * lengths)
    return jnp.concatenate([shown, time == lengths], axis=2), targets, due


def copying_error(cell: Cell, weights: Any, lengths: Array, longest: int) -> Array:
    """Returns the share of wrong bits on fixed test sequences, one of each given length."""
    inputs, targets, due = copying_batch(Stream(jnp.uint32(0), jnp.uint32(0)), lengths, longest)
    wrong = (sequences.unroll(cell, weights, inputs) > 0) != (targets > 0)
    return jnp.mean(wrong, dtype=jnp.float32, where=due)


@stored("Copying", "cell")
@dataclasses.dataclass(frozen=True)
class Copying:
    """A cell that learns to repeat a short sequence of bits."""

    cell: Cell

    def init(self, key: Array) -> Any:
        return sequences.init(self.cell, key, BITS + 1, BITS)

    def loss(self, task: None, weights: Any, stream: Stream) -> Array:
        lengths = 1 + below(stream.uniform(0, BATCH), LONGEST)
        inputs, targets, due = copying_batch(stream, lengths, LONGEST)
        logits = sequences.unroll(self.cell, weights, inputs)
        return jnp.mean(optax.sigmoid_binary_cross_entropy(logits, targets), where=due)

    def test(self, task: None, weights: Any) -> Outputs:
        """Returns the share of wrong bits on the training lengths, and at each test length."""
        trained = 1 + np.arange(_TEST_BATCH) % LONGEST
        lengths = np.stack([trained, *(np.full_like(trained, n) for n in TEST_LENGTHS)])
        longest = max(TEST_LENGTHS)
        errors = lax.map(lambda row: copying_error(self.cell, weights, row, longest), lengths)
        return {"error": errors[0], "error_by_length": errors[1:]}


def encode(stories: Sequence[Story], vocabulary: Sequence[str]) -> NDArray[np.int16]:
    """Returns [stories, words, 2]: each word, and the answer that is due at it; −1 for none."""
    codes, rows = {word: code for code, word in enumerate(vocabulary)}, []
    for story in stories:
        answers = (codes[answer] for sentence in story for answer in sentence.answers)
        words = (word for sentence in story for word in sentence.words)
        rows.append([(codes[word], next(answers) if word == ANSWER else -1) for word in words])
    longest = max(map(len, rows))
    return np.array([row + [(-1, -1)] * (longest - len(row)) for row in rows], np.int16)


@stored("Questions", "cell num_words training testing")
@dataclasses.dataclass(frozen=True, eq=False)
class Questions:
    """A cell that reads a story word by word, through an embedding, and answers its questions."""

    cell: Cell
    num_words: int
    training: NDArray[np.int16]
    testing: NDArray[np.int16]

    def init(self, key: Array) -> Any:
        words_key, key = jax.random.split(key)
        embedding = eqx.nn.Embedding(self.num_words, _EMBEDDING, dtype=jnp.float32, key=words_key)
        return embedding, sequences.init(self.cell, key, _EMBEDDING, self.num_words)

    def _read(self, weights: Any, stories: Array) -> tuple[Array, Array]:
        words, answers = jnp.asarray(stories, jnp.int32).transpose(2, 1, 0)
        inputs = jax.vmap(jax.vmap(weights[0]))(jnp.maximum(words, 0))
        return sequences.unroll(self.cell, weights[1], inputs), answers

    def loss(self, task: None, weights: Any, stream: Stream) -> Array:
        chosen = below(stream.uniform(0, BATCH), len(self.training))
        logits, answers = self._read(weights, jnp.asarray(self.training)[chosen])
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, jnp.maximum(answers, 0))
        return jnp.mean(losses, where=answers >= 0)

    def test(self, task: None, weights: Any) -> Outputs:
        logits, answers = self._read(weights, jnp.asarray(self.testing))
        wrong = jnp.argmax(logits, axis=2) != answers
        return {"error": jnp.mean(wrong, dtype=jnp.float32, where=answers >= 0)}

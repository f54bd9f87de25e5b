"""Routing between capsules, as in Heinsen (2019) and as in Sabour et al. (2017)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt.checks import check_count, check_names, check_switch
from jaxgt.io.names import stored

_EPSILON = 1e-5


class Capsules(NamedTuple):
    """A set of capsules: how likely each is to be present, and what it is like."""

    scores: Array  # [capsules], as logits
    poses: Array  # [capsules, rows, width]


def _squash(poses: Array) -> tuple[Array, Array]:
    """Returns the poses shrunk to lengths below 1, and their squared lengths before that."""
    squares = jnp.sum(poses**2, axis=(1, 2), keepdims=True) + _EPSILON**2
    return poses * jnp.sqrt(squares) / (1 + squares), squares[:, 0, 0]


@stored("CapsuleLayer")
@dataclasses.dataclass(frozen=True)
class CapsuleLayer:
    """A layer that routes a set of capsules to another set, by agreement.

    A capsule is a score, the logit of something's presence, and a pose, a small matrix that
    describes that thing. Each input votes for the pose of each output, by multiplying its own pose
    by a learned matrix. Routing then alternates two steps: an output's pose becomes a weighted sum
    of its votes, and an input shifts its weight to the outputs that agree with its votes.

    The layer holds only settings: `init` makes its weights, and `apply` takes them.

    Args:
        outputs: How many capsules come out.
        width: The number of columns in their poses. They have as many rows as the inputs' poses.
        routing: `"em"` is the expectation-maximisation routing of Heinsen (2019). `"dot"` is the
            dot-product routing of Sabour et al. (2017). It ignores the inputs' scores, and
            squashes their poses to lengths below 1. An output's score is then the logit of the
            length that its pose would have once squashed.
        iterations: The rounds of routing. With 1, each input is shared evenly among the outputs.
        shared: Whether all inputs use the same weights, so that their number is free to vary.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> layer = jaxgt.CapsuleLayer(outputs=2, width=3)
    >>> weights = layer.init(jax.random.key(0), (8, 1, 4))
    >>> scores, poses = jax.jit(layer.apply)(weights, jnp.zeros(8), jnp.ones((8, 1, 4)))
    >>> scores.shape, poses.shape
    ((2,), (2, 1, 3))
    """

    outputs: int
    width: int = 4
    routing: str = "em"
    iterations: int = 3
    shared: bool = False

    def __post_init__(self) -> None:
        for name in ("outputs", "width", "iterations"):
            check_count(name, getattr(self, name), 1)
        check_names([self.routing], ("em", "dot"), "routing")
        check_switch("shared", self.shared)

    def init(self, key: Array, shape: tuple[int, int, int]) -> dict[str, Array]:
        """Returns initial weights.

        Args:
            key: A random key.
            shape: The shape of the poses that `apply` will get: `(inputs, rows, columns)`.
        """
        count, rows, width = 1 if self.shared else shape[0], *shape[1:]
        drawn = jax.random.normal(key, (self.outputs, width, self.width, count), jnp.float32)
        bias = jnp.zeros((self.outputs, rows, self.width, count), jnp.float32)
        costs = dict.fromkeys(("use", "ignore"), bias[:, 0, 0])
        return {"w": drawn / width} | ({"bias": bias, **costs} if self.routing == "em" else {})

    def apply(self, weights: dict[str, Array], scores: Array, poses: Array) -> Capsules:
        """Routes one example's capsules. For a batch, use `jax.vmap`.

        Args:
            weights: As `init` returns them.
            scores: The inputs' scores, as logits, of shape `(inputs,)`.
            poses: The inputs' poses, of shape `(inputs, rows, columns)`.

        Returns:
            A named pair of `scores`, of shape `(outputs,)`, and `poses`, of shape
            `(outputs, rows, width)`.
        """
        poses = jnp.moveaxis(poses if self.routing == "em" else _squash(poses)[0], 0, -1)
        # [outputs, rows, width, inputs]: a CPU vectorises along the last axis.
        votes = sum(
            (poses[None, :, k, None] * weights["w"][:, None, k] for k in range(poses.shape[1])),
            weights.get("bias", jnp.float32(0)),
        )
        return self._em(weights, scores, votes) if self.routing == "em" else self._dot(votes)

    def _em(self, weights: dict[str, Array], scores: Array, votes: Array) -> Capsules:
        """Fits a diagonal Gaussian to each output's votes. j is an output, and i an input."""
        active = jax.nn.sigmoid(scores)[None]
        shares = jnp.full((self.outputs, len(scores)), 1 / self.outputs, jnp.float32)
        for _ in range(self.iterations):  # XLA drops the last shares, which nothing reads
            used = active * shares
            scores = jnp.sum(weights["use"] * used - weights["ignore"] * (active - used), axis=1)
            mix = used / (used.sum(axis=1, keepdims=True) + _EPSILON)
            means = jnp.einsum("jrwi,ji->jrw", votes, mix)
            squares = (votes - means[..., None]) ** 2
            variances = jnp.einsum("jrwi,ji->jrw", squares, mix) + _EPSILON
            prior = jax.nn.log_sigmoid(scores) - jnp.log(variances).sum(axis=(1, 2)) / 2
            misfit = jnp.einsum("jrwi,jrw->ji", squares, 0.5 / variances)
            shares = jax.nn.softmax(prior[:, None] - misfit, axis=0)
        return Capsules(scores, means)

    def _dot(self, votes: Array) -> Capsules:
        """Shares each input out by the dot products of its votes with the outputs' poses."""
        agreement = jnp.zeros((self.outputs, votes.shape[-1]), jnp.float32)
        for _ in range(self.iterations):
            poses = jnp.einsum("jrwi,ji->jrw", votes, jax.nn.softmax(agreement, axis=0))
            squashed, squares = _squash(poses)
            agreement += jnp.einsum("jrwi,jrw->ji", votes, squashed)
        return Capsules(jnp.log(squares), poses)

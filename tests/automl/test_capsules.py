"""Both routings, against plain NumPy."""

import jax
import numpy as np
import pytest
from scipy.special import expit, log_expit, softmax
from scipy.stats import norm

import jaxgt

pytestmark = pytest.mark.usefixtures("_quick_compiles")
INPUTS, OUTPUTS, POSE = 5, 3, (2, 4)


def plain_em(votes, scores, use, ignore, iterations):
    shares = np.full((INPUTS, OUTPUTS), 1 / OUTPUTS)
    for _ in range(iterations):
        used, found, means = expit(scores)[:, None] * shares, [], []
        for j in range(OUTPUTS):
            found.append(use[j] @ used[:, j] - ignore[j] @ (expit(scores) - used[:, j]))
            mix = used[:, j] / (used[:, j].sum() + 1e-5)
            means.append(mix @ votes[:, j])
            deviation = np.sqrt(mix @ (votes[:, j] - means[j]) ** 2 + 1e-5)
            shares[:, j] = log_expit(found[j]) + norm.logpdf(votes[:, j], means[j], deviation).sum(
                1
            )
        shares = softmax(shares, axis=1)
    return np.array(found), np.array(means)


def squash(vectors):
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return lengths**2 / (1 + lengths**2) * vectors / lengths


def plain_dot(votes, iterations):
    logits = np.zeros((INPUTS, OUTPUTS))
    for _ in range(iterations):
        outputs = squash((softmax(logits, axis=1)[..., None] * votes).sum(axis=0))
        logits += (votes * outputs).sum(axis=2)
    return outputs


@pytest.mark.parametrize(
    ("routing", "iterations", "shared"), [("em", 3, False), ("em", 1, True), ("dot", 3, False)]
)
def test_routing(routing, iterations, shared):
    layer, rng = (
        jaxgt.CapsuleLayer(OUTPUTS, 2, routing, iterations, shared),
        np.random.default_rng(0),
    )
    shapes = jax.eval_shape(lambda key: layer.init(key, (INPUTS, *POSE)), jax.random.key(0))
    weights = {name: np.float32(rng.normal(0, 0.5, like.shape)) for name, like in shapes.items()}
    scores, poses = (
        np.float32(rng.normal(size=INPUTS)),
        np.float32(rng.normal(size=(INPUTS, *POSE))),
    )
    found = jax.device_get(jax.jit(layer.apply)(weights, scores, poses))

    full = {name: np.broadcast_to(w, (*w.shape[:-1], INPUTS)) for name, w in weights.items()}
    given = poses if routing == "em" else squash(poses.reshape(INPUTS, -1)).reshape(poses.shape)
    votes = np.zeros((INPUTS, OUTPUTS, 4))
    for i, j in np.ndindex(INPUTS, OUTPUTS):
        bias = full["bias"][j, ..., i] if routing == "em" else 0
        votes[i, j] = (given[i] @ full["w"][j, ..., i] + bias).ravel()
    if routing == "em":
        expected = plain_em(votes, scores, full["use"], full["ignore"], iterations)
        np.testing.assert_allclose(found.scores, expected[0], atol=1e-4)
        np.testing.assert_allclose(found.poses.reshape(OUTPUTS, 4), expected[1], atol=1e-4)
    else:
        expected = plain_dot(votes, iterations)
        np.testing.assert_allclose(squash(found.poses.reshape(OUTPUTS, 4)), expected, atol=1e-5)
        np.testing.assert_allclose(expit(found.scores), np.linalg.norm(expected, axis=1), 1e-4)

    slope = jax.grad(lambda *given: sum(part.sum() for part in layer.apply(*given)), (0, 1, 2))
    gradients = jax.jit(slope)(weights, scores - 200, 0 * poses) if iterations > 1 else ()
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))

"""Both routings against plain NumPy, and the convolutions against equinox's."""

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.special import expit, log_expit, softmax

import jaxgt
from jaxgt.automl.capsules.convolution import convolve, convolve_narrow, upsample
from jaxgt.automl.capsules.vision import ConvEncoder
from tests.automl.helpers import random_weights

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
            densities = -(((votes[:, j] - means[j]) / deviation) ** 2) / 2 - np.log(deviation)
            shares[:, j] = log_expit(found[j]) + densities.sum(axis=1)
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
    layer = jaxgt.CapsuleLayer(OUTPUTS, 2, routing, iterations, shared)
    weights, rng = random_weights(layer.init, (INPUTS, *POSE)), np.random.default_rng(1)
    scores, poses = (np.float32(rng.normal(size=size)) for size in (INPUTS, (INPUTS, *POSE)))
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


@pytest.mark.parametrize("routing", ["em", "dot"])
def test_gradients_are_finite_when_every_input_is_off(routing):
    layer = jaxgt.CapsuleLayer(OUTPUTS, 2, routing, iterations=2)
    weights = random_weights(layer.init, (INPUTS, 1, 1))
    slope = jax.grad(lambda *given: sum(part.sum() for part in layer.apply(*given)), (0, 1, 2))
    gradients = jax.jit(slope)(weights, np.full(INPUTS, -200.0), np.zeros((INPUTS, 1, 1)))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))


def narrow(layer, pictures):
    return convolve_narrow(layer, pictures.swapaxes(0, 3)).swapaxes(0, 3)


@pytest.mark.parametrize(
    ("ours", "kind", "size"),
    [
        (convolve, eqx.nn.Conv2d, 5),
        (narrow, eqx.nn.Conv2d, 3),
        (upsample, eqx.nn.ConvTranspose2d, 2),
    ],
)
def test_a_layer_gives_what_equinox_does(ours, kind, size):
    @jax.jit
    def both(layer, pictures):
        theirs = jax.vmap(layer)(pictures.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)
        return ours(layer, pictures), theirs

    layer = random_weights(lambda key: kind(3, 4, size, 2, use_bias=ours is not convolve, key=key))
    with jax.default_matmul_precision("highest"):
        found = both(layer, np.random.default_rng(0).random((2, 8, 11, 3), np.float32))
    np.testing.assert_allclose(*found, atol=1e-5)


@pytest.mark.parametrize("columns", [29, 37])  # the last layer has one place, or two
def test_an_encoder_that_does_not_pool_keeps_its_pictures_apart(columns):
    encoder, encode = random_weights(ConvEncoder), jax.jit(lambda e, x: e(x, pooled=False))
    pictures = np.random.default_rng(0).random((3, 29, columns), np.float32)
    first, second = (np.asarray(encode(encoder, pictures[[0, other]])) for other in (1, 2))
    np.testing.assert_allclose(first[0], second[0], atol=1e-5)
    assert not np.allclose(first[1], second[1])

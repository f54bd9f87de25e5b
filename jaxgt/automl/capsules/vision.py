"""Encoders from a batch of pictures, [pictures, rows, columns], and a decoder back to them."""

import itertools
import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt.automl.capsules.convolution import convolve, convolve_narrow, upsample
from jaxgt.automl.capsules.routing import CapsuleLayer, Capsules
from jaxgt.io.names import stored

_TYPES, _POSE = 15, 4


def _normalise(values: Array, axes: tuple[int, ...]) -> Array:
    """Standardises a layer, unless it has one row and one column (axes 1 and 2).

    Such a layer would be 0 for every picture that is normalised by itself.
    """
    return values if values.shape[1:3] == (1, 1) else jax.nn.standardize(values, axes)


@stored("Convolutions", "layers scales shifts")
class ConvEncoder(eqx.Module):
    """Encodes pictures as vectors, by three normalised 5 × 5 convolutions of stride 2."""

    layers: list[eqx.nn.Conv2d]
    scales: list[Array]
    shifts: list[Array]

    def __init__(self, key: Array) -> None:
        channels, keys = (1, 16, 32, 32), jax.random.split(key, 3)
        self.layers = [
            eqx.nn.Conv2d(*pair, 5, 2, use_bias=False, dtype=jnp.float32, key=own)
            for pair, own in zip(itertools.pairwise(channels), keys, strict=True)
        ]
        self.scales = [jnp.ones((1, 1, 1, count), jnp.float32) for count in channels[1:]]
        self.shifts = [0 * scale for scale in self.scales]

    def __call__(self, pictures: Array, pooled: bool) -> Array:
        """Normalises over the batch if `pooled`, or else each picture. No statistics are kept."""
        values, axes = pictures[..., None], (0, 1, 2) if pooled else (1, 2)
        for layer, scale, shift in zip(self.layers, self.scales, self.shifts, strict=True):
            values = _normalise(convolve(layer, values), axes)
            values = jax.nn.relu(scale * values + shift)
        return values.reshape(len(values), -1)


@stored("CapsuleEye", "layers routes routing")
class CapsuleEncoder(eqx.Module):
    """Encodes pictures as 15 capsules, routed from 15 at each place after six 3 × 3 layers."""

    layers: list[eqx.nn.Conv2d]
    routes: dict[str, Array]
    routing: CapsuleLayer = eqx.field(static=True)

    def __init__(self, key: Array, routing: str, iterations: int) -> None:
        *keys, last = jax.random.split(key, 8)
        sizes = [(3, 4, 3, 1), *((4, 4, 3, stride) for stride in (2, 1, 2, 1, 2))]
        sizes.append((4, _TYPES * (1 + _POSE**2), 1, 1))
        self.layers = [
            eqx.nn.Conv2d(*size, dtype=jnp.float32, key=own)
            for size, own in zip(sizes, keys, strict=True)
        ]
        self.routing = CapsuleLayer(_TYPES, _POSE, routing, iterations, shared=True)
        self.routes = self.routing.init(last, (1, _POSE, _POSE))

    def __call__(self, pictures: Array, pooled: bool) -> Capsules:
        """Returns each picture's capsules. It normalises each by itself, even if `pooled`."""
        values = jnp.moveaxis(pictures, 0, -1)
        axes = (np.linspace(-1, 1, size, dtype=np.float32) for size in values.shape[:2])
        coordinates = np.meshgrid(*axes, indexing="ij")
        values = jnp.stack(jnp.broadcast_arrays(values, *(own[..., None] for own in coordinates)))
        for layer in self.layers[:-1]:
            # The paper does not normalise, but then almost nothing is left of a sparse picture.
            values = jax.nn.swish(_normalise(convolve_narrow(layer, values), (1, 2)))
        values = convolve_narrow(self.layers[-1], values).reshape(1 + _POSE**2, -1, len(pictures))
        scores, poses = values[0].T, values[1:].T.reshape(len(pictures), -1, _POSE, _POSE)
        return jax.vmap(self.routing.apply, (None, 0, 0))(self.routes, scores, poses)


@stored("Painter", "first layers shape")
class ConvDecoder(eqx.Module):
    """Decodes vectors into pictures, by three transposed convolutions."""

    first: eqx.nn.Linear
    layers: list[eqx.nn.ConvTranspose2d]
    shape: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, key: Array, size: int, shape: tuple[int, ...]) -> None:
        first, *keys = jax.random.split(key, 4)
        places = math.prod(math.ceil(side / 8) for side in shape)
        self.shape = shape
        self.first = eqx.nn.Linear(size, 8 * places, dtype=jnp.float32, key=first)
        self.layers = [
            eqx.nn.ConvTranspose2d(*pair, 2, 2, dtype=jnp.float32, key=own)
            for pair, own in zip(itertools.pairwise((8, 8, 8, 1)), keys, strict=True)
        ]

    def __call__(self, codes: Array) -> Array:
        values = jax.vmap(self.first)(codes).reshape(len(codes), -(-self.shape[0] // 8), -1, 8)
        for layer in self.layers:
            values = upsample(layer, jax.nn.swish(values))
        return values[:, : self.shape[0], : self.shape[1], 0]

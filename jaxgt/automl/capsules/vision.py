"""Encoders from a batch of pictures, [pictures, rows, columns], and a decoder back to them."""

import itertools
import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgt.automl.capsules.convolution import convolve, upsample
from jaxgt.automl.capsules.routing import CapsuleLayer, Capsules
from jaxgt.io.names import stored

_TYPES, _POSE = 15, 4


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
            values = jax.nn.standardize(convolve(layer, values), axes)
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
        return jax.vmap(self._one)(pictures)

    def _one(self, picture: Array) -> Capsules:
        axes = (np.linspace(-1, 1, size, dtype=np.float32) for size in picture.shape)
        values = jnp.stack([picture, *np.meshgrid(*axes, indexing="ij")])
        for layer in self.layers[:-1]:  # with so few channels, `convolve` is the slower
            # Without this, six narrow layers leave almost nothing of a sparse picture.
            values = jax.nn.swish(jax.nn.standardize(layer(values), (1, 2)))
        values = self.layers[-1](values).reshape(1 + _POSE**2, -1)
        return self.routing.apply(self.routes, values[0], values[1:].T.reshape(-1, _POSE, _POSE))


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

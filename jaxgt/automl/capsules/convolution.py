"""Equinox's unpadded convolutions, as products of a matrix of weights and a matrix of patches.

Inside a loop, XLA's CPU backend takes 2 to 15 times as long over a convolution's own gradient.
A value appears in many patches, and XLA would compute it again for each, so inputs are `settled`.
"""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.lib.stride_tricks import sliding_window_view

from jaxgt._xla.control import settled


def convolve(layer: eqx.nn.Conv2d, values: Array) -> Array:
    """Applies a convolution that has no bias to [pictures, rows, columns, channels]."""
    count, rows, columns, channels = values.shape
    places = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    windows = sliding_window_view(places, layer.kernel_size)[:: layer.stride[0], :: layer.stride[1]]
    values = settled(values.reshape(count, -1, channels))
    patches = values.at[:, windows].get(mode="promise_in_bounds")
    weights = layer.weight.transpose(2, 3, 1, 0).reshape(-1, layer.out_channels)
    products = patches.reshape(-1, len(weights)) @ weights
    return products.reshape(count, *windows.shape[:2], -1)


def convolve_narrow(layer: eqx.nn.Conv2d, values: Array) -> Array:
    """Applies a convolution to [channels, rows, columns, pictures].

    A CPU vectorises along the last axis, so this is the faster layout when channels are few.
    """
    (down, across), values = layer.kernel_size, settled(values)
    channels, rows, columns, count = values.shape

    def shifted(row: int, column: int) -> Array:
        end = channels, rows - down + 1 + row, columns - across + 1 + column, count
        return lax.slice(values, (0, row, column, 0), end, (1, *layer.stride, 1))

    patches = jnp.concatenate([shifted(*offset) for offset in np.ndindex(down, across)])
    weights = layer.weight.transpose(0, 2, 3, 1).reshape(layer.out_channels, -1)
    products = (weights @ patches.reshape(len(patches), -1)).reshape(-1, *patches.shape[1:])
    return products if layer.bias is None else products + layer.bias[..., None]


def upsample(layer: eqx.nn.ConvTranspose2d, values: Array) -> Array:
    """Applies a transposed convolution to [pictures, rows, columns, channels].

    Its stride must be its kernel's size, so that its patches tile the output.
    """
    (count, rows, columns, channels), (down, across) = values.shape, layer.kernel_size
    weights = layer.weight[:, :, ::-1, ::-1].transpose(1, 2, 3, 0).reshape(channels, -1)
    tiles = (values.reshape(-1, channels) @ weights).reshape(count, rows, columns, down, -1)
    values = tiles.swapaxes(2, 3).reshape(count, rows * down, columns * across, -1)
    return values if layer.bias is None else values + layer.bias.reshape(1, 1, 1, -1)

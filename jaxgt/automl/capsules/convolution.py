"""Equinox's unpadded convolutions as matrix products, on [pictures, rows, columns, channels].

Inside a loop, XLA's CPU backend takes several times as long over a convolution's own gradient.
"""

import equinox as eqx
import numpy as np
from jax import Array
from numpy.lib.stride_tricks import sliding_window_view


def convolve(layer: eqx.nn.Conv2d, values: Array) -> Array:
    """Applies a convolution that has no bias."""
    count, rows, columns, channels = values.shape
    places = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    windows = sliding_window_view(places, layer.kernel_size)[:: layer.stride[0], :: layer.stride[1]]
    patches = values.reshape(count, -1, channels).at[:, windows].get(mode="promise_in_bounds")
    weights = layer.weight.transpose(2, 3, 1, 0).reshape(-1, layer.out_channels)
    products = patches.reshape(-1, len(weights)) @ weights
    return products.reshape(count, *windows.shape[:2], -1)


def upsample(layer: eqx.nn.ConvTranspose2d, values: Array) -> Array:
    """Applies a transposed convolution whose stride is its kernel's size, so patches tile."""
    (count, rows, columns, channels), (down, across) = values.shape, layer.kernel_size
    weights = layer.weight[:, :, ::-1, ::-1].transpose(1, 2, 3, 0).reshape(channels, -1)
    tiles = (values.reshape(-1, channels) @ weights).reshape(count, rows, columns, down, -1)
    values = tiles.swapaxes(2, 3).reshape(count, rows * down, columns * across, -1)
    return values if layer.bias is None else values + layer.bias.reshape(1, 1, 1, -1)

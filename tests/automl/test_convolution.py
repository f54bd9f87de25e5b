"""The matrix products against equinox's own layers."""

import equinox as eqx
import jax
import numpy as np
import pytest

from jaxgt.automl.capsules.convolution import convolve, upsample

pytestmark = pytest.mark.usefixtures("_quick_compiles")


@pytest.mark.parametrize(
    ("ours", "kind", "size"), [(convolve, eqx.nn.Conv2d, 5), (upsample, eqx.nn.ConvTranspose2d, 2)]
)
def test_a_layer_gives_what_equinox_does(ours, kind, size):
    @jax.jit
    def both(pictures):
        layer = kind(3, 4, size, 2, use_bias=ours is upsample, key=jax.random.key(0))
        theirs = jax.vmap(layer)(pictures.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)
        return ours(layer, pictures), theirs

    with jax.default_matmul_precision("highest"):
        found = both(np.random.default_rng(0).random((2, 8, 11, 3), np.float32))
    np.testing.assert_allclose(*found, atol=1e-5)

import jax
import numpy as np


def random_weights(init, *args, scale=0.5):
    """Returns normal draws shaped as `init(key, *args)` is, without compiling it."""
    rng, shapes = np.random.default_rng(0), jax.eval_shape(lambda: init(jax.random.key(0), *args))
    return jax.tree.map(lambda like: np.float32(rng.normal(0, scale, like.shape)), shapes)

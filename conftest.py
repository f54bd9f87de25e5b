import gc

import jax
import matplotlib

import jaxgt

jaxgt.configure_cpu(2)  # several devices even on one core
jax.config.update("jax_numpy_rank_promotion", "raise")
matplotlib.use("agg")
gc.set_threshold(100_000)  # tracing makes many objects, and collecting them is slow

import jax
import matplotlib

import jaxgt

jaxgt.configure_cpu(2)  # several devices even on one core
jax.config.update("jax_numpy_rank_promotion", "raise")
matplotlib.use("agg")

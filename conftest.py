import jax

import jaxgt

jaxgt.configure_cpu(2)
jax.config.update("jax_numpy_rank_promotion", "raise")

"""Runs a cell and a linear readout over whole sequences."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgt.baselines.cells import Cell


def init(cell: Cell, key: Array, num_inputs: int, num_outputs: int) -> tuple[Any, eqx.nn.Linear]:
    """Returns the initial weights of the cell and of its readout."""
    cell_key, readout_key = jax.random.split(key)
    readout = eqx.nn.Linear(cell.sizes()[1], num_outputs, dtype=jnp.float32, key=readout_key)
    return cell.init(cell_key, num_inputs), readout


def unroll(cell: Cell, weights: tuple[Any, eqx.nn.Linear], inputs: Array) -> Array:
    """Returns outputs [steps, batch, outputs] for inputs [steps, batch, inputs]."""
    step = jax.vmap(lambda state, row: cell.step(weights[0], state, row))
    start = jnp.zeros((inputs.shape[1], cell.sizes()[0]), jnp.float32)
    return jax.vmap(jax.vmap(weights[1]))(lax.scan(step, start, inputs)[1])

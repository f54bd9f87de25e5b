"""The actor and critic of `Ppo`: a shared layer, perhaps a GRU, and a hidden layer for each."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.varying import varying_as
from jaxgt.checks import check_count
from jaxgt.io.names import stored


@stored("PpoGru")
@dataclasses.dataclass(frozen=True)
class Gru:
    """A memory for `Ppo`: a GRU after the first layer, trained through each whole rollout.

    Args:
        units: the size of its hidden state.

    >>> import jaxgt
    >>> from jaxgt import hosts
    >>> hosts.Ppo(jaxgt.TMaze(), hosts.Gru(units=32)).memory
    Gru(units=32)
    """

    units: int = 128

    def __post_init__(self) -> None:
        check_count("units", self.units, 1)


class Dense(eqx.Module):
    """A layer for any batch of inputs, with the orthogonal start that PPO is usually given."""

    weight: Array  # [inputs, outputs]
    bias: Array

    def __init__(self, inputs: int, outputs: int, gain: float, key: Array) -> None:
        self.weight = jax.nn.initializers.orthogonal(gain)(key, (inputs, outputs), jnp.float32)
        self.bias = jnp.zeros(outputs, jnp.float32)

    def __call__(self, inputs: Array) -> Array:
        outputs = jnp.matmul(inputs, self.weight, precision="highest")
        return outputs + jnp.broadcast_to(self.bias, outputs.shape)


class Recurrence(eqx.Module):
    """A GRU. Its inputs' products are made for all steps at once, which is much the quicker way."""

    of_inputs: Dense
    of_hidden: Dense

    def __call__(self, hidden: Array, inputs: Array, resets: Array) -> tuple[Array, Array]:
        def step(hidden: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
            hidden = jnp.where(now[1][:, None], 0, hidden)
            (r, z, n), (hr, hz, hn) = (
                jnp.split(x, 3, -1) for x in (now[0], self.of_hidden(hidden))
            )
            keep = jax.nn.sigmoid(z + hz)
            hidden = keep * hidden + (1 - keep) * jnp.tanh(n + jax.nn.sigmoid(r + hr) * hn)
            return hidden, hidden

        return lax.scan(step, varying_as(hidden, inputs), (self.of_inputs(inputs), resets))


class Network(eqx.Module):
    """The actor and the critic, on a shared first layer and, if `units` is not 0, a GRU."""

    first: Dense
    recurrence: Recurrence | None
    actor: tuple[Dense, Dense]
    critic: tuple[Dense, Dense]

    def __init__(self, inputs: int, width: int, units: int, actions: int, key: Array) -> None:
        keys = iter(jax.random.split(key, 7))
        self.first = Dense(inputs, width, 2**0.5, next(keys))
        self.actor, self.critic = (
            (Dense(units or width, width, 2**0.5, next(keys)), Dense(width, size, 0.01, next(keys)))
            for size in (actions, 1)
        )
        gates = (Dense(size, 3 * units, 3**0.5, next(keys)) for size in (width, units))
        self.recurrence = Recurrence(*gates) if units else None

    def __call__(self, hidden: Array, features: Array, resets: Array) -> tuple[Array, Array, Array]:
        """Takes [time, environments, …]. Returns the GRU's state, log-probabilities and values."""
        shared = jax.nn.relu(self.first(features))
        if self.recurrence is not None:
            hidden, shared = self.recurrence(hidden, shared, resets)
        logits, values = (out(jax.nn.relu(own(shared))) for own, out in (self.actor, self.critic))
        return hidden, jax.nn.log_softmax(logits), values[..., 0]

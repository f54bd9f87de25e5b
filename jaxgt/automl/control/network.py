"""Every agent's network: an encoder, a hidden layer, a head and a decoder, mostly optional."""

import dataclasses
import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jaxgt.automl.capsules.routing import CapsuleLayer, Capsules
from jaxgt.automl.capsules.vision import CapsuleEncoder, ConvDecoder, ConvEncoder
from jaxgt.automl.control.buffer import Transitions
from jaxgt.checks import check_names
from jaxgt.io.names import stored

_HIDDEN, _BOTTLENECK, _PRIMARY, _POSE = 128, 4, 32, 4
_HEADS = "dense", "no_policy", "capsule", "action_capsules", "dense_actor"
_STATE_LOSS_SCALE, _FRAME_LOSS_SCALE = 0.1, 0.0005
Weights = dict[str, Any]  # its keys are names in checkpoints


class NetworkOutput(NamedTuple):
    """What the network makes of an input. Each array has a row for each action."""

    logits: Array  # a DQN's action values
    values: Array
    codes: Array  # what the decoder is given, if that action is taken


@stored("Network", "eye hidden head decoder capsules routing iterations steers")
@dataclasses.dataclass(frozen=True)
class Network:
    """The architecture of an agent's network. docs/automl-control.md describes each choice.

    Args:
        encoder: None for a state, or "convolutions" or "capsules" for frames.
        hidden: whether there are 128 ReLUs before the head, and after an encoder, 4 units.
        head: "dense", "no_policy", "capsule", "action_capsules" or "dense_actor".
        decoder: None, or whether it gives the "present" input or the "next".
        capsules: how many in each routed layer. A capsule encoder stands for all but the last.
        routing, iterations: as for `CapsuleLayer`.
        policy_gradient: whether it trains the model and the critic of "no_policy".
    """

    encoder: str | None = None
    hidden: bool = True
    head: str = "dense"
    decoder: str | None = None
    capsules: tuple[int, ...] = (8, 2)
    routing: str = "em"
    iterations: int = 3
    policy_gradient: bool = True

    def __post_init__(self) -> None:
        check_names([self.encoder or "none"], ("none", "convolutions", "capsules"), "encoder")
        check_names([self.head], _HEADS, "head")
        check_names([self.decoder or "none"], ("none", "present", "next"), "decoder")

    @property
    def _is_routed(self) -> bool:
        return self.head not in ("dense", "no_policy")

    def _layers(self, num_actions: int, from_encoder: bool) -> list[CapsuleLayer]:
        last = num_actions if self.head == "action_capsules" else self.capsules[-1]
        sizes = [(count, _POSE) for count in (() if from_encoder else self.capsules[:-1])]
        sizes.append((last, num_actions if self.head == "capsule" else _POSE))
        return [
            CapsuleLayer(*size, self.routing, self.iterations, shared=not (index or from_encoder))
            for index, size in enumerate(sizes)
        ]

    def init(self, key: Array, shape: tuple[int, ...], num_actions: int) -> Weights:
        """Returns initial weights, for inputs of this shape."""
        keys = iter(jax.random.split(key, 8 + len(self.capsules)))
        # An empty array, whose shape tells `apply` the number of actions.
        weights: Weights = {"actions": jnp.zeros((num_actions, 0), jnp.float32)}

        def linear(name: str, inputs: int, outputs: int) -> int:
            weights[name] = eqx.nn.Linear(inputs, outputs, dtype=jnp.float32, key=next(keys))
            return outputs

        features: Any = jax.ShapeDtypeStruct((1, *shape), jnp.float32)
        if self.encoder:
            encoder = weights["eye"] = (
                ConvEncoder(next(keys))
                if self.encoder == "convolutions"
                else CapsuleEncoder(next(keys), self.routing, self.iterations)
            )
            features = eqx.filter_eval_shape(encoder, features, False)
        size = sum(leaf.size for leaf in jax.tree.leaves(features))
        if self.hidden:
            size = linear("bottleneck", size, _BOTTLENECK) if self.encoder else size
            size = linear("hidden", size, _HIDDEN)
        if self._is_routed:
            from_encoder = isinstance(features, Capsules) and not self.hidden
            poses = features.poses.shape[1:] if from_encoder else (_PRIMARY, 1, _POSE)
            if not from_encoder:
                linear("primary", size, _PRIMARY * (1 + _POSE))
            weights["routes"] = []
            for layer in self._layers(num_actions, from_encoder):
                weights["routes"].append(layer.init(next(keys), poses))
                poses = layer.outputs, poses[1], layer.width
            size = math.prod(poses[1:])
        if self.head in ("dense", "dense_actor"):
            linear("actor", size, num_actions)
        if self.head not in ("capsule", "dense_actor"):
            linear("critic", size, 1)
        if self.head == "no_policy":
            linear("model", size, num_actions * shape[0])
        if self.decoder and self.encoder:
            weights["decoder"] = ConvDecoder(next(keys), size, shape)
        elif self.decoder:
            linear("decoder", linear("widen", size, _HIDDEN), shape[0])
        return weights

    def apply(self, weights: Weights, inputs: Array, pooled: bool = False) -> NetworkOutput:
        """Returns the outputs for a batch of inputs. See `ConvEncoder` for `pooled`."""
        features = weights["eye"](inputs, pooled) if self.encoder else inputs
        if len(inputs) == 1:  # a matrix product would take XLA's CPU backend out of its fused loop
            output = self._head(weights, jax.tree.map(lambda rows: rows[0], features))
            return NetworkOutput(*(part[None] for part in output))
        return jax.vmap(self._head, (None, 0))(weights, features)

    def _head(self, weights: Weights, features: Any) -> NetworkOutput:
        """Returns the outputs for one state, or for what the encoder makes of one picture."""

        def hidden(code: Array) -> Array:
            return jax.nn.relu(weights["hidden"](code))

        num_actions, code = len(weights["actions"]), ravel_pytree(features)[0]
        if self.hidden:
            code = hidden(weights["bottleneck"](code) if self.encoder else code)
        if self._is_routed:
            scores, poses = self._route(weights, features, code)
            poses = poses.reshape(len(poses), -1)
            if self.head == "action_capsules":
                return NetworkOutput(scores, jax.vmap(weights["critic"])(poses)[:, 0], poses)
            wins = jnp.arange(len(scores)) == jnp.argmax(scores)
            value, code = jnp.sum(wins * scores), jnp.sum(wins[:, None] * poses, axis=0)
        else:
            value = weights["critic"](code)[0]
        values = jnp.full(num_actions, value)
        if self.head == "no_policy":
            next_states = features[None] + weights["model"](code).reshape(num_actions, -1)
            logits = jnp.concatenate([weights["critic"](hidden(each)) for each in next_states])
            logits = logits if self.policy_gradient else lax.stop_gradient(logits)
            return NetworkOutput(logits, values, next_states)
        logits = code[:num_actions] if self.head == "capsule" else weights["actor"](code)
        return NetworkOutput(logits, values, jnp.tile(code, (num_actions, 1)))

    def _route(self, weights: Weights, capsules: Capsules, code: Array) -> Capsules:
        from_encoder = "primary" not in weights
        if not from_encoder:
            both = weights["primary"](code)
            capsules = Capsules(both[:_PRIMARY], both[_PRIMARY:].reshape(_POSE, 1, _PRIMARY).T)
        layers = self._layers(len(weights["actions"]), from_encoder)
        for layer, own in zip(layers, weights["routes"], strict=True):
            capsules = layer.apply(own, *capsules)
        return capsules

    def decode(self, weights: Weights, codes: Array) -> Any:
        """Returns the state or the picture that the decoder makes of each code."""
        if self.encoder:
            return weights["decoder"](codes)
        return jax.vmap(lambda code: weights["decoder"](jax.nn.relu(weights["widen"](code))))(codes)

    def decoder_targets(self, batch: Transitions) -> Array:
        return batch.next_inputs if self.decoder == "next" else batch.inputs

    def auxiliary_losses(self, weights: Weights, codes: Array, batch: Transitions) -> Array:
        """Returns, for each transition, the weighted squared error of the model or the decoder."""
        codes = chosen(codes, batch.actions)
        if self.head == "no_policy":
            return jnp.sum((codes - batch.next_inputs) ** 2, axis=1)
        if not self.decoder:
            return jnp.zeros(len(codes), jnp.float32)
        errors = (self.decode(weights, codes) - self.decoder_targets(batch)).reshape(len(codes), -1)
        return (_FRAME_LOSS_SCALE if self.encoder else _STATE_LOSS_SCALE) * jnp.sum(errors**2, 1)


def chosen(rows: Array, actions: Array) -> Array:
    """Returns each example's entry for its action, from [batch, actions, …] to [batch, …]."""
    picks = jax.nn.one_hot(actions, rows.shape[1], dtype=jnp.float32)
    return jnp.sum(jnp.expand_dims(picks, range(2, rows.ndim)) * rows, axis=1)

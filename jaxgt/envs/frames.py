"""Grey pictures of the control tasks: Gymnasium's 600 × 400 scenes at a quarter of the size."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

_SHRINK = 4
Point = tuple[ArrayLike, ArrayLike]


def _centres(rows: int, columns: int, top: float) -> tuple[Array, Array]:
    """Returns the pixels' centres in the full scene, with y upwards."""
    x, y = (_SHRINK * (np.arange(count, dtype=np.float32) + 0.5) for count in (columns, rows))
    return jnp.asarray(x[None]), jnp.asarray(top - y[:, None])


def _coverage(inside: Array) -> Array:
    """Returns the covered share of a pixel whose centre is so far inside an edge."""
    return jnp.clip(0.5 + inside / _SHRINK, 0, 1)


def _box(x: Array, y: Array, base: Point, angle: ArrayLike, width: float, span: Point) -> Array:
    """Returns each pixel's coverage by a box that stands on `base` and leans clockwise."""
    x, y, sin, cos = x - base[0], y - base[1], jnp.sin(angle), jnp.cos(angle)
    across, up = x * cos - y * sin, x * sin + y * cos
    return _coverage(width / 2 - jnp.abs(across)) * _coverage(
        jnp.minimum(up - span[0], span[1] - up)
    )


def _composite(*layers: tuple[Array, float]) -> Array:
    picture = jnp.float32(255)
    for cover, grey in layers:
        picture += cover * (grey - picture)
    return jnp.round(picture).astype(jnp.uint8)


def cart_and_pole(position: Array, angle: Array) -> Array:
    """Draws uint8[40, 90]. The view follows the cart until it meets an edge of the scene."""
    cart = 300 + 125 * position
    x, y = _centres(40, 90, top=240)
    return _draw_cart(x + jnp.clip(cart - 180, 0, 240), y, cart, angle)


def pole_close_up(angle: Array) -> Array:
    """Draws uint8[29, 29] around the pole, at the same scale. The view always follows the cart."""
    return _draw_cart(*_centres(29, 29, top=228), 29 * _SHRINK / 2, angle)


def _draw_cart(x: Array, y: Array, cart: Array | float, angle: Array) -> Array:
    return _composite(
        (_box(x, y, (cart, 100), 0.0, 50, (-15, 15)), 0),
        (_box(x, y, (cart, 107.5), angle, 10, (-5, 120)), 161),
        (_coverage(5 - jnp.hypot(x - cart, y - 107.5)), 139),
        (_coverage(0.5 - jnp.abs(y - 100)) / 2, 0),
    )


def car_on_hill(position: Array) -> Array:
    """Draws the car, the hill and the flag's pole as uint8[100, 150]."""

    def place(position: ArrayLike) -> tuple[Array, Array]:
        position = jnp.asarray(position, jnp.float32)
        return (position + 1.2) * scale, (0.45 * jnp.sin(3 * position) + 0.55) * scale

    scale, (x, y) = 600 / 1.8, _centres(100, 150, top=400)
    left, ground = place(position)
    return _composite(
        (_coverage(0.5 - jnp.abs(y - place(x / scale - 1.2)[1])), 0),
        (_box(x, y, (left, ground + 10), -jnp.cos(3 * position), 40, (0, 20)), 0),
        (_box(x, y, place(0.5), 0.0, 2, (0, 50)), 0),
    )

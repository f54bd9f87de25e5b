"""The equations of the real-valued streams. docs/signals.md describes each.

A step takes the stream's memory and some standard normal draws, and returns the next memory, the
observation and the cumulant.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtr

Sample = tuple[Array, Sequence[Array], Array]
Step = Callable[[Array, Array], Sample]
DRAWS = 4


class Dynamics(NamedTuple):
    step: Step
    input_names: tuple[str, ...]
    discount: float
    first_memory: tuple[float, ...]


DYNAMICS: dict[str, Dynamics] = {}


def _stream(
    inputs: str, discount: float, memory: int, start: float = 0.0
) -> Callable[[Step], Step]:
    """Registers a step under its name. Its memory is `memory` numbers, which begin at `start`."""

    def register(step: Step) -> Step:
        DYNAMICS[step.__name__] = Dynamics(step, tuple(inputs.split()), discount, (start,) * memory)
        return step

    return register


def _push(line: Array, *newest: Array) -> Array:
    """Returns a delay line, which runs from new to old, one step later."""
    return jnp.concatenate([jnp.stack(newest), line[: -len(newest)]])


def _smooth(last: Array, draw: Array, decay: float) -> Array:
    """Returns the next value of a first-order autoregression of variance 1."""
    following: Array = decay * last + (1 - decay**2) ** 0.5 * draw
    return following


@_stream("noise", 0.0, memory=13)
def delay(line: Array, draws: Array) -> Sample:
    """The cumulant is the white noise of 13 steps ago."""
    return _push(line, draws[0]), [draws[0]], line[12]


@_stream("a b c d", 0.5, memory=12)
def product(line: Array, draws: Array) -> Sample:
    """The cumulant is the product of two of four smooth noises, 3 steps late."""
    signals = list(_smooth(line[:4], draws[:4], 0.9))
    return _push(line, *signals), signals, line[8] * line[9]


def _narma(line: Array, draw: Array, bound: Callable[[Array], Array]) -> Sample:
    """The line has ten pairs: an input, and the output that follows it."""
    drive, drives, outputs = 0.5 * ndtr(draw), line[0::2], line[1::2]
    own = outputs[0] * (0.3 + 0.05 * outputs.sum())
    return _push(line, drive, bound(own + 1.5 * drives[8] * drive + 0.1)), [drive], outputs[0]


@_stream("drive", 0.0, memory=20)
def narma(line: Array, draws: Array) -> Sample:
    """NARMA-10, with its output bounded by tanh."""
    return _narma(line, draws[0], jnp.tanh)


@_stream("level", 0.9, memory=18, start=1.2)
def mackey_glass(line: Array, draws: Array) -> Sample:
    """The chaotic Mackey–Glass series, with a delay of 17, seen through noise."""
    level = 0.9 * line[0] + 0.2 * line[17] / (1 + line[17] ** 10)
    level += jnp.where(line[17] == line[16], 0.01 * draws[1], 0)  # each seed starts elsewhere
    seen = level + 0.01 * draws[0]
    return _push(line, level), [seen], seen


@_stream("cos sin torque", 0.9, memory=3)
def pendulum(memory: Array, draws: Array) -> Sample:
    """A damped pendulum under a random torque. The cumulant is its height."""
    angle, speed, torque = memory
    torque = _smooth(torque, 6 * draws[0], 0.95)
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    speed += 0.05 * (torque - 10 * sin - 0.5 * speed)
    angle = (angle + 0.05 * speed + jnp.pi) % (2 * jnp.pi) - jnp.pi
    return jnp.stack([angle, speed, torque]), [cos, sin, torque], -cos


@_stream("pump leak", 0.5, memory=6)
def dead_zone(memory: Array, draws: Array) -> Sample:
    """The cumulant is a resonance plus a slow average, clipped at both ends."""
    last_pump, ringing, before, slow, flow, old_flow = memory
    now, slow = 1.8 * ringing - 0.9 * before + 0.15 * last_pump, 0.95 * slow + 0.2 * draws[1]
    following = [draws[0], now, ringing, slow, jnp.clip(now + slow - 0.5, 0, 1), flow]
    return jnp.stack(following), [draws[0], draws[1]], old_flow


@_stream("drive", 0.0, memory=20)
def narma10(line: Array, draws: Array) -> Sample:
    """The original NARMA-10, which is unbounded and sometimes diverges."""
    return _narma(line, draws[0], lambda output: output)


@_stream("cue", 0.9, memory=13)
def cue_size(memory: Array, draws: Array) -> Sample:
    """A cue of random size comes every 40 to 80 steps, and is paid 12 steps later."""
    wait, line = memory[0], memory[1:]
    cue = jnp.where(wait > 0, 0, ndtr(draws[0]))
    wait = jnp.where(wait > 0, wait - 1, jnp.floor(39 + 41 * ndtr(draws[1])))
    return jnp.append(wait, _push(line, cue)), [cue], line[11]


@_stream("level", 0.0, memory=1)
def random_walk(level: Array, draws: Array) -> Sample:
    """The input and the cumulant are one Gaussian random walk."""
    level += draws[0]
    return level, [level[0]], level[0]


@_stream("level", 0.0, memory=1)
def ramp(level: Array, draws: Array) -> Sample:
    """The input and the cumulant rise by 1 at each step."""
    return level + 1, [level[0]], level[0]


@_stream("a b c", 0.9, memory=1)
def noise(memory: Array, draws: Array) -> Sample:
    """Nothing predicts the cumulant."""
    return memory, list(draws[:3]), draws[3]


# The six below are held out. Of `Agent.v2`'s parts, only the link was designed with them in view.


@_stream("x", 0.9, memory=3, start=1.0)
def lorenz(point: Array, draws: Array) -> Sample:
    """The Lorenz system. The input is its x with noise, and the cumulant its z."""
    for _ in range(5):
        x, y, z = point
        point += 0.004 * jnp.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])
    point += 0.02 * draws[1:]
    return point, [point[0] + 0.5 * draws[0]], point[2]


@_stream("shaft", 0.5, memory=2)
def backlash(memory: Array, draws: Array) -> Sample:
    """The input is a shaft's position, and the cumulant that of a gear with play."""
    shaft = _smooth(memory[0], draws[0], 0.95)
    gear = jnp.clip(memory[1], shaft - 0.7, shaft + 0.7)
    return jnp.stack([shaft, gear]), [shaft], memory[1]


@_stream("received", 0.0, memory=6)
def channel(line: Array, draws: Array) -> Sample:
    """Four-level symbols are echoed and distorted. The cumulant is the one sent 5 steps ago."""
    line = _push(line, 2 * jnp.floor(4 * ndtr(draws[0]).clip(max=0.99)) - 3)
    echoed = jnp.sum(line * jnp.array([0.15, 1, -0.45, 0.3, -0.1, 0.05], jnp.float32))
    return line, [echoed + 0.06 * echoed**2 - 0.012 * echoed**3 + 0.1 * draws[1]], line[5]


@_stream("load temperature", 0.8, memory=3)
def demand(memory: Array, draws: Array) -> Sample:
    """An hourly load, which follows the day, the week and the temperature."""
    hour = (memory[0] + 1) % 168
    weather, habit = _smooth(memory[1], draws[0], 0.98), _smooth(memory[2], draws[1], 0.7)
    daylight = -jnp.cos(2 * jnp.pi * hour / 24)
    temperature = 15 + 6 * weather + 4 * daylight
    work = jnp.where(hour < 120, 30, 10) * jnp.maximum(daylight + 0.3, 0)
    load = 100 + work + 2 * jnp.abs(temperature - 17) + 3 * habit
    return jnp.stack([hour, weather, habit]), [load, temperature], load


@_stream("current voltage", 0.8, memory=3)
def neuron(memory: Array, draws: Array) -> Sample:
    """A FitzHugh–Nagumo neuron. The cumulant is its voltage above 0."""
    (voltage, recovery, _), current = memory, _smooth(memory[2], draws[0], 0.9)
    for _ in range(4):
        change = voltage - voltage**3 / 3 - recovery + 0.3 + 0.15 * current
        recovery += 0.25 * 0.08 * (voltage + 0.7 - 0.8 * recovery)
        voltage += 0.25 * change
    seen = [current, voltage + 0.2 * draws[1]]
    return jnp.stack([voltage, recovery, current]), seen, jnp.maximum(voltage, 0)


@_stream("prey rain", 0.9, memory=3)
def predators(memory: Array, draws: Array) -> Sample:
    """The inputs are a noisy count of prey and the rain, and the cumulant is the predators."""
    (prey, hunters), rain = jnp.exp(memory[:2]), _smooth(memory[2], draws[0], 0.8)
    eaten = 1 / (1 + 0.3 * prey)
    growth = [1 + 0.5 * rain - prey / 6 - hunters * eaten, 0.6 * prey * eaten - 0.5]
    logs = memory[:2] + 0.15 * jnp.stack(growth)
    return jnp.append(logs, rain), [prey * jnp.exp(0.2 * draws[1]), rain], hunters

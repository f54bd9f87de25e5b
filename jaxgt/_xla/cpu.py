"""The two settings that make JAX fast on a CPU, which `import jaxgt` never touches."""

import os
import re
import shlex
import subprocess
import sys
import warnings

import jax
import jaxlib.version

from jaxgt.checks import JaxgtError, check_count

_FLAG = "--xla_backend_extra_options="
_FUSE_BELOW = "xla_cpu_small_while_loop_byte_threshold"
_UNTILED = "xla_cpu_disable_tiled_emitter"
_JAXLIB = tuple(map(int, re.findall(r"\d+", jaxlib.version.__version__)[:3]))
_FUSES_ONLY_SHORT_LOOPS = _JAXLIB >= (0, 12, 2)
_NEWEST_TRIED = (0, 12)

ONE_FUNCTION = {"xla_cpu_small_call": "true", "inlineable": "false"}
"""XLA's own mark on a loop that it has fused."""
_TRIAL = f"""
import jax
from jax.experimental.xla_metadata import set_xla_metadata as mark
jax.jit(lambda x: mark(jax.numpy.sort(x), **{ONE_FUNCTION}))(jax.numpy.zeros(3)).block_until_ready()
"""


def configure_cpu(devices: int | None = None) -> None:
    """Makes scans fast on a CPU, and gives JAX a device for each core. Call it first.

    It has XLA compile each scan as one function, instead of dispatching every operation by itself.
    It must come before the first JAX computation, and does no harm on an accelerator. Such a loop
    runs on one thread, so a program whose scans hold large matrix products may be faster without
    it. Your own `XLA_FLAGS`, and a device count that you have set, are kept.

    Args:
        devices: how many CPU devices to make. By default, there is one for each available core.

    Raises:
        JaxgtError: if JAX has already started with other settings.

    >>> import subprocess, sys
    >>> program = "import jax, jaxgt; jaxgt.configure_cpu(3); print(len(jax.devices('cpu')))"
    >>> int(subprocess.check_output([sys.executable, "-c", program]))
    3
    """
    before = os.environ.get("XLA_FLAGS", "")
    flags = with_fused_loops(before)
    current = jax.config.values["jax_num_cpu_devices"]
    if devices is not None:
        check_count("devices", devices, 1)
    elif current < 0 and "xla_force_host_platform_device_count" not in before:
        devices = available_cores()
    if flags == before and devices in (None, current):
        return
    try:  # JAX refuses a new count once a backend runs, which is the public way to find that out
        jax.config.update("jax_num_cpu_devices", abs(current) + 1)
        jax.config.update("jax_num_cpu_devices", current if devices is None else devices)
    except RuntimeError:
        raise JaxgtError(
            "JAX is already running; call jaxgt.configure_cpu() before the first array is made"
        ) from None
    if _is_accepted(flags):
        os.environ["XLA_FLAGS"] = flags
    else:
        warnings.warn("this jaxlib refuses the fused-loop flag; scans will be slower", stacklevel=2)


def with_fused_loops(flags: str) -> str:
    """Returns `XLA_FLAGS` with our option, merged into any extra options of the user's."""
    if _FUSE_BELOW in flags:
        return flags
    option = f"{_FUSE_BELOW}=1000000000"
    if _FUSES_ONLY_SHORT_LOOPS:  # whose tiles make a product of two batches three times slower
        option += f",{_UNTILED}=1"
    for flag in reversed(shlex.split(flags)):
        if flag.startswith(_FLAG) and flag != _FLAG:  # the last one given wins
            return f"{flags} {flag},{option}"
    return f"{flags} {_FLAG}{option}".strip()


def declines_long_loops() -> bool:
    """Returns whether fused loops are asked for, of a jaxlib that will fuse only short ones."""
    return _FUSES_ONLY_SHORT_LOOPS and _FUSE_BELOW in os.environ.get("XLA_FLAGS", "")


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _is_accepted(flags: str) -> bool:
    """Tries the flags on a newer jaxlib, in another process, since XLA aborts on an unknown one."""
    if _JAXLIB[:2] <= _NEWEST_TRIED:
        return True
    trial = subprocess.run(
        [sys.executable, "-c", _TRIAL],
        env=os.environ | {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"},
        capture_output=True,
    )
    return trial.returncode == 0

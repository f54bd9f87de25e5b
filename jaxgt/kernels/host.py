"""Builds the kernel for this CPU, with the system's C++ compiler."""

import contextlib
import ctypes
import functools
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

import jax

from jaxgt.kernels.launch import Buffers, Launch, NoKernelError

# Nothing here may change a result: the second line only lets more loops vectorise.
FLAGS = (
    *("-x", "c++", "-std=c++17", "-O2", "-march=native", "-ffp-contract=off"),
    *("-ftree-vectorize", "-fno-trapping-math", "-fno-math-errno"),
    *(["-mprefer-vector-width=512"] if platform.machine() == "x86_64" else []),
)


def run_compiler(source: str, *flags: str) -> str:
    """Runs the C++ compiler on the source, and returns what it prints."""
    command = [*shlex.split(os.environ.get("CXX") or "c++"), *FLAGS, *flags, "-"]
    try:
        done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    except OSError:
        raise NoKernelError(
            f"there is no C++ compiler called {command[0]!r}; install one, or name it in CXX"
        ) from None
    if done.returncode:
        lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise NoKernelError(f"{command[0]} could not build it ({cause.strip()})")
    return done.stdout


def _cache_folder() -> Path | None:
    """Returns a folder beside JAX's own compiled programs, if it keeps them on a local disk."""
    folder = jax.config.values["jax_compilation_cache_dir"]
    if not folder or "://" in folder or not jax.config.values["jax_enable_compilation_cache"]:
        return None
    return Path(folder, "kernels")


def _library(source: str) -> ctypes.CDLL:
    """Returns the source as a loaded shared library, from the cache if it is there."""
    # The predefined macros name the compiler and the CPU's features: a cluster may share a cache.
    identity = run_compiler("", "-E", "-dM") + " ".join(FLAGS) + source
    name, cache = hashlib.sha256(identity.encode()).hexdigest() + ".so", _cache_folder()
    if cache:
        with contextlib.suppress(OSError):  # missing or damaged, so it is built again
            return ctypes.CDLL(str(cache / name))
        cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, name)
        run_compiler(source, "-shared", "-fPIC", "-o", str(path))
        return ctypes.CDLL(str(path.replace(cache / name) if cache else path))


@functools.cache
def build(source: str) -> Launch:
    """Builds and loads the kernel for this CPU, or raises `NoKernelError`."""
    try:
        advance = _library(f"#define WARP 0\n{source}").advance
    except OSError as error:
        raise NoKernelError(f"it could not be stored or loaded ({error})") from None
    advance.restype = None

    def launch(buffers: Buffers) -> None:
        pointers = (ctypes.c_void_p(array.ctypes.data) for array in buffers)
        advance(*pointers, *buffers.counts, len(buffers.params))

    return launch

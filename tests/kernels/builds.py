"""Builds of the kernel that are quick to make, and run on a CPU."""

import ctypes
import functools
import importlib.util
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from jaxgt.kernels import host

needs_compiler = pytest.mark.skipif(
    not shutil.which(shlex.split(os.environ.get("CXX") or "c++")[0]), reason="no C++ compiler"
)
needs_fibers = pytest.mark.skipif(sys.platform != "linux", reason="the fibers are Linux's")


def _has_nvrtc():
    try:
        return importlib.import_module("cuda.bindings.nvrtc").nvrtcVersion()[0] == 0
    except (ImportError, RuntimeError):
        return False


needs_nvrtc = pytest.mark.skipif(not _has_nvrtc(), reason="no NVRTC")


def library(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "built.so"))
        host.run_compiler(source, "-O1", "-shared", "-fPIC", *flags, "-o", path)
        return ctypes.PyDLL(path)  # which holds the GIL, so calls come one at a time


@functools.cache
def emulated_warp(source, architecture=900):
    """`launch` of warp.h, for the source as a GPU would get it."""
    header = Path(__file__).with_name("warp.h").read_text()
    flags = f"-D__CUDA_ARCH__={architecture}", "-Wl,-Bsymbolic"  # glibc has an `advance` too
    launch = library(f"{header}\n#define WARP 1\n{source}", *flags).launch
    launch.argtypes, launch.restype = (ctypes.c_uint, ctypes.c_void_p), ctypes.c_bool
    return launch


def build_warp(source, architecture=900):
    """As `host.build`."""
    run = emulated_warp(source, architecture)

    def launch(buffers):
        values = [ctypes.c_void_p(array.ctypes.data) for array in buffers]
        values += map(ctypes.c_int, buffers.counts)
        arguments = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        assert run(len(buffers.params), arguments), "the threads of a warp parted ways"

    return launch

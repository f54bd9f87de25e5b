"""Builds the kernel for an NVIDIA GPU with NVRTC, and launches a warp for each run.

A study holds its runs on the host between chunks, so nothing passes through XLA's buffers, and no
compiled glue is needed.
"""

import contextlib
import ctypes
import functools
from typing import Any

from jaxgt.checks import JaxgtError
from jaxgt.kernels.launch import Buffers, Launch, NoKernelError

_WARP = 32
# No contraction, so that a GPU rounds as the host's build of the same code does.
_OPTIONS = "--std=c++17", "--device-as-default-execution-space", "--fmad=false", "--ftz=true"


def _bindings() -> tuple[Any, Any]:
    try:
        from cuda.bindings import driver, nvrtc
    except ImportError:
        raise NoKernelError("cuda-bindings is missing; install jaxgt's cuda extra") from None
    return driver, nvrtc


def _call(function: Any, *arguments: Any) -> Any:
    """Calls a binding and returns its result, or raises if its status is an error."""
    status, *values = function(*arguments)
    if status:
        raise RuntimeError(f"{function.__name__} gave {status.name}")
    return values[0] if values else None


@functools.cache
def compile_cubin(source: str, architecture: str) -> bytes:
    """Returns machine code for an architecture such as "sm_90". It needs no GPU."""
    nvrtc = _bindings()[1]
    text = f"#define WARP 1\n{source}".encode()
    options = [each.encode() for each in (*_OPTIONS, f"--gpu-architecture={architecture}")]
    program = _call(nvrtc.nvrtcCreateProgram, text, b"advance.cu", 0, [], [])
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            log = bytes(_call(nvrtc.nvrtcGetProgramLogSize, program))
            _call(nvrtc.nvrtcGetProgramLog, program, log)
            raise RuntimeError(" ".join(log.decode().rstrip("\0").split())[:500])
        cubin = bytes(_call(nvrtc.nvrtcGetCUBINSize, program))
        _call(nvrtc.nvrtcGetCUBIN, program, cubin)
        return cubin
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@functools.cache
def build(source: str, ordinal: int) -> Launch:
    """Builds and loads the kernel for the GPU with this index, or raises `NoKernelError`."""
    driver = _bindings()[0]
    try:
        _call(driver.cuInit, 0)
        device = _call(driver.cuDeviceGet, ordinal)
        major, minor = (
            _call(driver.cuDeviceGetAttribute, getattr(driver.CUdevice_attribute, name), device)
            for name in (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{n}" for n in ("MAJOR", "MINOR"))
        )
        cubin = compile_cubin(source, f"sm_{major}{minor}")
        context = _call(driver.cuDevicePrimaryCtxRetain, device)  # the one that XLA uses
        with _current(driver, context):
            module = _call(driver.cuModuleLoadData, cubin)
            function = _call(driver.cuModuleGetFunction, module, b"advance")
    except RuntimeError as error:
        raise NoKernelError(f"CUDA could not build or load it ({error})") from None

    def launch(buffers: Buffers) -> None:
        try:
            with _current(driver, context):
                _run(driver, function, buffers)
        except RuntimeError as error:
            raise JaxgtError(
                f"the kernel failed on GPU {ordinal} ({error}); pass a smaller width, or the "
                "backend 'plain'"
            ) from None

    return launch


def _current(driver: Any, context: Any) -> contextlib.ExitStack:
    """Makes the CUDA context current for the length of a `with` block."""
    _call(driver.cuCtxPushCurrent, context)
    stack = contextlib.ExitStack()
    stack.callback(driver.cuCtxPopCurrent)
    return stack


def _run(driver: Any, function: Any, buffers: Buffers) -> None:
    """Copies in, launches and copies out on the default stream, so each waits for the last."""
    base = int(_call(driver.cuMemAlloc, sum(array.nbytes for array in buffers)))
    try:
        addresses, address = [], base
        for array in buffers:
            addresses.append(address)
            if array.nbytes:
                _call(driver.cuMemcpyHtoD, address, array.ctypes.data, array.nbytes)
            address += array.nbytes
        types = (ctypes.c_void_p,) * len(addresses) + (ctypes.c_int,) * len(buffers.counts)
        arguments = (*addresses, *buffers.counts), types
        grid, block = (len(buffers.params), 1, 1), (_WARP, 1, 1)
        _call(driver.cuLaunchKernel, function, *grid, *block, 0, 0, arguments, 0)
        for name in ("carries", "bins", "records"):
            array, address = getattr(buffers, name), addresses[buffers._fields.index(name)]
            if array.nbytes:
                _call(driver.cuMemcpyDtoH, array.ctypes.data, address, array.nbytes)
    finally:
        driver.cuMemFree(base)

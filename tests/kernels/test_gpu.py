"""The way to a GPU: NVRTC, the driver's calls, and the proof that comes before a study."""

import ctypes
import ctypes.util
import dataclasses
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.checks import JaxgtError
from jaxgt.kernels import cuda, host, kernel
from jaxgt.study import backends
from jaxgt.study.engine import BlockShape
from tests.kernels.builds import emulated_warp, library, needs_compiler, needs_fibers, needs_nvrtc

pytestmark = pytest.mark.usefixtures("_quick_compiles")
STUDY = jaxgt.prediction_study(
    jaxgt.Agent.thesis(12, 16), jaxgt.TraceConditioning(), seeds=3, steps=300, bin_size=60
)


def assert_as_on_a_cpu(result):
    expected = STUDY.run(progress=False, backend="plain", devices=jax.devices("cpu"))
    np.testing.assert_allclose(result["binned_msre"], expected["binned_msre"], rtol=1e-3)


@pytest.fixture
def _as_accelerator(monkeypatch):
    def choose(lanes, width, devices, widest):
        return dataclasses.replace(usual(lanes, lanes, devices[:1]), depth=1, on_cpu=False)

    usual = BlockShape.choose
    monkeypatch.setattr(BlockShape, "choose", choose)


@pytest.fixture(scope="module")
def driver():
    if ctypes.util.find_library("cuda"):
        pytest.skip("the real driver is here")
    return library(Path(__file__).with_name("driver.h").read_text(), "-Wl,-soname,libcuda.so.1")


@needs_nvrtc
def test_the_kernel_compiles_for_an_older_gpu(monkeypatch):
    """The stand-in driver, below, has it compiled for sm_90."""

    class Compiled(Exception):
        pass

    def build(text, device):
        raise Compiled(cuda.compile_cubin(text, "sm_75"))

    monkeypatch.setattr(kernel, "build", build)
    agent = jaxgt.Agent.thesis(17, 40, 9, weighted=True)
    with pytest.raises(Compiled) as compiled:
        jaxgt.prediction_study(agent, jaxgt.TracePatterning(), seeds=1, steps=1).run(progress=False)
    (cubin,) = compiled.value.args
    assert cubin.startswith(b"\x7fELF")
    assert b".text.advance" in cubin
    assert b"sm_75" in cubin


@needs_nvrtc
@needs_compiler
@needs_fibers
@pytest.mark.usefixtures("_as_accelerator")
def test_a_study_goes_through_the_real_bindings_to_a_stand_in_driver(driver, monkeypatch):
    def build(text, device):
        warp = ctypes.cast(emulated_warp(text), ctypes.c_void_p)
        ctypes.c_void_p.in_dll(driver, "loaded").value = warp.value
        return cuda.build(text, 0)

    allocations, launches, is_full = (
        ctypes.c_int.in_dll(driver, name) for name in ("allocations", "launches", "is_full")
    )
    monkeypatch.setattr(kernel, "build", build)
    monkeypatch.setattr(backends, "_PROOF_LEAPS", [100])  # fibers are slow
    result = STUDY.run(progress=False, backend="kernel")
    assert (launches.value, allocations.value) == (3, 0)  # two for the proof
    assert_as_on_a_cpu(result)

    monkeypatch.setattr(is_full, "value", 1)
    with pytest.raises(JaxgtError, match=r"OUT_OF_MEMORY.*smaller width"):
        STUDY.run(progress=False, backend="kernel")


@needs_compiler
@pytest.mark.usefixtures("_as_accelerator")
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("fading = last_discount * lambda", "fading = last_discount"),
        ("(dependants[i] == 0) ?", "true ?"),
    ],
    ids=["learning", "search"],
)
def test_a_kernel_that_fails_its_proof_is_not_used(right, wrong, monkeypatch):
    def build(text, device):
        assert right in text
        return host.build(text.replace(right, wrong))

    monkeypatch.setattr(kernel, "build", build)
    monkeypatch.setattr(host, "FLAGS", (*host.FLAGS, "-O1"))  # which builds sooner
    with pytest.raises(JaxgtError, match="disagrees with the plain path in"):
        STUDY.run(progress=False, backend="kernel")
    with pytest.warns(UserWarning, match="Taking the slower, plain path"):
        result = STUDY.run(progress=False)
    assert result.backends == ["plain"]
    assert_as_on_a_cpu(result)


@pytest.mark.skipif(jax.default_backend() != "gpu", reason="no GPU")
def test_the_kernel_proves_itself_on_a_real_gpu():
    assert_as_on_a_cpu(STUDY.run(progress=False, backend="kernel"))

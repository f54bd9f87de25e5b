"""The accelerator's path, as far as it can be tested without one."""

import dataclasses
import re

import jax
import numpy as np
import pytest
from jax import export

import jaxgt
from jaxgt.study.engine import BlockShape, Engine

pytestmark = pytest.mark.usefixtures("_quick_compiles")

PROBLEM = jaxgt.TracePatterning()


@pytest.mark.parametrize("preset", [jaxgt.Agent, jaxgt.Agent.thesis])
def test_the_runner_lowers_for_gpu_and_tpu(preset):
    setting = jaxgt.prediction_study(preset(17, 200, 60), PROBLEM, seeds=1, steps=5000)._settings[0]
    engine = Engine(setting.job, BlockShape(tuple(jax.devices()), 64, 1, on_cpu=False), 1000)
    params = jax.tree.map(lambda value: np.full(128, value), setting.params)
    carry = jax.eval_shape(engine.program("start"), params, np.zeros(128, np.uint32))
    exporter = export.export(engine.program("advance"), platforms=["cuda", "tpu"])
    text = exporter(params, carry, np.full(5, 1000, np.int32)).mlir_module()

    operations = re.findall(r"stablehlo\.(\w+)", text)
    if preset is not jaxgt.Agent:  # whose round is a loop that is skipped on every platform
        assert operations.count("while") == 2  # over bins and over steps
    assert not {"sort", "scatter", "dot_general", "infeed", "outfeed", "send"} & set(operations)
    assert "callback" not in text
    assert "tensor<64x278xf32>" in text


def test_the_accelerators_path_gives_the_cpus_results(monkeypatch):
    grid = {"step_size": [0.01, 100], "protection": [0.3, 0.5]}
    agent = jaxgt.Agent.paced(17, 21, 5, period=3)
    study = jaxgt.prediction_study(agent, PROBLEM, grid, seeds=2, steps=2345)
    expected, choose, used = study.run(progress=False), BlockShape.choose, []

    def as_accelerator(*arguments):
        return dataclasses.replace(choose(*arguments), depth=1, on_cpu=False)

    monkeypatch.setattr(BlockShape, "choose", as_accelerator)
    monkeypatch.setattr(
        jax.lax, "platform_dependent", lambda cpu, default: used.append(1) or default()
    )
    with jax.default_matmul_precision("highest"):  # no other test shares what is traced under it
        actual = study.run(progress=False, width=4, chunk_steps=3000, backend="plain")
    assert used
    np.testing.assert_array_equal(actual["steps"], expected["steps"])
    np.testing.assert_allclose(actual["binned_msre"], expected["binned_msre"], rtol=1e-4)

"""The published agents still make the choices and predictions that they made when released."""

import numpy as np
import pytest

from tests.released.golden.runs import FILE, IMPRINTS, PROBLEMS, STEPS, TRACES, play

pytestmark = pytest.mark.usefixtures("_quick_compiles")


@pytest.mark.parametrize("name", STEPS)
def test_a_run_is_as_released(name):
    for problem in PROBLEMS:
        actual = play(name, problem)
        with np.load(FILE) as archive:
            golden = {field: archive[f"{name}.{problem}.{field}"] for field in actual}
        for pool in (slice(0, TRACES), slice(TRACES, TRACES + IMPRINTS)):
            assert golden["admitted"][pool].any(), problem
            assert golden["replaced"][:, pool].sum(axis=0).max() > 2, problem
        np.testing.assert_array_equal(actual["replaced"], golden["replaced"], problem)
        np.testing.assert_array_equal(actual["admitted"], golden["admitted"], problem)
        np.testing.assert_allclose(
            actual["prediction"], golden["prediction"], rtol=0, atol=2e-5, err_msg=problem
        )

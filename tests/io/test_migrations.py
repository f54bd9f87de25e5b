"""Old names of arrays. `tests/released` opens the files themselves."""

import dataclasses
import json

import numpy as np
import pytest

from jaxgt.io import archive
from jaxgt.io.names import STORED


@pytest.mark.parametrize("kind", ["state", "result"])
def test_only_our_states_are_renamed_and_a_result_keeps_what_others_may_share(kind, tmp_path):
    old = ["ours._schedule.searched", "ours._learner.w", "ours._learners", "theirs._learner.w"]
    header = {"format": f"jaxgt.{kind}", "format_version": 1, "arrays": old}
    np.savez(tmp_path / "old.npz", header=json.dumps(header), **dict.fromkeys(old, 0))
    kept = old if kind == "result" else old[2:]
    _, arrays = archive.read(tmp_path / "old.npz", kind)
    assert set(arrays) == {"ours.schedule.searched", "ours.learner.w", *kept}


def test_no_two_settings_classes_share_a_stored_name():
    import jaxgt.hosts  # noqa: F401 (it registers its classes)

    ours = (kind for kind in STORED if kind.__module__.startswith("jaxgt"))
    names = [STORED[kind].name for kind in ours if dataclasses.is_dataclass(kind)]
    assert {name for name in names if names.count(name) > 1} == set()

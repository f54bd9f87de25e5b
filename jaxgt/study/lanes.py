"""Lanes, each one run of one setting, in groups that share a compilation and their bins."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxgt.base import Params
from jaxgt.checks import JaxgtError, check_count
from jaxgt.io.names import is_key
from jaxgt.io.settings import as_json, fingerprint
from jaxgt.study.identity import Identity
from jaxgt.study.job import Arrays, Setting

_MOST_BINS_A_RUN = 10**7

# Options that change a run's numbers. They are part of its settings when any is not as usual.
_USUAL_JAX = {
    "jax_enable_x64": False,
    "jax_default_prng_impl": "threefry2x32",
    "jax_threefry_partitionable": True,
}


class Lane(NamedTuple):
    setting_key: str  # a hash of all that decides the run but its seed, and of nothing else
    seed: int
    group: str  # the same for settings that differ only in the values of their params
    setting: Setting
    description: dict[str, Any]
    identity: Identity

    @property
    def key(self) -> str:
        return f"{self.setting_key}-{self.seed}"


class Run(NamedTuple):
    """A lane that is finished, or part of the way there."""

    arrays: Arrays
    finished: bool
    seconds: float  # its share of the time spent computing
    versions: tuple[dict[str, str], ...]


def num_bins(setting: Setting) -> int:
    """Returns how many bins a run has, not counting cuts."""
    return -(-int(setting.steps) // int(setting.bin_size))


def check_setting(setting: Setting) -> None:
    if not isinstance(setting, Setting):
        raise JaxgtError(f"got a {type(setting).__name__} for a grid point; return a jaxgt.Setting")
    check_count("steps", setting.steps, 1)
    check_count("bin_size", setting.bin_size, 1, 2**31 - 1)
    if num_bins(setting) > _MOST_BINS_A_RUN:
        raise JaxgtError(
            f"a run of {setting.steps:,} steps is past the limit of {_MOST_BINS_A_RUN:,} bins of "
            f"{setting.bin_size:,} steps; ask for a shorter run, or in Python a larger bin_size"
        )
    record = setting.record
    if record is not None and not (_is_run_of_steps(record) and setting.window()):
        raise JaxgtError(
            f"record is {record!r}; pass a slice of the {setting.steps} steps, such as "
            "slice(-300, None)"
        )
    try:
        hash(setting.job)
    except TypeError as error:
        raise JaxgtError(
            f"the job is not hashable ({error}); use a frozen dataclass, with eq=False if it "
            "holds arrays"
        ) from None


def _is_run_of_steps(record: Any) -> bool:
    if not isinstance(record, slice) or record.step not in (None, 1):
        return False
    return all(end is None or isinstance(end, Integral) for end in (record.start, record.stop))


def describe_setting(setting: Setting) -> dict[str, Any]:
    """Returns the setting as the JSON that files record."""
    window = setting.window()
    record = [window.start, window.stop] if window else None
    described: dict[str, Any] = as_json(setting._asdict() | {"record": record})
    changed = {name: jax.config.values.get(name, usual) for name, usual in _USUAL_JAX.items()}
    return described if changed == _USUAL_JAX else described | {"jax": changed}


def make_lanes(settings: Sequence[Setting], seeds: Sequence[int]) -> list[Lane]:
    """Returns each setting's seeds in turn, keyed by the jobs and their code as they are now."""
    lanes, tokens = [], dict[int, int]()
    for setting in settings:
        description = describe_setting(setting)
        shapes = jax.tree.map(lambda leaf: f"{leaf.dtype}{leaf.shape}", setting.params)
        identity = Identity((setting.job, shapes), tokens)
        hashed = dict(description)
        if identity.digest:  # the JSON has bytecode, and names that users may change
            hashed |= {"job": identity.digest, "params": as_json(jax.tree.leaves(setting.params))}
        key = fingerprint(hashed)
        group = fingerprint(hashed | {"params": identity.digest or as_json(shapes)})
        lanes += [Lane(key, seed, group, setting, description, identity) for seed in seeds]
    return lanes


def on_host(leaf: Any) -> np.ndarray[Any, Any]:
    """Returns a leaf of the params as a NumPy array, of the type that JAX would give it."""
    if is_key(leaf) or np.asarray(leaf).dtype.kind in "OSU":
        raise JaxgtError(f"params hold {leaf!r}; keep to numbers, and put the rest in the job")
    array = np.asarray(leaf)
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype))


def stacked_params(lanes: Iterable[Lane]) -> Params:
    return jax.tree.map(lambda *x: np.array(x), *(lane.setting.params for lane in lanes))


def in_groups(lanes: Iterable[Lane]) -> list[list[Lane]]:
    """Returns each group's lanes, without repeats."""
    groups: dict[str, list[Lane]] = {}
    for lane in {lane.key: lane for lane in lanes}.values():
        groups.setdefault(lane.group, []).append(lane)
    return list(groups.values())

"""The one table of what has changed in files from each format version to the next."""

from typing import NamedTuple

import numpy as np

from jaxgt.io.names import Arrays


class Migration(NamedTuple):
    """A change to one kind of state, which may lie at any depth in a file's arrays."""

    types: tuple[str, ...]  # the stored names, past and present, of the states that it changes
    marker: str  # the old name of an array that only this kind of state has
    renamed: dict[str, str]  # from the old names of arrays or whole subtrees to the new
    zeros: dict[str, str]  # from each new array to the one, by its new name, whose shape it has


_STATS = "features.slots.stats"
_DROPPED = {
    f"{_STATS}.dropped_{pool}": f"{_STATS}.next_credited" for pool in ("traces", "imprints")
}
_SHARED = {
    "_inputs": "inputs",
    "_scaler": "features.scaler",
    "_moment": "features.reservoir",
    "_stream": "features.stream",
}
MIGRATIONS = {
    # Version 2 builds Agent, LinearAgent and StateBuilder from the same parts.
    1: [
        Migration(
            ("AgentState", "LinearState"),
            "_schedule.searched",
            _SHARED
            | {name: name[1:] for name in ("_features", "_learner", "_has_cumulant", "_schedule")}
            | {"_activity": "features.slots.activations", "_bank": "features.slots.bank"}
            | {"_ledger": _STATS},
            _DROPPED,
        ),
        Migration(
            ("BuilderState",),
            "_slots.ledger.live",
            _SHARED
            | {"_slots.activity": "features.slots.activations"}
            | {"_slots.bank": "features.slots.bank", "_waited": "waited"}
            | {"_slots.ledger": _STATS, "_slots.spread": "moments", "_slots.utility": "utility"},
            _DROPPED,
        ),
    ],
}
FORMAT_VERSION = max(MIGRATIONS) + 1
MIGRATED_TYPES = [name for rows in MIGRATIONS.values() for row in rows for name in row.types]


def migrate(arrays: Arrays, version: int, keep_old: bool = False) -> Arrays:
    """Returns the arrays of a file of this version as today's version would have them."""
    arrays = dict(arrays)
    for _, marker, renamed, zeros in (
        m for v in range(version, FORMAT_VERSION) for m in MIGRATIONS[v]
    ):
        for root in [name.removesuffix(marker) for name in arrays if name.endswith(f".{marker}")]:
            for old, new in renamed.items():
                for name in [name for name in arrays if f"{name}.".startswith(f"{root}{old}.")]:
                    values = arrays[name] if keep_old else arrays.pop(name)
                    arrays[root + new + name.removeprefix(root + old)] = values
            for new, like in zeros.items():
                if root + like in arrays:
                    arrays[root + new] = np.zeros_like(arrays[root + like])
    return arrays

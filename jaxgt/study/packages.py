"""Whether a package is a library or the user's own."""

import functools
import hashlib
import importlib.util
import sys
import sysconfig
from pathlib import Path

# An upgrade of these does not make other runs; results record the main ones' versions instead.
_TRUSTED = "jaxgt", "jax", "jaxlib", "numpy", "scipy", "pandas", "chex", "optax", "equinox", "flax"


@functools.cache
def library(package: str) -> str | None:
    """Returns what identifies a library's code, or None if the package is the user's own."""

    def is_in(*places: str) -> bool:
        return all(
            any(p.is_relative_to(sysconfig.get_path(x)) for x in places) for p in _paths(package)
        )

    if package in _TRUSTED or (package in sys.stdlib_module_names and is_in("stdlib")):
        return package
    return source_hash(package) if _paths(package) and is_in("purelib", "platlib") else None


@functools.cache
def source_hash(package: str) -> str:
    """Returns a hash of all of a package's Python files."""
    files = (
        file for p in _paths(package) for file in (sorted(p.rglob("*.py")) if p.is_dir() else [p])
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _paths(package: str) -> list[Path]:
    """Returns a package's folders or its one file, without importing it."""
    try:
        spec = importlib.util.find_spec(package) if package != "__main__" else None
    except ValueError:  # a module that was made by hand
        return []
    if spec is None or not (spec.submodule_search_locations or spec.has_location):
        return []
    return [Path(path) for path in spec.submodule_search_locations or [str(spec.origin)]]

"""Whether a package is a library or the user's own."""

import functools
import hashlib
import importlib.util
import itertools
import sys
import sysconfig
from pathlib import Path

# An upgrade of these does not make other runs; results record the main ones' versions instead.
_TRUSTED = "jaxgt", "jax", "jaxlib", "numpy", "scipy", "pandas", "chex", "optax", "equinox", "flax"


@functools.cache
def library(package: str) -> str | None:
    """Returns a library's name or the hash of its source, or None for the user's own package."""
    paths = _paths(package)
    in_stdlib = all(path.is_relative_to(sysconfig.get_path("stdlib")) for path in paths)
    if package in _TRUSTED or (package in sys.stdlib_module_names and in_stdlib):
        return package
    is_installed = paths and all({"site-packages", "dist-packages"} & {*p.parts} for p in paths)
    if not is_installed:
        return None
    files = (sorted(path.rglob("*.py")) if path.is_dir() else [path] for path in paths)
    return hashlib.sha256(b"".join(map(Path.read_bytes, itertools.chain(*files)))).hexdigest()


def _paths(package: str) -> list[Path]:
    """Returns a package's folders or its one file, without importing it."""
    try:
        spec = importlib.util.find_spec(package) if package != "__main__" else None
    except ValueError:  # a module that was made by hand
        return []
    if spec is None or not (spec.submodule_search_locations or spec.has_location):
        return []
    return [Path(path) for path in spec.submodule_search_locations or [str(spec.origin)]]

"""The commands' cache of compiled programs, which lets a second run start sooner."""

import os
from pathlib import Path

import jax

from jaxgt.checks import JaxgtError
from jaxgt.io.archive import prepare_folder


def use_compilation_cache() -> None:
    """Turns on JAX's persistent cache, if it can be written to. JAX's own settings win."""
    if not jax.config.values["jax_enable_compilation_cache"]:
        return
    folder = jax.config.values["jax_compilation_cache_dir"]
    try:
        if folder is None:
            folder = str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxgt"))
            Path(folder).mkdir(0o700, parents=True, exist_ok=True)  # what it holds is executed
        if folder and "://" not in folder:
            prepare_folder(folder)
    except (JaxgtError, OSError, RuntimeError):  # the last, where the user has no home
        folder = None
    jax.config.update("jax_compilation_cache_dir", folder)
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

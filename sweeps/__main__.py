"""Lists the studies."""

import importlib
import pkgutil

import sweeps

if __name__ == "__main__":
    print("Run a study with: python -m sweeps.NAME [--full] [--help]\n")
    for module in pkgutil.iter_modules(sweeps.__path__):
        if not module.name.startswith("_"):
            about = importlib.import_module(f"sweeps.{module.name}").__doc__ or ""
            print(f"  {module.name:<20}{about.partition(chr(10))[0]}")

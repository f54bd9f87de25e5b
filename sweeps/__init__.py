"""The studies, each a module or a package. `python -m sweeps` lists them."""

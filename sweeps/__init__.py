"""The studies, one a module. `python -m sweeps` lists them."""

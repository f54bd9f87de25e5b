"""`python -m jaxgt` is the `jaxgt` command."""

from jaxgt.cli.main import main

if __name__ == "__main__":
    main()

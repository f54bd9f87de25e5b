"""The `jaxgt` command, and what it shares with the studies' commands."""

"""Files: the archive, the names that things have in it, and migrations of old ones."""

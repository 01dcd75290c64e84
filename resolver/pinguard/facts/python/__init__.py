"""Python files, read as data."""

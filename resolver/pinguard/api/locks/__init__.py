"""Locks and the tools that refresh them, for `fix` and `pr`."""

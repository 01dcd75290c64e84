"""Keep what an exact target is read from, in one file."""

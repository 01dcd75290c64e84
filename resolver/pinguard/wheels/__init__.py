"""Indexes, remote zips, and the cache of what was read in them."""

"""What earlier runs have read."""

"""wheels.What earlier runs have read."""

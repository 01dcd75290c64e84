"""The driver and the GPUs on which an image runs: named by the user, or detected."""

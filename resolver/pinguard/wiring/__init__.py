"""Whether a constraint file reaches the installers, and the edits that make it."""

"""What the tag of a public image says about it."""

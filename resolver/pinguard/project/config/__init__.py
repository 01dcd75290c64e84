"""pinguard's own configuration."""

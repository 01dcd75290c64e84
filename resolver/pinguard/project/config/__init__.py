"""pinguard's own configuration."""

from pinguard.project.config.location import load_config as load_config

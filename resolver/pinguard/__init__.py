"""Find the wheels that will not load on your image, before anything is installed."""

__version__ = "0.1.0"

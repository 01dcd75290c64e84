"""Both ends of a deflate stream, without its middle. See docs/reading-wheels.md."""

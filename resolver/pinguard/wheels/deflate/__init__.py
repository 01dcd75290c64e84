"""Both ends of a deflate stream, without its middle. See docs/contributing.md."""

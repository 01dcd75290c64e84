"""Builders and servers with which a test states its own wheel, image and index."""

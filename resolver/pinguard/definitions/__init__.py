"""Compose files, bake files and workflows: which Dockerfile is built, and with what."""

"""Python projects: pyproject.toml, setup.cfg and setup.py, with the tables of uv and Poetry."""

from pinguard.project.readers import __getattr__ as __getattr__

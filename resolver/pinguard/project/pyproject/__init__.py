"""Python projects: pyproject.toml, setup.cfg and setup.py, with the tables of uv and Poetry."""

"""The files of conda, mamba and pixi."""

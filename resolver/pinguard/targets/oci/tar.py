from pinguard.tar import BoundedTar

__all__ = ["BoundedTar"]

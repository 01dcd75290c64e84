from pinguard.targets.described.releases import UncoveredError

__all__ = ["UncoveredError"]

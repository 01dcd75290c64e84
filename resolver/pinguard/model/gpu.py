"""The hardware that an image runs on, and the GPU code inside a library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    architecture: str
    """`sm_90` or `gfx942`."""


@dataclass(frozen=True)
class Hardware:
    """An image build sees no GPU, so these are inputs, or detected on a live system."""

    driver: str | None = None
    gpus: tuple[Gpu, ...] = ()


@dataclass(frozen=True)
class GpuCode:
    complete: bool
    """False for a sample."""

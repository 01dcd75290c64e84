"""Every fact that a check can ask for."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from pinguard.model.elf import Elf, Symbols
from pinguard.model.gpu import GpuCode

T = TypeVar("T")


@dataclass(frozen=True)
class Fact(Generic[T]):
    name: str


ELF: Fact[Elf] = Fact("confirmed")
SYMBOLS: Fact[Symbols] = Fact("symbols")
TEXT: Fact[str] = Fact("text")
LISTING: Fact[tuple[str, ...]] = Fact("listing")
GPU_SAMPLE: Fact[GpuCode] = Fact("gpu-sample")
GPU_CODE: Fact[GpuCode] = Fact("gpu-code")

"""What each library of one wheel needs, and where that is found."""

from dataclasses import dataclass

from pinguard.model.elf import Elf, Unread
from pinguard.model.finding import Verdict
from pinguard.model.report import Package
from pinguard.model.target import Target


@dataclass(frozen=True)
class Link:
    name: str
    verdict: Verdict
    where: str
    """`/usr/lib/libz.so.1`, `torch/lib/libc10.so (torch)`, `the driver`, `not found`."""
    versions: tuple[str, ...] = ()
    """The newest symbol version of each family that is asked of it."""
    links: tuple["Link", ...] = ()
    """What it links, given only at its first place in a tree."""


@dataclass(frozen=True)
class InspectedLibrary:
    path: str
    facts: Elf | Unread
    role: str
    """`module`, `library`, `vendored` or `skipped`."""
    links: tuple[Link, ...] = ()
    architectures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inspection:
    target: Target
    package: Package
    libraries: tuple[InspectedLibrary, ...]
    bytes_downloaded: int = 0

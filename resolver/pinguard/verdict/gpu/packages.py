"""What a package's name and the links between its own libraries say about its GPU parts."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from posixpath import basename

from pinguard.data import table
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, ElfKind, Unread
from pinguard.model.patterns import matches
from pinguard.model.sonames import Toolkit, gpu_vendor, stem, toolkit_of

_VENDORING_HASH = re.compile(r"([-.][0-9a-f]{8})+(?=\.so)")


class PackageLibraries:
    """The libraries of one package, and what each loads from the same package."""

    def __init__(self, libraries: Mapping[str, Elf | Unread], arch: str | None = None) -> None:
        self.libraries = {
            path: elf
            for path, elf in sorted(libraries.items())
            if isinstance(elf, Elf) and elf.kind is ElfKind.LIBRARY and arch in (None, elf.machine)
        }

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path, elf in self.libraries.items():
            for name in {basename(path), elf.soname or basename(path)}:
                found.setdefault(name, []).append(path)
        return found

    @cached_property
    def needed(self) -> frozenset[str]:
        return frozenset(name for elf in self.libraries.values() for name in elf.needed)

    @property
    def modules(self) -> list[str]:
        return [path for path, elf in self.libraries.items() if elf.modules]

    @property
    def roots(self) -> list[str]:
        """Modules, and the libraries that nothing else in the package links."""
        linked = {path for name in self.needed for path in self.by_name.get(name, ())}
        return [path for path, elf in self.libraries.items() if elf.modules or path not in linked]

    def uses_gpu(self, path: str) -> bool:
        return any(
            gpu_vendor(n) for each in self.closure(path) for n in self.libraries[each].needed
        )

    def closure(self, path: str) -> list[str]:
        pending = [path] if path in self.libraries else []
        found = dict.fromkeys(pending)
        while pending:
            names = self.libraries[pending.pop()].needed
            new = {p: None for n in names for p in self.by_name.get(n, ()) if p not in found}
            found |= new
            pending += new
        return list(found)


def is_vendor_wheel(name: str) -> bool:
    return matches(name, _vendors("wheels")) and not matches(name, _vendors("except"))


def is_vendor_library(path: str) -> bool:
    name = _VENDORING_HASH.sub("", basename(path))
    return gpu_vendor(name) is not None or matches(stem(name), _vendors("libraries"))


def labelled_toolkit(distribution: Distribution) -> Toolkit | None:
    local = (distribution.version.local or "").replace(".", "-")
    return toolkit_named_in(local) or toolkit_named_in(distribution.name)


def toolkit_named_in(words: str) -> Toolkit | None:
    for vendor, pattern in table("gpu-builds")["labels"].items():
        if match := re.search(rf"\b{pattern}", words):
            return Toolkit(vendor, int(match[1]))
    return None


@lru_cache(maxsize=4096)
def toolkit_of_file(path: str) -> Toolkit | None:
    return toolkit_of(_VENDORING_HASH.sub("", basename(path)))


def _vendors(key: str) -> tuple[str, ...]:
    return tuple(table("gpu-builds")["vendors"][key])

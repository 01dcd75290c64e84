"""One wheel, as the checks of an audit see it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import basename
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.version import Version

from pinguard.data import table
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.markers import Markers
from pinguard.model.patterns import matches
from pinguard.model.target import Target
from pinguard.verdict.gpu.builds import PackageLibraries
from pinguard.verdict.loading.layout import import_path
from pinguard.verdict.rules import Rule

_LINUX = re.compile(r"(?P<family>many|musl|)linux(?:_[0-9]+_[0-9]+|[0-9]*)_(?P<arch>.+)")
_PYTHON = re.compile(r"[a-z]+3([0-9]*)")
_NEWEST_PYTHON = 30
"""A minor that is past every marker and bound."""


def linux_platform(tags: Iterable[Tag]) -> tuple[str, str] | None:
    """The C library and the machine that the tags name. None for `any` and for other systems."""
    found = next(filter(None, map(_LINUX.fullmatch, sorted(tag.platform for tag in tags))), None)
    return ("musl" if found["family"] == "musl" else "glibc", found["arch"]) if found else None


@dataclass(frozen=True)
class AuditedWheel:
    distribution: Distribution
    rules: tuple[Rule, ...]
    blank: Target
    """A target that offers nothing, on which its markers are evaluated."""
    siblings: tuple["AuditedWheel", ...] = ()
    """The other wheels of its release that are audited with it."""
    previous: "AuditedWheel | None" = None
    """The like wheel of the release before."""

    @property
    def filename(self) -> str:
        assert self.distribution.artifact
        return self.distribution.artifact.filename

    @property
    def tags(self) -> frozenset[Tag]:
        assert self.distribution.artifact
        return self.distribution.artifact.tags

    @cached_property
    def platform(self) -> tuple[str, str] | None:
        return linux_platform(self.tags)

    @cached_property
    def links(self) -> PackageLibraries:
        """Without files for other machines, which some wheels carry as data."""
        return PackageLibraries(self.distribution.libraries, self.platform and self.platform[1])

    @property
    def libraries(self) -> dict[str, Elf]:
        return self.links.libraries

    @cached_property
    def outside(self) -> dict[str, str]:
        """Each soname that it needs and that neither it nor every Linux has, with a user of it."""
        common = tuple(table("audit")["on-every-linux"])
        return {
            name: path
            for path, elf in reversed(self.libraries.items())
            for name in elf.needed
            if basename(name) not in self.links.by_name and not matches(name, common)
        }

    @cached_property
    def pythons(self) -> list[int]:
        """The minors of Python 3 on which an installer takes it."""
        minors: set[int] = set()
        for tag in self.tags:
            if found := _PYTHON.fullmatch(tag.interpreter):
                first = int(found[1] or 0)
                is_open = tag.abi.startswith("abi3") or tag.interpreter.startswith("py")
                minors.update(range(first, _NEWEST_PYTHON) if is_open else [first])
        bound = self.distribution.metadata.requires_python
        return [m for m in sorted(minors) if self._markers(m).supports(bound, caps=True)]

    def requirements(self, python: int, *, extras: bool = False) -> list[Requirement]:
        metadata, markers = self.distribution.metadata, self._markers(python)
        asked = metadata.extras if extras else ()
        return [each for each in metadata.requirements(asked) if markers.applies(each, asked)]

    def severity(self, paths: Iterable[str]) -> Verdict:
        """Of a fault in these libraries: a failure unless the wheel may do without them."""
        return Verdict.WARN if self._needed.isdisjoint(paths) else Verdict.FAIL

    def finding(self, kind: Kind, severity: Verdict, message: str, **fields: Any) -> Finding:
        name, version = self.distribution.name, self.distribution.version
        return Finding(kind, severity, name, version, message, **fields)

    @cached_property
    def essential(self) -> list[str]:
        """By its rules. A pattern with a placeholder or alternatives matches no one file."""
        patterns = tuple(p for r in self.rules if r.severity == "fail" for p in r.essential)
        return [path for path in self.libraries if _is_named(path, patterns)]

    @cached_property
    def _needed(self) -> frozenset[str]:
        optional = tuple(pattern for rule in self.rules for pattern in rule.optional)
        roots = [p for p in self.links.modules or self.libraries if not _is_named(p, optional)]
        return frozenset(
            path for root in roots + self.essential for path in self.links.closure(root)
        )

    def _markers(self, minor: int) -> Markers:
        python = replace(self.blank.python, version=Version(f"3.{minor}"))
        arch = self.platform[1] if self.platform else "x86_64"
        return Markers(replace(self.blank, python=python, arch=arch))


def _is_named(path: str, patterns: tuple[str, ...]) -> bool:
    return matches(import_path(path), patterns)


def and_others(paths: Iterable[str]) -> str:
    """`a.so`, or `a.so (and 2 more)`."""
    first, *rest = paths
    return basename(first) + (f" (and {len(rest)} more)" if rest else "")


def admits(bounds: SpecifierSet, major: int) -> bool:
    """Whether some release of that major meets the bounds. If one does, one near a bound does."""
    edges = (re.match(r"[0-9]*(\.[0-9]+)*", each.version) for each in bounds)
    near = [f"{edge[0]}{step}" for edge in edges if edge and edge[0] for step in ("", ".0.0.1")]
    releases = map(Version, [str(major), f"{major}.999", *near])
    return any(each.major == major and each in bounds for each in releases)

"""Which packages were built for CUDA or ROCm, and for which major."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from posixpath import basename

from packaging.utils import NormalizedName

from pinguard.data import table
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, ElfKind, Unread
from pinguard.model.finding import Finding, Verdict
from pinguard.model.sonames import Toolkit, gpu_vendor, stem, toolkit_of
from pinguard.verdict.environment import Environment
from pinguard.verdict.evidence import Evidence

_MOST_MODULES = 0.9
_AUDITWHEEL_HASH = re.compile(r"(-[0-9a-f]{8})+(?=\.so)")


@dataclass(frozen=True)
class GpuBuild:
    distribution: Distribution
    toolkit: Toolkit
    reason: str
    """`libtorch_cuda.so needs libcudart.so.13`."""
    firm: bool
    """The toolkit is the point of the package, and not a back end that it can do without."""
    brought: bool
    """It or its dependencies bring the toolkit's libraries."""
    file: str | None = None
    """The library that links the toolkit."""


class Links:
    """The libraries of one package, and what each loads from the same package."""

    def __init__(self, libraries: Mapping[str, Elf | Unread], arch: str) -> None:
        self.libraries = {
            path: elf
            for path, elf in sorted(libraries.items())
            if isinstance(elf, Elf) and elf.kind is ElfKind.LIBRARY and elf.machine == arch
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

    def closure(self, path: str) -> list[str]:
        found = {path: None}
        pending = [path]
        while pending:
            names = self.libraries[pending.pop()].needed
            new = {p: None for n in names for p in self.by_name.get(n, ()) if p not in found}
            found |= new
            pending += new
        return list(found)


class GpuBuilds:
    def __init__(
        self,
        environment: Environment,
        evidence: Evidence,
        essential: Mapping[NormalizedName, frozenset[str]],
    ) -> None:
        self._environment = environment
        self._evidence = evidence
        self._essential = essential
        self._carried = {name: _carries(d) for name, d in environment.distributions.items()}
        self.all = [
            build
            for name, distribution in sorted(environment.distributions.items())
            if name in environment.subjects
            and (name in environment.requested or not is_vendor_wheel(name))
            for build in self._read(distribution, distribution.libraries)
        ]

    def causes(self, builds: Iterable[GpuBuild]) -> list[GpuBuild]:
        """Of builds with one fault, those that the user would move: torch, not torchvision."""
        builds = list(builds)

        def rank(build: GpuBuild) -> tuple[bool, bool, int]:
            leans = sum(self._leans_on(build, other) for other in builds)
            return not build.firm, is_vendor_wheel(build.distribution.name), leans

        kept: list[GpuBuild] = []
        for build in sorted(builds, key=rank):
            minor = any(rank(build)[:2])
            same = [other for other in kept if other.toolkit == build.toolkit]
            if not any(minor or self._leans_on(build, other) for other in same):
                kept.append(build)
        return kept

    def confirm(self, build: GpuBuild, finding: Finding) -> list[Finding]:
        """`finding`, unless it is a failure that holds only on inferred facts."""
        distribution = build.distribution
        libraries = distribution.libraries
        inferred = [
            path for path, elf in libraries.items() if isinstance(elf, Elf) and elf.inferred
        ]
        if finding.severity is not Verdict.FAIL or not inferred:
            return [finding]
        known = {path: elf for path, elf in libraries.items() if path not in inferred}
        if self._holds(build, known):
            return [finding]
        answers = {path: self._evidence.confirmed(distribution, path) for path in inferred}
        read = {path: elf for path, elf in answers.items() if isinstance(elf, Elf)}
        if self._holds(build, known | read):
            return [finding]
        return [replace(finding, severity=Verdict.UNCHECKED)] if read != answers else []

    def _holds(self, build: GpuBuild, libraries: Mapping[str, Elf | Unread]) -> bool:
        again = self._read(build.distribution, libraries)
        return any(other.firm and other.toolkit == build.toolkit for other in again)

    def _read(
        self, distribution: Distribution, libraries: Mapping[str, Elf | Unread]
    ) -> list[GpuBuild]:
        """At most one for each vendor: the oldest major, since variants are alternatives."""
        name = distribution.name
        links = Links(libraries, self._environment.target.arch)
        native = bool(distribution.libraries or distribution.unread)
        label = labelled_toolkit(distribution) if native else None
        asked = self._asked_of_vendors(name)
        linked, core = _linked_toolkits(links, self._essential.get(name, frozenset()))
        purposed = label or set(name.split("-")) & set(table("gpu-builds")["purpose"]["words"])
        reasons: dict[Toolkit, tuple[str, str | None]] = {
            toolkit: (f"{basename(path)} needs {soname}", path)
            for toolkit, (path, soname) in linked.items()
        }
        if not reasons and label:
            reasons[label] = f"it is a {label} build", None
        if not reasons:
            reasons = {t: (f"it brings {t} through {asked[t]}", None) for t in asked}
        reach = self._environment.reach(name)
        brought = {toolkit for other in reach for toolkit in self._carried.get(other, ())}
        oldest = {toolkit.vendor: toolkit for toolkit in sorted(reasons, reverse=True)}
        return [
            GpuBuild(
                distribution,
                toolkit,
                reasons[toolkit][0],
                firm=len(oldest) == 1 and bool(core or purposed or (native and toolkit in asked)),
                brought=toolkit in brought,
                file=reasons[toolkit][1],
            )
            for toolkit in oldest.values()
        ]

    def _asked_of_vendors(self, name: NormalizedName) -> dict[Toolkit, NormalizedName]:
        """The toolkits that it pulls in itself, and not through another framework."""
        seen, pending = {name}, [name]
        while pending:
            direct = self._environment.dependencies.get(pending.pop(), frozenset())
            new = set(filter(is_vendor_wheel, direct)) - seen
            seen |= new
            pending += new
        vendors = sorted(filter(is_vendor_wheel, seen), reverse=True)
        return {toolkit: other for other in vendors for toolkit in self._carried.get(other, ())}

    def _leans_on(self, build: GpuBuild, other: GpuBuild) -> bool:
        user, used = build.distribution, other.distribution
        if used.name in self._environment.reach(user.name):
            return True
        links = Links(user.libraries, self._environment.target.arch)
        outside = {name for name in links.needed - set(links.by_name) if not gpu_vendor(name)}
        return not outside.isdisjoint(map(basename, used.libraries))


def is_vendor_wheel(name: str) -> bool:
    vendors = table("gpu-builds")["vendors"]
    return _matches(name, vendors["wheels"]) and not _matches(name, vendors["except"])


def is_vendor_library(path: str) -> bool:
    name = _AUDITWHEEL_HASH.sub("", basename(path))
    patterns = table("gpu-builds")["vendors"]["libraries"]
    return gpu_vendor(name) is not None or _matches(stem(name), patterns)


def labelled_toolkit(distribution: Distribution) -> Toolkit | None:
    local = (distribution.version.local or "").replace(".", "-")
    return toolkit_named_in(local) or toolkit_named_in(distribution.name)


def toolkit_named_in(words: str) -> Toolkit | None:
    for vendor, pattern in table("gpu-builds")["labels"].items():
        if match := re.search(rf"\b{pattern}", words):
            return Toolkit(vendor, int(match[1]))
    return None


def _linked_toolkits(
    links: Links, essential: frozenset[str]
) -> tuple[dict[Toolkit, tuple[str, str]], bool]:
    """For each toolkit a library and the soname that it needs; and whether the core needs one."""
    direct = {
        path: max(found)
        for path, elf in links.libraries.items()
        if (found := [(t, path, soname) for soname in elf.needed if (t := _toolkit(soname))])
    }
    if not direct:
        return {}, False
    named = sorted(essential & set(links.libraries))
    own = [path for path in links.libraries if not is_vendor_library(path)]
    roots = links.modules or own or list(links.libraries)
    for group, least in ((named, 1.0), (roots, _MOST_MODULES * len(roots))):
        needs = [[direct[p] for p in links.closure(root) if p in direct] for root in group]
        newest = [max(found, key=lambda need: need[0]) for found in needs if found]
        if newest and len(newest) >= least:
            return {toolkit: (path, soname) for toolkit, path, soname in newest}, True
    return {toolkit: (path, soname) for toolkit, path, soname in direct.values()}, False


def _carries(distribution: Distribution) -> set[Toolkit]:
    return {t for path in (*distribution.libraries, *distribution.offers) if (t := _toolkit(path))}


def _toolkit(path: str) -> Toolkit | None:
    return toolkit_of(_AUDITWHEEL_HASH.sub("", basename(path)))


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)

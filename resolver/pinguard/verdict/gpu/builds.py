"""Which packages were built for which CUDA or ROCm, by their names and what they link."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from posixpath import basename
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.data import table
from pinguard.facts.table import ELF
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, ElfKind, Unread
from pinguard.model.finding import Finding, Verdict
from pinguard.model.patterns import matches
from pinguard.model.sonames import Toolkit, gpu_vendor, stem, toolkit_of
from pinguard.verdict.dependencies import reachable
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts, cached
from pinguard.verdict.loading.package import essential_files

_VENDORING_HASH = re.compile(r"([-.][0-9a-f]{8})+(?=\.so)")
_MOST_MODULES = 0.9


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
        loaded = (self.libraries[each] for each in self.closure(path))
        return any(gpu_vendor(name) for elf in loaded for name in elf.needed)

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


def uses_gpu(distribution: Distribution, environment: Environment) -> bool:
    """By its name, its rules or what it links. An sdist may compile against any dependency."""
    names = environment.reach(distribution.name) if distribution.unread else [distribution.name]
    return any(
        labelled_toolkit(each)
        or is_vendor_wheel(each.name)
        or any(word in each.name for word in table("gpu-builds")["purpose"]["words"])
        or any(rule.compiles_against for rule in environment.rules.of(each.name))
        or any(map(gpu_vendor, each.offers | PackageLibraries(each.libraries).needed))
        for each in filter(None, map(environment.distributions.get, names))
    )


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


class GpuBuild(NamedTuple):
    distribution: Distribution
    toolkit: Toolkit
    reason: str
    """`libtorch_cuda.so needs libcudart.so.13`."""
    required: bool
    """The package cannot work without the toolkit; it is not an optional back end."""
    bundled: bool
    """It or its dependencies bring the toolkit's libraries."""
    file: str | None = None
    """The library that links the toolkit."""

    @property
    def named_for_it(self) -> bool:
        """As cupy-cuda13x is, so that none of its releases is for another major."""
        return toolkit_named_in(self.distribution.name) == self.toolkit


class GpuBuilds:
    def __init__(self, environment: Environment, facts: Facts) -> None:
        self._environment = environment
        self._facts = facts
        self._carried = {name: _carries(d) for name, d in environment.distributions.items()}
        self.all = [
            build
            for name, distribution in sorted(environment.distributions.items())
            if name in environment.subjects
            and (name in environment.requested or not is_vendor_wheel(name))
            for build in self._read(distribution, distribution.libraries)
        ]

    def framework(self) -> GpuBuild | None:
        """A package that holds data on the GPU, among the subjects or beside them."""
        required = [
            build
            for name, distribution in sorted(self._environment.distributions.items())
            if not is_vendor_wheel(name)
            for build in self._read(distribution, distribution.libraries)
            if build.required
        ]
        return next(iter(self.causes(required)), None)

    def causes(self, builds: Iterable[GpuBuild]) -> list[GpuBuild]:
        """Of builds that fail for one reason, those to report: torch, not torchvision."""
        builds, reach = list(builds), self._environment.reach
        frameworks = [b for b in builds if b.required and not is_vendor_wheel(b.distribution.name)]

        def rank(build: GpuBuild) -> tuple[bool, bool, bool, int]:
            dependencies = sum(self._depends_on(build, other) for other in frameworks)
            return not build.required, build not in frameworks, build.named_for_it, dependencies

        def explains(cause: GpuBuild, build: GpuBuild) -> bool:
            is_dependency = build.distribution.name in reach(cause.distribution.name)
            follows = self._depends_on(build, cause) or (build.named_for_it and is_dependency)
            return cause.toolkit == build.toolkit and (build not in frameworks or follows)

        kept: list[GpuBuild] = []
        for build in sorted(builds, key=rank):
            if not any(explains(cause, build) for cause in kept):
                kept.append(build)
        return kept

    def confirm(self, build: GpuBuild, finding: Finding) -> list[Finding]:
        """Before failing a build, read the libraries whose NEEDED entries were only inferred."""
        distribution = build.distribution
        libraries = distribution.libraries
        inferred = [p for p, elf in libraries.items() if isinstance(elf, Elf) and elf.inferred]
        if finding.severity is not Verdict.FAIL or not inferred:
            return [finding]
        known = {path: elf for path, elf in libraries.items() if path not in inferred}
        if self._is_required_by(build, known):
            return [finding]
        answers = {path: self._facts.get(ELF, distribution, path) for path in inferred}
        read = {path: elf for path, elf in answers.items() if isinstance(elf, Elf)}
        if self._is_required_by(build, known | read):
            return [finding]
        return [replace(finding, severity=Verdict.UNCHECKED)] if read != answers else []

    def _is_required_by(self, build: GpuBuild, libraries: Mapping[str, Elf | Unread]) -> bool:
        again = self._read(build.distribution, libraries)
        return any(other.required and other.toolkit == build.toolkit for other in again)

    def _read(
        self, distribution: Distribution, libraries: Mapping[str, Elf | Unread]
    ) -> list[GpuBuild]:
        """At most one for each vendor: the oldest major, since variants are alternatives."""
        name = distribution.name
        links = PackageLibraries(libraries, self._environment.target.arch)
        native = bool(distribution.libraries or distribution.unread)
        label = labelled_toolkit(distribution) if native else None
        asked = self._asked_of_vendors(name)
        essential = essential_files(self._environment, self._facts, distribution)
        linked, core = _linked_toolkits(links, essential)
        named_for_gpu = label or set(name.split("-")) & set(table("gpu-builds")["purpose"]["words"])
        reasons: dict[Toolkit, tuple[str, str | None]] = {
            toolkit: (f"{basename(path)} needs {soname}", path)
            for toolkit, _, _, path, soname in linked.values()
        }
        if not reasons and label:
            reasons[label] = f"it is a {label} build", None
        if not reasons:
            reasons = {t: (f"it brings {t} through {asked[t]}", None) for t in asked}
        reach = self._environment.reach(name) if reasons else ()
        bundled = {toolkit for other in reach for toolkit in self._carried.get(other, ())}
        oldest = {toolkit.vendor: toolkit for toolkit in sorted(reasons, reverse=True)}
        builds = []
        for toolkit in oldest.values():
            reason, file = reasons[toolkit]
            is_needed = bool(core or named_for_gpu or (native and toolkit in asked))
            required = is_needed and len(oldest) == 1
            builds += [GpuBuild(distribution, toolkit, reason, required, toolkit in bundled, file)]
        return builds

    def _asked_of_vendors(self, name: NormalizedName) -> dict[Toolkit, NormalizedName]:
        """The toolkits that it pulls in itself, and not through another framework."""
        direct = self._environment.dependencies
        seen = reachable([name], lambda each: filter(is_vendor_wheel, direct.get(each, ())))
        vendors = sorted(filter(is_vendor_wheel, seen), reverse=True)
        return {toolkit: other for other in vendors for toolkit in self._carried.get(other, ())}

    def _depends_on(self, build: GpuBuild, other: GpuBuild) -> bool:
        user, used = build.distribution, other.distribution
        if used.name in self._environment.reach(user.name):
            return True
        own, theirs = PackageLibraries(user.libraries), PackageLibraries(used.libraries)
        shared = (own.needed - set(own.by_name)).intersection(theirs.by_name)
        # Sharing a vendor's library or a bundled libgomp does not make one depend on the other.
        paths = (p for name in shared if not gpu_vendor(name) for p in theirs.by_name[name])
        return any(map(theirs.uses_gpu, paths))


@cached
def gpu_builds(environment: Environment, facts: Facts) -> GpuBuilds:
    return GpuBuilds(environment, facts)


class _ToolkitLink(NamedTuple):
    """The greatest is for the newest toolkit, and from the library that links most of it."""

    toolkit: Toolkit
    breadth: int
    plain: bool
    """The soname shows the major, which libcufft.so.12 of CUDA 13 does not."""
    path: str
    soname: str


def _linked_toolkits(
    links: PackageLibraries, essential: frozenset[str]
) -> tuple[dict[Toolkit, _ToolkitLink], bool]:
    """One link for each toolkit, and whether they are those of the package's core."""
    direct = {
        path: max(
            _ToolkitLink(t, len(found), f".so.{t.major}" in name, path, name) for t, name in found
        )
        for path, elf in links.libraries.items()
        if (found := [(t, soname) for soname in elf.needed if (t := toolkit_of_file(soname))])
    }
    if not direct:
        return {}, False
    named = sorted(essential & set(links.libraries))
    own = [path for path in links.libraries if not is_vendor_library(path)]
    roots = links.modules or own or list(links.libraries)
    for group, least in ((named, 1.0), (roots, _MOST_MODULES * len(roots))):
        loaded = [[direct[p] for p in links.closure(root) if p in direct] for root in group]
        newest = [max(found) for found in loaded if found]
        if newest and len(newest) >= least:
            return {link.toolkit: link for link in sorted(newest)}, True
    return {link.toolkit: link for link in sorted(direct.values())}, False


def _carries(distribution: Distribution) -> set[Toolkit]:
    paths = (*distribution.libraries, *distribution.offers)
    return set(filter(None, map(toolkit_of_file, paths)))

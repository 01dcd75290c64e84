"""The releases that could meet a requirement, in the order in which pip would try them."""

import heapq
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.facts.metadata import python_specifier
from pinguard.model.artifact import Artifact, Metadata
from pinguard.model.build import Indexes, Installer, RequirementLine, Step
from pinguard.model.distribution import Distribution
from pinguard.model.markers import Markers
from pinguard.model.target import Target
from pinguard.model.torch_builds import torch_build
from pinguard.net.urls import without_secrets
from pinguard.solve.unreachable import PartialLookup, described
from pinguard.verdict.dependencies import is_exact, is_fixed
from pinguard.wheels.index.listing import Releases
from pinguard.wheels.repository import Repository

_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@dataclass(frozen=True)
class Choice:
    """One release, as a file to install, or as it came with the target or stands in a table."""

    name: NormalizedName
    version: Version
    artifact: Artifact | None = None
    preinstalled: Distribution | None = None
    step: Step | None = field(default=None, compare=False, repr=False)
    assumed: bool = field(default=False, compare=False)
    """A place that did not answer may have another build. Only its dependencies are used."""

    def __hash__(self) -> int:
        # Backtracking hashes each one thousands of times.
        return hash(self.artifact.url if self.artifact else self.name)

    def metadata(self, repository: Repository) -> Metadata:
        if self.preinstalled:
            return self.preinstalled.metadata
        assert self.artifact
        return repository.metadata(self.artifact)


class CandidateFinder:
    """The files that one step may install on one target, as pip's PackageFinder finds them."""

    def __init__(
        self, repository: Repository, step: Step, markers: Markers, ranks: Mapping[Tag, int]
    ) -> None:
        self.repository = repository
        self.step = step
        self.markers = markers
        self.is_uv = step.installer in (Installer.UV_PIP, Installer.UV_SYNC)
        self._ranks = ranks
        self._indexes: dict[NormalizedName, Indexes] = {}
        self._hashes: dict[NormalizedName, frozenset[str]] = {}
        for line in (*step.constraints, *step.overrides, *step.demands):
            if markers.applies(line.requirement):
                name = line.name
                if line.indexes:
                    self._indexes[name] = line.indexes
                if line.hashes:
                    self._hashes[name] = line.hashes
        self._is_frozen = step.no_deps and all(is_fixed(each.requirement) for each in step.demands)
        self.partial: dict[NormalizedName, PartialLookup] = {}
        """The names for which a place gave no answer."""
        self._given_up: set[NormalizedName] = set()
        self._releases: dict[NormalizedName, Releases] = {}
        self._first: dict[tuple[NormalizedName, str], Choice | None] = {}
        self._best: dict[tuple[NormalizedName, Version, bool], Artifact | None] = {}

    def applying(
        self, lines: Iterable[RequirementLine], names: Container[NormalizedName]
    ) -> list[RequirementLine]:
        named = (line for line in lines if line.name in names)
        return [line for line in named if self.markers.applies(line.requirement)]

    def indexes(self, name: NormalizedName) -> Indexes:
        return self._indexes.get(name, self.step.indexes)

    def releases(self, name: NormalizedName) -> Releases:
        if name in self._releases:
            return self._releases[name]
        indexes = self.indexes(name)
        lookup = self.repository.lookup(name, indexes)
        if lookup.unanswered and name not in self.partial:
            before = indexes.cutoff_for(name)
            self.partial[name] = PartialLookup(name, lookup, self._ranks.keys(), before)
        self._releases[name] = lookup.releases
        return lookup.releases

    def named(self, file: Artifact) -> Choice:
        """For a file that is given by URL."""
        build = torch_build(file.name, file.version) if self.repository.goes_on else None
        if build and self.repository.distributions([file])[0].unread:
            known = described(build, without_secrets(file.url))
            return Choice(file.name, file.version, file, known, self.step)
        return Choice(file.name, file.version, file, step=self.step)

    def choices(self, name: NormalizedName, specifier: SpecifierSet) -> Iterator[Choice]:
        """The first is cached: every solve asks again, and mostly stops there."""
        # Nearly all that a long search asks is whether two ranges overlap.
        if name in self._releases and name not in self.partial and specifier.is_unsatisfiable():
            return
        key = (name, str(specifier))
        if key not in self._first:
            self._first[key] = next(self._choices(name, specifier), None)
        if first := self._first[key]:
            yield first
            yield from islice(self._choices(name, specifier), 1, None)

    def _choices(self, name: NormalizedName, specifier: SpecifierSet) -> Iterator[Choice]:
        """Raises `UnreachableError` if it is not known what there is."""
        self.releases(name)
        partial = self.partial.get(name)
        if partial is None:
            return self._offered(name, specifier)
        if name in self._given_up or partial.knows_nothing(specifier):
            raise partial.error
        known = (Choice(name, d.version, None, d, self.step) for d in partial.described(specifier))
        offered = self._offered(name, specifier) if partial.others_count else ()
        if name not in self._hashes:
            offered = (replace(c, assumed=partial.may_be_another_build(c.version)) for c in offered)
        return heapq.merge(offered, known, key=lambda choice: choice.version, reverse=True)

    def give_up(self, names: Iterable[NormalizedName]) -> bool:
        """No known release of these fits. True if a place that did not answer may have one."""
        new = (self.partial.keys() & names) - self._given_up
        self._given_up |= new
        self._first = {key: choice for key, choice in self._first.items() if key[0] not in new}
        return bool(new)

    def _offered(self, name: NormalizedName, specifier: SpecifierSet) -> Iterator[Choice]:
        exact = is_exact(specifier)
        step = self.step
        wants_pre = step.pre or name in step.all_releases or bool(specifier.prereleases)
        only_final = bool({name, ":all:"} & step.only_final) and name not in step.all_releases
        deferred: list[Choice] = []
        found = False
        for version in self.releases(name).matching(specifier):
            if version.is_prerelease and (only_final or (not wants_pre and found)):
                continue
            artifact = self.best_file(name, version, yanked=exact)
            if artifact is None:
                continue
            choice = Choice(name, version, artifact, step=self.step)
            early = version.is_prerelease and not wants_pre
            if early or (self.step.prefer_binary and not artifact.is_wheel):
                deferred.append(choice)
            else:
                found = True
                yield choice
        # PEP 440: a pre-release will do where nothing else does.
        yield from (c for c in deferred if wants_pre or not found or not c.version.is_prerelease)

    def best_file(
        self, name: NormalizedName, version: Version, *, yanked: bool = False
    ) -> Artifact | None:
        key = (name, version, yanked)
        if key not in self._best:
            files = self.releases(name).files(version, self._ranks.keys())
            usable = (file for file in files if yanked or file.yanked is None)
            self._best[key] = self._pick(usable, self._hashes.get(name))
        return self._best[key]

    def fits(self, artifact: Artifact) -> bool:
        return not artifact.is_wheel or not self._ranks.keys().isdisjoint(artifact.tags)

    def supports(self, requires_python: SpecifierSet | None) -> bool:
        # uv ignores upper bounds on Python, and a frozen list is not resolved at all.
        return self.markers.supports(requires_python, caps=not (self.is_uv or self._is_frozen))

    def file_of_other_hash(self, name: NormalizedName, version: Version) -> Artifact | None:
        """The file that would be taken, were it not for the hashes."""
        files = self.releases(name).files(version, self._ranks.keys())
        return self._pick(files, None) if name in self._hashes else None

    def _pick(self, files: Iterable[Artifact], hashes: frozenset[str] | None) -> Artifact | None:
        usable = [
            file
            for file in files
            if self._format_allowed(file)
            and not (hashes and file.sha256 and file.sha256 not in hashes)
            and self.supports(python_specifier(file.requires_python))
        ]
        return max(usable, key=self._preference, default=None)

    def _format_allowed(self, file: Artifact) -> bool:
        against, exempt = self.step.no_binary, self.step.only_binary
        if not file.is_wheel:
            against, exempt = exempt, against
        return file.name not in against and (":all:" not in against or file.name in exempt)

    def _preference(self, file: Artifact) -> tuple[object, ...]:
        rank = min((self._ranks[tag] for tag in file.tags if tag in self._ranks), default=0)
        return file.yanked is None, file.is_wheel, -rank, file.build


def tag_ranks(target: Target) -> dict[Tag, int]:
    """The wheel tags that an installer accepts, best first (PEP 425, 600 and 656)."""
    python = target.python
    version = python.version.release[:2]
    interpreter = f"cp{version[0]}{version[1]}"
    abi = interpreter + ("t" if python.free_threaded else "m" if version < (3, 8) else "")
    platforms = [*_platforms(target), f"linux_{target.arch}"]
    tags = list(cpython_tags(version, [abi], platforms))
    tags += compatible_tags(version, interpreter, platforms)
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(tags))}


def _platforms(target: Target) -> Iterator[str]:
    libc, arch = target.libc.version, target.arch
    if target.libc.family == "musl":
        yield from (f"musllinux_{libc.major}_{minor}_{arch}" for minor in range(libc.minor, -1, -1))
        return
    oldest = 5 if arch == "x86_64" else 17
    for minor in range(libc.minor, oldest - 1, -1):
        yield f"manylinux_{libc.major}_{minor}_{arch}"
        if minor in _LEGACY_MANYLINUX:
            yield f"{_LEGACY_MANYLINUX[minor]}_{arch}"

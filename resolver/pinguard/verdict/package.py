"""Which files matter: from the faults of each file to the faults of its package.

docs/verdicts.md gives the steps and what each catches.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.finding import Kind, Verdict
from pinguard.model.patterns import matches
from pinguard.model.sonames import gpu_vendor, toolkit_of
from pinguard.verdict.duties import Duty, duties_of
from pinguard.verdict.evidence import Evidence
from pinguard.verdict.fault import Cause, Fault, unread_fault
from pinguard.verdict.imports import imported_by, python_files
from pinguard.verdict.layout import Library, import_path
from pinguard.verdict.linkage import Linkage
from pinguard.verdict.roles import Role, module_name, role_of

BLOCKED_SHARE = 0.9
_TOP_LEVEL_DEPTH = 1
_NAMED_IMPORT_DEPTH = 12
_NOT_THE_PACKAGE = {"test", "tests", "example", "examples", "benchmarks", "docs", "setup"}


class Blame(NamedTuple):
    file: Library | None
    """The file that cannot load; None for a library that Python code opens."""
    fault: Fault
    reason: str | None = None
    """Why it matters, where a rule says so."""


class Assessment(NamedTuple):
    decisive: tuple[Blame, ...]
    optional: tuple[Blame, ...]
    essential: frozenset[str]
    uses_image_gpu: bool


class Assessor:
    def __init__(self, subject: Distribution, linkage: Linkage, evidence: Evidence) -> None:
        self._subject = subject
        self._linkage = linkage
        self._evidence = evidence
        self._environment = environment = linkage.environment
        self._duties = duties_of(subject, environment, linkage.rules, evidence)
        files = linkage.layout.of(subject.name)
        roles = {library: role_of(library, environment.target) for library in files}
        self._files = [file for file in files if roles[file] is not Role.SKIPPED]
        self._essential = [(d, self._matching(d.patterns)) for d in self._duties.essential]
        self._named = {file for _, variants in self._essential for file in variants}
        spared = set(self._matching(self._duties.optional))
        self._modules: dict[str, list[Library]] = defaultdict(list)
        for file in self._files:
            if roles[file] is Role.MODULE and file not in spared:
                self._modules[module_name(file)].append(file)
        has_module = Role.MODULE in roles.values()
        self._libraries = [
            f
            for f in self._files
            if roles[f] is Role.LIBRARY and f not in spared and not has_module
        ]
        self._counted = {*self._libraries, *(f for g in self._modules.values() for f in g)}
        bound = self._counted | self._named
        self._faults = {
            file: linkage.faults(file, subject, evidence, symbols=file in bound)
            for file in self._files
        }

    def assess(self) -> Assessment:
        decisive = [*self._by_rules(), *self._opened(), *self._unread()]
        if any(self._faults.values()):
            decisive += [*self._by_share(), *self._by_imports(), *self._by_symbols()]
            if not any(blame.fault.severity is Verdict.FAIL for blame in decisive):
                decisive += self._by_toolkit()
        blamed = {blame.file for blame in decisive}
        optional = [
            Blame(file, fault)
            for file, faults in self._faults.items()
            for fault in faults
            if file not in blamed
        ]
        essential = frozenset(file.member for file in self._named)
        return Assessment(tuple(decisive), tuple(optional), essential, self._uses_image_gpu())

    def _uses_image_gpu(self) -> bool:
        if any(gpu_vendor(name) for duty in self._duties.opens for name in duty.patterns):
            return True
        providers = self._linkage.providers(self._subject)
        needed = {name for file in self._files if file.elf for name in file.elf.needed}
        search, scope = self._linkage.loader.search, self._linkage.loader.scope
        return any(
            gpu_vendor(name) and not providers.preloaded(name) and search.find(name, scope)
            for name in needed
        )

    def _matching(self, patterns: tuple[str, ...]) -> list[Library]:
        return [file for file in self._files if matches(import_path(file.member), patterns)]

    def _state(self, variants: Iterable[Library]) -> Verdict:
        """Variants are as good as the best of them; a file is as bad as its worst fault."""
        return min(map(self._worst, variants), key=_rank, default=Verdict.OK)

    def _worst(self, file: Library) -> Verdict:
        return max((f.severity for f in self._faults[file]), key=_rank, default=Verdict.OK)

    def _blame(
        self, variants: Sequence[Library], at_most: Verdict = Verdict.FAIL, why: str | None = None
    ) -> Iterator[Blame]:
        state = self._state(variants)
        if state is Verdict.OK:
            return
        for file in variants:
            if self._worst(file) is state:
                for fault in self._faults[file]:
                    yield Blame(file, _capped(fault, at_most), why)

    def _by_rules(self) -> Iterator[Blame]:
        for duty, variants in self._essential:
            yield from self._blame(variants, duty.severity, duty.reason)

    def _by_share(self) -> Iterator[Blame]:
        groups = list(self._modules.values()) or [[file] for file in self._libraries]
        # With no module to go by, any one library that loads may be all that the package needs.
        spare = int(len(groups) * (1 - BLOCKED_SHARE) + 1e-9) if self._modules else 0
        states = sorted(map(self._state, groups), key=_rank)
        if not states or states[spare] is Verdict.OK:
            return
        if not self._modules and self._is_only_a_store():
            return
        blamed = [[*self._blame(g)] for g in groups if self._state(g) is states[spare]]
        # What blocks only a part, such as its GPU back end, is not why the whole cannot load.
        counts = Counter(kind for blames in blamed for kind in {_sort(b.fault) for b in blames})
        general = {kind for kind, count in counts.items() if count >= len(groups) - spare}
        for blames in blamed:
            yield from (b for b in blames if not general or _sort(b.fault) in general)

    def _is_only_a_store(self) -> bool:
        """A dependency with no Python, whose libraries matter only to what links against them."""
        needed = any(self._subject.name in each for each in self._environment.dependencies.values())
        site = self._subject.location or self._environment.target.python.site_packages[0]
        if not needed or any(file.path.startswith(f"{site}/") for file in self._libraries):
            return False
        listing = self._evidence.listing(self._subject)
        return isinstance(listing, tuple) and not python_files(listing)

    def _by_imports(self) -> Iterator[Blame]:
        troubled = {name for name, g in self._modules.items() if self._state(g) is not Verdict.OK}
        named = self._environment.imports
        if not troubled:
            return
        listing = self._evidence.listing(self._subject)
        files = python_files(listing if isinstance(listing, tuple) else ())
        tops = {name.partition(".")[0] for name in troubled} | {n for n in files if "." not in n}
        # A top-level module beside the package proper is its own affair, unless it is imported.
        entries = {
            name
            for name in tops - _NOT_THE_PACKAGE
            if name in files or name.lower().replace("_", "-") == self._subject.name
        }
        reached: set[str] = set()
        for start, depth in ((entries, _TOP_LEVEL_DEPTH), (named, _NAMED_IMPORT_DEPTH)):
            found, unread = imported_by(start, self._subject, files, self._evidence, depth=depth)
            reached |= found
            yield from (Blame(None, unread_fault(*each)) for each in unread.items())
        if isinstance(listing, Unread):
            yield Blame(None, unread_fault("its Python files", listing.reason))
        for name in sorted(troubled & reached):
            yield from self._blame(self._modules[name])

    def _by_symbols(self) -> Iterator[Blame]:
        """A missing symbol means a build for something else, however few files show it."""
        # Files that differ only by a number are builds for several releases of a framework.
        numbered: dict[str, list[Library]] = defaultdict(list)
        for name, files in (*self._modules.items(), *((f.member, [f]) for f in self._libraries)):
            numbered[re.sub("[0-9]+", "", name)] += files
        for variants in numbered.values():
            if self._state(variants) is Verdict.OK:
                continue
            for file in variants:
                faults = self._faults[file]
                if any(f.severity is Verdict.FAIL and not _is_symbol(f) for f in faults):
                    continue  # An optional part that could never load says nothing.
                yield from (Blame(file, f) for f in faults if _is_symbol(f) or _is_unread(f))

    def _by_toolkit(self) -> Iterator[Blame]:
        """Every GPU back end is for a toolkit that the target has at another major."""
        target = self._environment.target
        present = {"CUDA": target.cuda, "ROCm": target.rocm}
        blames = []
        for file in self._files:
            faults = {f.name: f for f in self._faults[file] if f.cause is Cause.OTHER_MAJOR}
            for name in file.elf.needed if file.elf else ():
                if not (toolkit := toolkit_of(name)) or not present[toolkit.vendor]:
                    continue
                if name not in faults:
                    return
                blames.append(Blame(file, _capped(faults[name], Verdict.WARN)))
        yield from blames

    def _opened(self) -> Iterator[Blame]:
        for duty in self._duties.opens:
            if fault := self._unopened(duty):
                yield Blame(None, _capped(fault, duty.severity), duty.reason)

    def _unopened(self, duty: Duty) -> Fault | None:
        linkage = self._linkage
        providers = linkage.providers(self._subject)
        known = (*self._environment.target.ld_cache, *linkage.layout.wheel_names())
        plain = [pattern for pattern in duty.patterns if "*" not in pattern]
        for name in (*plain, *(name for name in known if matches(name, duty.patterns))):
            if linkage.loader.search.find(name, linkage.loader.scope) or providers.rescue(name):
                return None
        faults = [linkage.absence(name, self._subject) for name in plain or duty.patterns]
        if None in faults:
            return None
        fault = min(filter(None, faults), key=lambda each: each.severity.rank)
        if fault.severity is Verdict.FAIL and fault.remark:
            # It is opened late, by which time the other wheel may well have been imported.
            return replace(fault, cause=Cause.IMPORT_ORDER, severity=Verdict.WARN)
        return fault

    def _unread(self) -> Iterator[Blame]:
        unread = [("a file that its rule reads", reason) for reason in self._duties.unread]
        for file in self._linkage.layout.of(self._subject.name):
            if isinstance(file.facts, Unread):
                unread.append((file.name, file.facts.reason))
        yield from (Blame(None, unread_fault(*each)) for each in unread)


def _rank(verdict: Verdict) -> int:
    return verdict.rank


def _sort(fault: Fault) -> tuple[Kind, bool]:
    return fault.kind, gpu_vendor(fault.name) is not None


def _capped(fault: Fault, at_most: Verdict) -> Fault:
    return replace(fault, severity=at_most) if fault.severity is Verdict.FAIL else fault


def _is_symbol(fault: Fault) -> bool:
    return fault.kind is Kind.MISSING_SYMBOL


def _is_unread(fault: Fault) -> bool:
    return fault.cause is Cause.UNREAD

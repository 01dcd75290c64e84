"""From the errors of each file to those that stop its package.

Many wheels hold optional parts that cannot load, such as a back end for another GPU. An error
decides only if a rule names the file, nearly all modules share it, or the import reaches it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from posixpath import basename
from typing import NamedTuple

from pinguard.facts.table import ELF, LISTING
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.finding import Kind, Verdict
from pinguard.model.patterns import matches
from pinguard.model.sonames import gpu_vendor, is_shared_object, toolkit_of
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts, cached
from pinguard.verdict.loading.errors import ErrorCause, LoadError, unread_error
from pinguard.verdict.loading.imports import imported_by, python_files
from pinguard.verdict.loading.layout import Library, Role, import_path, module_name, role_of
from pinguard.verdict.loading.linker import Linker, linker_for
from pinguard.verdict.loading.package_rules import RuleLibrary, apply_rules
from pinguard.verdict.loading.python_code import (
    loaded_by_imports,
    opened_by_ctypes,
    reached_extensions,
)

BLOCKED_SHARE = 0.9
_TOP_LEVEL_DEPTH = 1
_NAMED_IMPORT_DEPTH = 12
_rank = attrgetter("rank")
_NOT_THE_PACKAGE = {"test", "tests", "example", "examples", "benchmarks", "docs", "setup"}


class FileError(NamedTuple):
    file: Library | None
    """The file that cannot load; None for a library that Python code opens."""
    error: LoadError
    reason: str | None = None
    """Why it matters, where a rule says so."""


class PackageErrors(NamedTuple):
    decisive: tuple[FileError, ...]
    optional: tuple[FileError, ...]


@cached
def package_errors(environment: Environment, facts: Facts, subject: Distribution) -> PackageErrors:
    found = _PackageLoader(environment, facts, subject).errors()
    errors = dict.fromkeys(each.error for each in found.decisive)
    # Read the whole file before failing it: a partial read only guessed its NEEDED entries.
    for error in errors:
        for library in error.loaded_through if error.kind is not Kind.NOT_CHECKED else ():
            if library.owner and library.elf and library.elf.inferred:
                facts.get(ELF, library.owner, library.member)
    # Only files that are named like libraries have been read, but NEEDED can name any file.
    missing = (error.name for error in errors if error.kind is Kind.MISSING_LIBRARY)
    if odd := {basename(name) for name in missing if not is_shared_object(name)}:
        for each in environment.distributions.values():
            listing = None if each.unread else facts.get(LISTING, each)
            for path in listing if isinstance(listing, tuple) else ():
                if basename(path) in odd:
                    facts.get(ELF, each, path)
    return found


def essential_files(
    environment: Environment, facts: Facts, subject: Distribution
) -> frozenset[str]:
    """The members without which, by its rules, a checked package cannot work."""
    if subject.unread or subject.name not in environment.subjects:
        return frozenset()
    essential = apply_rules(environment, facts, subject).essential
    patterns = tuple(pattern for each in essential for pattern in each.patterns)
    files = _usable_files(linker_for(environment, facts), subject) if patterns else ()
    return frozenset(f.member for f in files if matches(import_path(f.member), patterns))


def uses_image_gpu(environment: Environment, facts: Facts, subject: Distribution) -> bool:
    """Whether it takes CUDA or ROCm libraries from the image, not from a wheel."""
    opened = apply_rules(environment, facts, subject).opens
    if any(gpu_vendor(name) for each in opened for name in each.patterns):
        return True
    linker = linker_for(environment, facts)
    needed = {name for file in _usable_files(linker, subject) for name in file.needed}
    preloaded, find = linker.providers(subject).preloaded, linker.loader.find
    return any(gpu_vendor(name) and not preloaded(name) and find(name) for name in needed)


def _usable_files(linker: Linker, subject: Distribution) -> dict[Library, Role]:
    roles = ((f, role_of(f, linker.environment.target)) for f in linker.layout.of(subject.name))
    return {file: role for file, role in roles if role is not Role.SKIPPED}


class _PackageLoader:
    def __init__(self, environment: Environment, facts: Facts, subject: Distribution) -> None:
        self._environment = environment
        self._facts = facts
        self._subject = subject
        self._linker = linker = linker_for(environment, facts)
        self._applied = apply_rules(environment, facts, subject)
        self._files = roles = _usable_files(linker, subject)
        self._essential = [(r, self._matching(r.patterns)) for r in self._applied.essential]
        optional = set(self._matching(self._applied.optional))
        # Where there is an extension module, a library counts only through what links it.
        role = Role.MODULE if Role.MODULE in roles.values() else Role.LIBRARY
        counted = [file for file in roles if roles[file] is role and file not in optional]
        self._libraries = counted if role is Role.LIBRARY else []
        self._modules: dict[str, list[Library]] = defaultdict(list)
        for file in counted if role is Role.MODULE else ():
            self._modules[module_name(file)].append(file)
        bound = {*counted, *(file for _, variants in self._essential for file in variants)}
        self._errors = {
            file: [
                error
                for error in linker.errors(file, subject, facts, symbols=file in bound)
                if not self._is_loaded_first(error, file.member)
            ]
            for file in roles
        }

    def errors(self) -> PackageErrors:
        decisive: list[FileError] = []
        for rule, variants in self._essential:
            decisive += self._errors_of(variants, rule.severity, rule.reason)
        literal = opened_by_ctypes(self._environment, self._facts).get(self._subject.name, ())
        for opened in (*self._applied.opens, *literal):
            error = self._unopened(opened)
            # Of several names, it is not known which one is opened.
            if error and (opened.patterns[1:] or not self._is_loaded_first(error, None)):
                decisive.append(FileError(None, _capped(error, opened.severity), opened.reason))
        decisive += self._unread()
        if any(self._errors.values()):
            # Where its essential modules fail, what the others lack besides is beside the point.
            named = (each.file for each in decisive if each.error.severity is Verdict.FAIL)
            if not any(file and self._files[file] is Role.MODULE for file in named):
                decisive += self._by_share()
            decisive += [*self._by_imports(), *self._by_symbols()]
            if not any(each.error.severity is Verdict.FAIL for each in decisive):
                decisive += self._by_toolkit()
        failing = {each.file for each in decisive}
        others = (file for file in self._files if file not in failing)
        optional = (FileError(file, error) for file in others for error in self._errors[file])
        return PackageErrors(tuple(decisive), tuple(optional))

    def _is_loaded_first(self, error: LoadError, before: str | None) -> bool:
        """The package itself imports one that has loaded the other wheel's copy."""
        return error.cause is ErrorCause.IMPORT_ORDER and error.name in loaded_by_imports(
            self._environment, self._facts, self._subject, before
        )

    def _matching(self, patterns: tuple[str, ...]) -> list[Library]:
        return [file for file in self._files if matches(import_path(file.member), patterns)]

    def _state(self, variants: Iterable[Library]) -> Verdict:
        """One variant that loads is enough."""
        return min(map(self._worst, variants), key=_rank, default=Verdict.OK)

    def _worst(self, file: Library) -> Verdict:
        return max((e.severity for e in self._errors[file]), key=_rank, default=Verdict.OK)

    def _errors_of(
        self, variants: Sequence[Library], at_most: Verdict = Verdict.FAIL, why: str | None = None
    ) -> Iterator[FileError]:
        state = self._state(variants)
        if state is Verdict.OK:
            return
        for file in variants:
            if self._worst(file) is state:
                for error in self._errors[file]:
                    yield FileError(file, _capped(error, at_most), why)

    def _by_share(self) -> Iterator[FileError]:
        groups = list(self._modules.values()) or [[file] for file in self._libraries]
        # Without modules, one library that loads may be all that the package needs.
        spare = int(len(groups) * (1 - BLOCKED_SHARE) + 1e-9) if self._modules else 0
        states = sorted(map(self._state, groups), key=_rank)
        if not states or states[spare] is Verdict.OK:
            return
        if not self._modules and self._is_only_libraries():
            return
        failing = [[*self._errors_of(g)] for g in groups if self._state(g) is states[spare]]
        # Report only the errors that all of them share, not those of one back end.
        counts = Counter(kind for group in failing for kind in set(map(_category, group)))
        general = {kind for kind, count in counts.items() if count >= len(groups) - spare}
        for group in failing:
            yield from (each for each in group if not general or _category(each) in general)

    def _is_only_libraries(self) -> bool:
        """A dependency with no Python, whose libraries matter only to what links against them."""
        needed = any(self._subject.name in each for each in self._environment.dependencies.values())
        site = self._subject.location or self._environment.target.python.site_packages[0]
        if not needed or any(file.path.startswith(f"{site}/") for file in self._libraries):
            return False
        listing = self._facts.get(LISTING, self._subject)
        return isinstance(listing, tuple) and not python_files(listing)

    def _by_imports(self) -> Iterator[FileError]:
        failing = {name for name, g in self._modules.items() if self._state(g) is not Verdict.OK}
        if not failing:
            return
        listing = self._facts.get(LISTING, self._subject)
        files = python_files(listing if isinstance(listing, tuple) else ())
        tops = {name.partition(".")[0] for name in failing} | {n for n in files if "." not in n}
        # A top-level extension with another name than the package counts only if it is imported.
        entries = {
            name
            for name in tops - _NOT_THE_PACKAGE
            if name in files or name.lower().replace("_", "-") == self._subject.name
        }
        named = self._environment.imports
        walked = reached_extensions(self._environment, self._facts, self._subject)
        reached = {name for name in failing if any(f.member in walked for f in self._modules[name])}
        for start, depth in ((entries, _TOP_LEVEL_DEPTH), (named, _NAMED_IMPORT_DEPTH)):
            found, unread = imported_by(start, self._subject, files, self._facts, depth=depth)
            reached |= found
            yield from (FileError(None, unread_error(*each)) for each in unread.items())
        if isinstance(listing, Unread):
            yield FileError(None, unread_error("its Python files", listing.reason))
        for name in sorted(failing & reached):
            yield from self._errors_of(self._modules[name])

    def _by_symbols(self) -> Iterator[FileError]:
        """One missing symbol is enough: the wheel was built against another release."""
        # Files that differ only by a number are builds for several releases of a framework.
        numbered: dict[str, list[Library]] = defaultdict(list)
        for name, files in (*self._modules.items(), *((f.member, [f]) for f in self._libraries)):
            numbered[re.sub("[0-9]+", "", name)] += files
        for variants in numbered.values():
            if self._state(variants) is Verdict.OK:
                continue
            for file in variants:
                errors = self._errors[file]
                if {e.kind for e in errors if e.severity is Verdict.FAIL} - {Kind.MISSING_SYMBOL}:
                    continue  # It lacks a library too, so it is an optional part.
                for error in errors:
                    if error.kind is Kind.MISSING_SYMBOL or error.cause is ErrorCause.UNREAD:
                        yield FileError(file, error)

    def _by_toolkit(self) -> Iterator[FileError]:
        """Every GPU back end is for a toolkit that the target has at another major."""
        target = self._environment.target
        present = {"CUDA": target.cuda, "ROCm": target.rocm}
        found = []
        for file in self._files:
            errors = {e.name: e for e in self._errors[file] if e.cause is ErrorCause.OTHER_MAJOR}
            for name in file.needed:
                if not (toolkit := toolkit_of(name)) or not present[toolkit.vendor]:
                    continue
                if name not in errors:
                    return
                found.append(FileError(file, _capped(errors[name], Verdict.WARN)))
        yield from found

    def _unopened(self, opened: RuleLibrary) -> LoadError | None:
        linker = self._linker
        providers = linker.providers(self._subject)
        known = (*self._environment.target.ld_cache, *linker.layout.wheel_names())
        plain = [pattern for pattern in opened.patterns if "*" not in pattern]
        for name in (*plain, *(name for name in known if matches(name, opened.patterns))):
            if linker.loader.find(name) or providers.fallback(name):
                return None
        errors = [linker.not_found(name, self._subject) for name in plain or opened.patterns]
        if None in errors:
            return None
        error = min(filter(None, errors), key=lambda each: each.severity.rank)
        if error.severity is Verdict.FAIL and error.remark:
            # It is opened late, by which time the other wheel may well have been imported.
            return replace(error, cause=ErrorCause.IMPORT_ORDER, severity=Verdict.WARN)
        return error

    def _unread(self) -> Iterator[FileError]:
        unread = [("a file that its rule reads", reason) for reason in self._applied.unread]
        for file in self._linker.layout.of(self._subject.name):
            if isinstance(file.facts, Unread):
                unread.append((file.name, file.facts.reason))
        yield from (FileError(None, unread_error(*each)) for each in unread)


def _category(found: FileError) -> tuple[Kind, bool]:
    return found.error.kind, gpu_vendor(found.error.name) is not None


def _capped(error: LoadError, at_most: Verdict) -> LoadError:
    return replace(error, severity=at_most) if error.severity is Verdict.FAIL else error

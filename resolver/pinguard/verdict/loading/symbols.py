"""Symbol versions and symbols that a library needs, and that its providers do not define."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from pinguard.data import table
from pinguard.facts.table import SYMBOLS
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, Import, Symbols, Unread
from pinguard.model.finding import Kind, Verdict
from pinguard.model.target import Described, NewerSymbols
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.dlopen import Closure, Loader, Mapped
from pinguard.verdict.loading.errors import ErrorCause, LoadError, unread_error
from pinguard.verdict.loading.layout import Library, is_vendored
from pinguard.verdict.rules import Rule, Rules

_NUMBERED = re.compile(r"(.+?)_([0-9]{1,9}(?:\.[0-9]{1,9})*)")
# Itanium C++ ABI: a nested name, or the vtable, type information or guard of one.
_NESTED = r"_Z(?:T[VISTHW]|GV|Thn[0-9]+_)?Z?N[rVK]*[RO]?"


@lru_cache(maxsize=4096)
def split_version(name: str) -> tuple[str, tuple[int, ...]]:
    """`GLIBC_2.34` is (`GLIBC`, (2, 34)). A name with no number is a family of its own."""
    match = _NUMBERED.fullmatch(name)
    return (match[1], tuple(map(int, match[2].split(".")))) if match else (name, ())


def newest_versions(names: Iterable[str]) -> list[str]:
    newest = {split_version(name)[0]: name for name in sorted(names, key=split_version)}
    return list(newest.values())


def _defines(library: Library, version: str) -> bool:
    facts = library.facts
    if isinstance(facts, Elf):
        # A library with no versions at all gets only a warning from the loader.
        return not facts.version_defs or version in facts.version_defs
    if not isinstance(facts, Described):
        return True
    return version not in facts.lacks and _is_within(version, facts.newest)


@lru_cache(maxsize=4096)
def _is_within(version: str, newest: tuple[str, ...]) -> bool:
    family, number = split_version(version)
    return number <= dict(map(split_version, newest)).get(family, number)


def lacking_versions(library: Library, name: str, provider: Library) -> list[str]:
    """Those that `library` needs of the NEEDED `name`, and that `provider` does not define."""
    return [each for each in library.needed_versions.get(name, ()) if not _defines(provider, each)]


def not_defined(kind: Kind, name: str, user: Library, provider: Library) -> LoadError:
    partner = provider.owner.name if provider.owner and provider.owner != user.owner else None
    if isinstance(provider.facts, Described) and provider.facts.or_newer:
        remark = f"the release of the image's {provider.name} is not known"
        return LoadError(kind, ErrorCause.UNKNOWN, Verdict.UNCHECKED, name, user, remark=remark)
    return LoadError(kind, ErrorCause.TOO_OLD, Verdict.FAIL, name, user, provider, partner)


class SymbolCheck:
    """A symbol is reported only if the library that must define it is known and was read."""

    def __init__(self, loader: Loader, rules: Rules) -> None:
        self._layout = loader.layout
        self._loader = loader
        self._rules = rules
        self._unresolved: dict[tuple[Library, tuple[Library, ...]], list[Import]] = {}
        self._self_describing = frozenset(table("rules")["self-describing-versions"])

    def errors(self, mapped: Mapped, closure: Closure, facts: Facts) -> Iterator[LoadError]:
        if mapped.library.owner is None:
            return
        if not self._loader.search.musl:
            for name, provider in self._version_owners(mapped):
                yield from self._versioned(mapped.library, name, provider, closure, facts)
        owners = {link.library.owner for link in mapped.links.values() if link}
        for owner in filter(None, owners - {mapped.library.owner}):
            for rule in self._rules.of(owner.name):
                if rule.owns_symbols:
                    yield from self._in_namespace(mapped.library, owner, rule, closure, facts)

    def _version_owners(self, mapped: Mapped) -> Iterator[tuple[str, Library]]:
        for name, versions in mapped.library.needed_versions.items():
            link = mapped.links.get(name)
            if link is None or split_version(versions[0])[0] in self._self_describing:
                continue
            provider = link.library
            # A vendored copy is the very file against which the wheel was linked.
            if provider.owner == mapped.library.owner and is_vendored(provider.member):
                continue
            if not lacking_versions(mapped.library, name, provider):
                yield name, provider

    def _versioned(
        self, library: Library, name: str, provider: Library, closure: Closure, facts: Facts
    ) -> Iterator[LoadError]:
        offered = self._symbols(provider, facts)
        if offered is None and provider.owner is None:
            return
        if isinstance(offered, NewerSymbols) and not offered.since:
            return
        own = self._symbols(library, facts)
        for file, symbols in ((provider, offered), (library, own)):
            if isinstance(symbols, Unread):
                yield unread_error(f"the symbols of {file.name}", symbols.reason)
                return
        if offered is None or isinstance(offered, Unread) or not isinstance(own, Symbols):
            return
        key = (library, (provider,))
        if key not in self._unresolved:
            imports = (each for each in own.imports if each.library == name)
            self._unresolved[key] = [each for each in imports if not _offers(offered, each)]
        others = (m.library for m in (*closure.objects, *self._loader.interpreter.objects))
        for each in self._undefined(self._unresolved[key], others, facts):
            error = not_defined(Kind.MISSING_SYMBOL, each.name, library, provider)
            since = offered.since[each.name] if isinstance(offered, NewerSymbols) else None
            yield replace(error, remark=since)

    def _in_namespace(
        self, library: Library, owner: Distribution, rule: Rule, closure: Closure, facts: Facts
    ) -> Iterator[LoadError]:
        linked = tuple(m.library for m in closure.objects if m.library.owner == owner)
        tables = {each: self._symbols(each, facts) for each in (library, *linked)}
        for file, symbols in tables.items():
            if isinstance(symbols, Unread):
                yield unread_error(f"the symbols of {file.name}", symbols.reason)
        read = [symbols for symbols in tables.values() if isinstance(symbols, Symbols)]
        if len(read) < len(tables):
            return
        key = (library, linked)
        if key not in self._unresolved:
            namespace = _namespace(rule.owns_symbols)
            self._unresolved[key] = [
                each
                for each in read[0].imports
                if each.version is None
                and namespace.match(each.name)
                and not any(each.name in symbols.exports for symbols in read[1:])
            ]
        # Either package's Python may have loaded another of its libraries with RTLD_GLOBAL.
        assert library.owner
        others = [m.library for m in closure.objects if m.library.owner]
        others += [*self._layout.of(owner.name), *self._layout.of(library.owner.name)]
        for each in self._undefined(self._unresolved[key], others, facts):
            yield not_defined(Kind.MISSING_SYMBOL, each.name, library, linked[0])

    def _undefined(
        self, unresolved: Sequence[Import], scope: Iterable[Library], facts: Facts
    ) -> list[Import]:
        if not unresolved:
            return []
        tables = [self._symbols(library, facts) for library in dict.fromkeys(scope)]
        read = [symbols for symbols in tables if isinstance(symbols, Symbols)]
        return [each for each in unresolved if not any(_offers(symbols, each) for symbols in read)]

    def _symbols(self, library: Library, facts: Facts) -> Symbols | NewerSymbols | Unread | None:
        if library.owner:
            return facts.get(SYMBOLS, library.owner, library.member)
        return self._layout.target.files.symbols(library.path)


def _offers(symbols: Symbols | NewerSymbols, wanted: Import) -> bool:
    if isinstance(symbols, NewerSymbols):
        return wanted.name not in symbols.since
    if wanted.version is None:
        return wanted.name in symbols.exports
    # A definition without a version satisfies any.
    return not symbols.exports.isdisjoint((f"{wanted.name}@{wanted.version}", f"{wanted.name}@"))


@cache
def _namespace(prefixes: tuple[str, ...]) -> re.Pattern[str]:
    def pattern(prefix: str) -> str:
        if not prefix.endswith("::"):
            return re.escape(prefix)
        return _NESTED + "".join(f"{len(p)}{re.escape(p)}" for p in prefix[:-2].split("::"))

    return re.compile("|".join(map(pattern, prefixes)))

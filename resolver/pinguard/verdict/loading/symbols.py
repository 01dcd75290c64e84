"""Undefined symbols. One is reported only if the library that must define it is known and read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from pinguard.data import table
from pinguard.facts.table import SYMBOLS
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Import, Symbols, Unread
from pinguard.model.finding import Kind
from pinguard.model.target import NewerSymbols
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.dlopen import Closure, Loader, Mapped
from pinguard.verdict.loading.errors import LoadError, unread_error
from pinguard.verdict.loading.layout import InstallLayout, Library
from pinguard.verdict.loading.roles import is_vendored
from pinguard.verdict.loading.versions import VersionCheck, defines, not_defined, split_version
from pinguard.verdict.rules import Rules

# Itanium C++ ABI: a nested name, or the vtable, type information or guard of one.
_NESTED = r"_Z(?:T[VISTHW]|GV|Thn[0-9]+_)?Z?N[rVK]*[RO]?"


class SymbolCheck:
    def __init__(
        self, layout: InstallLayout, loader: Loader, versions: VersionCheck, rules: Rules
    ) -> None:
        self._layout = layout
        self._loader = loader
        self._versions = versions
        self._rules = rules
        self._unresolved: dict[tuple[Library, tuple[Library, ...]], list[Import]] = {}
        self._self_describing = frozenset(table("rules")["self-describing-versions"])

    def errors(self, mapped: Mapped, closure: Closure, facts: Facts) -> Iterator[LoadError]:
        if mapped.library.owner is None:
            return
        if not self._loader.search.musl:
            for name, provider in self._version_owners(mapped):
                yield from self._versioned(mapped.library, name, provider, closure, facts)
        for owner, namespace in self._namespace_owners(mapped):
            yield from self._in_namespace(mapped.library, owner, namespace, closure, facts)

    def _version_owners(self, mapped: Mapped) -> Iterator[tuple[str, Library]]:
        for name, versions in self._versions.asked(mapped.library).items():
            link = mapped.links.get(name)
            if link is None or split_version(versions[0])[0] in self._self_describing:
                continue
            provider = link.library
            # A vendored copy is the very file against which the wheel was linked.
            if provider.owner == mapped.library.owner and is_vendored(provider.member):
                continue
            if all(defines(provider, version) for version in versions):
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
                yield _unread(file, symbols)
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

    def _namespace_owners(self, mapped: Mapped) -> Iterator[tuple[Distribution, re.Pattern[str]]]:
        owners = {link.library.owner for link in mapped.links.values() if link}
        for owner in owners - {mapped.library.owner}:
            for rule in self._rules.of(owner.name) if owner else ():
                if owner and rule.owns_symbols:
                    yield owner, _namespace(rule.owns_symbols)

    def _in_namespace(
        self,
        library: Library,
        owner: Distribution,
        namespace: re.Pattern[str],
        closure: Closure,
        facts: Facts,
    ) -> Iterator[LoadError]:
        linked = tuple(m.library for m in closure.objects if m.library.owner == owner)
        tables = {each: self._symbols(each, facts) for each in (library, *linked)}
        for file, symbols in tables.items():
            if isinstance(symbols, Unread):
                yield _unread(file, symbols)
        read = [symbols for symbols in tables.values() if isinstance(symbols, Symbols)]
        if len(read) < len(tables):
            return
        key = (library, linked)
        if key not in self._unresolved:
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


def _unread(library: Library, why: Unread) -> LoadError:
    return unread_error(f"the symbols of {library.name}", why.reason)


@cache
def _namespace(prefixes: tuple[str, ...]) -> re.Pattern[str]:
    def pattern(prefix: str) -> str:
        if not prefix.endswith("::"):
            return re.escape(prefix)
        return _NESTED + "".join(f"{len(p)}{re.escape(p)}" for p in prefix[:-2].split("::"))

    return re.compile("|".join(map(pattern, prefixes)))

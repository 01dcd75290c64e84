"""Every error that `dlopen` of a file would meet."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from packaging.version import Version

from pinguard.facts.table import ELF
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.finding import Kind, Verdict
from pinguard.model.patterns import matches
from pinguard.model.sonames import stem
from pinguard.model.target import Target
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts, cached
from pinguard.verdict.loading.dlopen import Closure, Loader, Mapped, Route
from pinguard.verdict.loading.errors import ErrorCause, LoadError, unread_error
from pinguard.verdict.loading.layout import InstallLayout, Library
from pinguard.verdict.loading.package_rules import read_values
from pinguard.verdict.loading.providers import Providers
from pinguard.verdict.loading.symbols import SymbolCheck, lacking_versions, not_defined

_REFUSES_EXECUTABLE_STACK = Version("2.41")


class Linker:
    def __init__(self, environment: Environment, facts: Facts) -> None:
        self.environment = environment
        self.layout = InstallLayout(environment, facts.fetched(ELF))
        self.loader = Loader(self.layout)
        self._symbols = SymbolCheck(self.loader, environment.rules)
        self._strict_stack = _refuses_executable_stack(environment.target, self.loader.interpreter)
        self._known: dict[Mapped, list[LoadError]] = {}
        self.providers = cache(partial(Providers, environment, self.loader))
        self.lacking_versions = cache(lacking_versions)
        self.closure = cache(self._closure)
        self.not_found = cache(self._not_found)

    def _closure(self, library: Library, subject: Distribution) -> Closure:
        return self.loader.open(library, after=self.providers(subject).fallback)

    def _not_found(self, name: str, subject: Distribution) -> LoadError | None:
        return self.providers(subject).not_found(name)

    def errors(
        self, library: Library, subject: Distribution, facts: Facts, *, symbols: bool
    ) -> list[LoadError]:
        closure = self.closure(library, subject)
        errors = list(self._errors(closure, subject, facts, symbols))
        if not any(_might_be_preloaded(error) for error in errors):
            return errors
        # The copy that the search finds is too old, but a related wheel's may be loaded already.
        providers = self.providers(subject)
        second = self.loader.open(library, before=providers.preloaded, after=providers.fallback)
        stays = {(e.kind, e.name) for e in self._errors(second, subject, facts, symbols)}
        kept = (e if (e.kind, e.name) in stays else _shadowed(e, closure, second) for e in errors)
        settled = (self._after_preloads(error, facts) for error in kept if error)
        return [error for error in settled if error]

    def _after_preloads(self, error: LoadError, facts: Facts) -> LoadError | None:
        """Whether a wheel's copy is loaded first is up to the framework that depends on it."""
        user, provider, environment = error.needed_by, error.provider, self.environment
        is_open = error.cause is ErrorCause.SHADOWED and error.severity is Verdict.WARN
        if not (is_open and user and user.owner and provider):
            return error
        for name, framework in environment.distributions.items():
            rules = [r for r in environment.rules.of(name) if r.preloads or r.preloads_nothing]
            if not rules or user.owner.name not in environment.reach(name):
                continue
            linked = {stem(each) for file in self.layout.of(name) for each in file.needed}
            for rule in rules:
                if not isinstance(read_values(rule, framework, environment, facts), dict):
                    continue
                if stem(provider.name) in linked or matches(provider.name, rule.preloads):
                    return None
                if rule.preloads_nothing and stem(user.name) in linked:
                    return replace(error, severity=Verdict.FAIL)
        return error

    def _errors(
        self, closure: Closure, subject: Distribution, facts: Facts, symbols: bool
    ) -> Iterator[LoadError]:
        for mapped in closure.objects:
            if mapped not in self._known:  # A package is checked again once its symbols are read.
                self._known[mapped] = list(self._link_errors(mapped, closure, subject))
            found = [*self._known[mapped]]
            if symbols:
                found += self._symbols.errors(mapped, closure, facts)
            for error in found:
                loaded_through = tuple(each.library for each in mapped.ancestry())
                yield replace(error, needed_by=mapped.library, loaded_through=loaded_through)

    def _link_errors(
        self, mapped: Mapped, closure: Closure, subject: Distribution
    ) -> Iterator[LoadError]:
        library = mapped.library
        if isinstance(library.facts, Unread):
            yield unread_error(library.name, library.facts.reason)
        for name, link in mapped.links.items():
            if link is None and (error := self.not_found(name, subject)):
                yield error
        for name in () if self.loader.search.musl else library.needed_versions:
            if provider := mapped.links.get(name) or closure.names.get(name):
                for version in self.lacking_versions(library, name, provider.library):
                    yield not_defined(Kind.MISSING_VERSION, version, library, provider.library)
        if self._strict_stack and library.elf and library.elf.executable_stack:
            yield LoadError(Kind.EXECUTABLE_STACK, ErrorCause.STACK, Verdict.FAIL, library.name)


@cached
def linker_for(environment: Environment, facts: Facts) -> Linker:
    return Linker(environment, facts)


def _might_be_preloaded(error: LoadError) -> bool:
    of_the_target = error.provider is not None and error.provider.owner is None
    return (error.cause is ErrorCause.TOO_OLD and of_the_target) or error.cause is ErrorCause.UNREAD


def _shadowed(error: LoadError, first: Closure, second: Closure) -> LoadError | None:
    """An error that a preload avoids still counts if LD_LIBRARY_PATH overrides a RUNPATH."""
    if not error.provider or not error.needed_by or error.needed_by not in second.files:
        return None
    user, provider = first.files[error.needed_by], first.files[error.provider]
    # An inferred search path may as well be an RPATH, which LD_LIBRARY_PATH does not beat.
    inferred = error.needed_by.elf is not None and error.needed_by.elf.inferred
    if provider.route is not Route.LIBRARY_PATH or not user.scope.runpath or inferred:
        return None
    name = next((name for name, link in user.links.items() if link is provider), "")
    other = second.files[error.needed_by].links.get(name)
    own = other is not None and other.library.owner == error.needed_by.owner
    return replace(error, cause=ErrorCause.SHADOWED, severity=Verdict.FAIL if own else Verdict.WARN)


def _refuses_executable_stack(target: Target, interpreter: Closure) -> bool:
    return (
        target.libc.family == "glibc"
        and target.libc.version >= _REFUSES_EXECUTABLE_STACK
        and "glibc.rtld.execstack=2" not in target.env.get("GLIBC_TUNABLES", "")
        # A process that starts with an executable stack keeps it.
        and not any(m.library.elf and m.library.elf.executable_stack for m in interpreter.objects)
    )

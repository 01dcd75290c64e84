"""Every fault that stands between a file and a successful `dlopen`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from pinguard.model.distribution import Distribution, FactRequest, FactValue
from pinguard.model.elf import Unread
from pinguard.model.finding import Kind, Verdict
from pinguard.verdict.environment import Environment
from pinguard.verdict.evidence import Evidence
from pinguard.verdict.fault import Cause, Fault, unread_fault
from pinguard.verdict.layout import Layout, Library
from pinguard.verdict.loader import Closure, Loader, Mapped
from pinguard.verdict.providers import Providers, Stock
from pinguard.verdict.rules import Rules
from pinguard.verdict.search import Route
from pinguard.verdict.symbols import SymbolCheck
from pinguard.verdict.versions import VersionCheck, refuses_executable_stack


class Linkage:
    def __init__(
        self, environment: Environment, rules: Rules, answers: Mapping[FactRequest, FactValue]
    ) -> None:
        self.environment = environment
        self.rules = rules
        self.layout = Layout(environment, answers)
        self.loader = Loader(self.layout)
        self.stock = Stock(self.loader, environment.target)
        self.versions = VersionCheck()
        self._symbols = SymbolCheck(self.layout, self.loader, self.versions, rules)
        self._strict_stack = refuses_executable_stack(environment.target, self.loader.interpreter)
        self._known: dict[Mapped, list[Fault]] = {}
        self.providers = cache(self._providers)
        self.closure = cache(self._closure)
        self.absence = cache(self._absence)

    def _providers(self, subject: Distribution) -> Providers:
        return Providers(
            subject, self.environment, self.rules, self.layout, self.loader, self.stock
        )

    def _closure(self, library: Library, subject: Distribution) -> Closure:
        return self.loader.open(library, after=self.providers(subject).rescue)

    def _absence(self, name: str, subject: Distribution) -> Fault | None:
        return self.providers(subject).absence(name)

    def faults(
        self, library: Library, subject: Distribution, evidence: Evidence, *, symbols: bool
    ) -> list[Fault]:
        closure = self.closure(library, subject)
        faults = list(self._faults(closure, subject, evidence, symbols))
        if not any(_might_be_preloaded(fault) for fault in faults):
            return faults
        # The copy that the search finds is unfit, but a related wheel's may be loaded already.
        providers = self.providers(subject)
        second = self.loader.open(library, before=providers.preloaded, after=providers.rescue)
        stays = {(f.kind, f.name) for f in self._faults(second, subject, evidence, symbols)}
        kept = (f if (f.kind, f.name) in stays else _shadowed(f, closure, second) for f in faults)
        return [fault for fault in kept if fault]

    def _faults(
        self, closure: Closure, subject: Distribution, evidence: Evidence, symbols: bool
    ) -> Iterator[Fault]:
        for mapped in closure.objects:
            if mapped not in self._known:  # A package is assessed again once its symbols are read.
                self._known[mapped] = list(self._structural(mapped, closure, subject))
            found = [*self._known[mapped]]
            if symbols:
                found += self._symbols.faults(mapped, closure, evidence)
            for fault in found:
                rests_on = tuple(each.library for each in mapped.ancestry())
                yield replace(fault, culprit=mapped.library, rests_on=rests_on)

    def _structural(
        self, mapped: Mapped, closure: Closure, subject: Distribution
    ) -> Iterator[Fault]:
        library = mapped.library
        if isinstance(library.facts, Unread):
            yield unread_fault(library.name, library.facts.reason)
        for name, link in mapped.links.items():
            if link is None and (fault := self.absence(name, subject)):
                yield fault
        if not self.loader.search.musl:
            yield from self.versions.faults(mapped, closure)
        if self._strict_stack and library.elf and library.elf.executable_stack:
            yield Fault(Kind.EXECUTABLE_STACK, Cause.STACK, Verdict.FAIL, library.name)


def _might_be_preloaded(fault: Fault) -> bool:
    of_the_target = fault.provider is not None and fault.provider.owner is None
    return (fault.cause is Cause.TOO_OLD and of_the_target) or fault.cause is Cause.UNREAD


def _shadowed(fault: Fault, first: Closure, second: Closure) -> Fault | None:
    """A fault that a preload would mend stands only where the wheel relies on its RUNPATH."""
    if not fault.provider or not fault.culprit or fault.culprit not in second.files:
        return None
    needer, provider = first.files[fault.culprit], first.files[fault.provider]
    # An inferred search path may as well be an RPATH, which LD_LIBRARY_PATH does not beat.
    inferred = fault.culprit.elf is not None and fault.culprit.elf.inferred
    if provider.route is not Route.LIBRARY_PATH or not needer.scope.runpath or inferred:
        return None
    name = next((name for name, link in needer.links.items() if link is provider), "")
    fit = second.files[fault.culprit].links.get(name)
    own = fit is not None and fit.library.owner == fault.culprit.owner
    return replace(fault, cause=Cause.SHADOWED, severity=Verdict.FAIL if own else Verdict.WARN)

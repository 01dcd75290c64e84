"""The CUDA or ROCm major in a wheel's name, local version and dependencies, against its links."""

import re
from collections.abc import Iterator
from posixpath import basename
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pinguard.data import table
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.patterns import matches
from pinguard.model.sonames import Toolkit
from pinguard.verdict.audit.wheel import AuditedWheel, admits, and_others
from pinguard.verdict.facts import Facts
from pinguard.verdict.gpu.builds import is_vendor_wheel, toolkit_named_in, toolkit_of_file

_NEWEST_MAJOR = 30


class Claim(NamedTuple):
    toolkit: Toolkit
    origin: str
    """`its name`."""

    def __str__(self) -> str:
        return f"{self.origin} says {self.toolkit}"


def check(wheel: AuditedWheel, facts: Facts) -> Iterator[Finding]:
    named, required = labels(wheel), _dependencies(wheel, extras=False)
    for label in named[:1]:
        yield from _against_claims(wheel, label, named[1:])
        yield from _against_claims(wheel, label, required)
        yield from _against_links(wheel, [label], Verdict.FAIL, bundled=True)
    if not named:
        claims = required or _dependencies(wheel, extras=True)
        severity = Verdict.FAIL if required else Verdict.WARN
        yield from _against_links(wheel, claims, severity, bundled=False)


def labels(wheel: AuditedWheel) -> list[Claim]:
    own = wheel.distribution
    places = {"its name": own.name, "its local version": own.version.local or ""}
    return [Claim(t, origin) for origin, words in places.items() if (t := _named_in(words))]


def linked(wheel: AuditedWheel, *, bundled: bool = True) -> dict[str, dict[str, Toolkit]]:
    """For each library that links a toolkit, the sonames that reveal the major."""
    found = {
        path: {
            name: toolkit
            for name in sorted(elf.needed)
            if (toolkit := toolkit_of_file(name)) and (bundled or name in wheel.outside)
        }
        for path, elf in wheel.libraries.items()
    }
    return {path: names for path, names in found.items() if names}


def _against_claims(wheel: AuditedWheel, label: Claim, others: list[Claim]) -> Iterator[Finding]:
    if others and all(other.toolkit != label.toolkit for other in others):
        yield wheel.finding(
            Kind.BUILD_MISMATCH,
            Verdict.FAIL,
            f"{label}, but {others[0]}",
            hint=f"make both say {label.toolkit}, or publish it under another name",
        )


def _against_links(
    wheel: AuditedWheel, claims: list[Claim], at_most: Verdict, *, bundled: bool
) -> Iterator[Finding]:
    """A wheel may have variants for other majors and vendors beside the one that it claims."""
    links = linked(wheel, bundled=bundled)
    fitting = {p for p in links for name in links[p] if any(_fits(name, c) for c in claims)}
    variants = set(map(_without_numbers, fitting))
    vendors = {claim.toolkit.vendor for claim in claims}
    stray: dict[str, list[str]] = {}
    for path, names in links.items():
        if path not in fitting and _without_numbers(path) in variants:
            continue
        counted = (n for n in names if names[n].vendor in vendors or (bundled and not fitting))
        if wrong := [name for name in counted if not any(_fits(name, c) for c in claims)]:
            stray[path] = wrong
    if not stray:
        return
    path = max(stray, key=lambda path: (wheel.severity([path]).rank, len(stray[path])))
    actual = links[path][stray[path][0]]
    claim = next((c for c in claims if c.toolkit.vendor == actual.vendor), claims[0])
    severity = wheel.severity(stray) if fitting else Verdict.FAIL
    yield wheel.finding(
        Kind.BUILD_MISMATCH,
        min(severity, at_most, key=lambda verdict: verdict.rank),
        f"{and_others([path, *(p for p in stray if p != path)])} needs {', '.join(stray[path])}",
        file=path,
        missing=tuple(stray[path]),
        detail=f"that is {actual}, but {claim}",
        hint=f"build {basename(path)} with {claim.toolkit}, or publish it as a {actual} wheel",
        summary=f"needs {actual}, but {claim}",
    )


def _fits(soname: str, claim: Claim) -> bool:
    """Many sonames outlive a major, and the tables cannot say which do so into an unknown one."""
    toolkit, claimed = toolkit_of_file(soname), claim.toolkit
    if toolkit is None or toolkit.vendor != claimed.vendor:
        return False
    kept = table("audit")["keeps-sonames-of"].get(str(claimed))
    is_known = claimed.major in table(f"{claimed.vendor.lower()}-libraries")["majors"]
    is_plain = f".so.{toolkit.major}" in soname
    return toolkit.major in (claimed.major, kept) or not (is_known or is_plain)


def _without_numbers(path: str) -> str:
    return re.sub("[0-9]+", "", path)


def _dependencies(wheel: AuditedWheel, *, extras: bool) -> list[Claim]:
    """Only a toolkit's own wheels and builds of a framework count: others bring their own."""
    applying = {str(r): r for m in wheel.pythons for r in wheel.requirements(m, extras=extras)}
    return [
        Claim(toolkit, f"its dependency {each.name}{each.specifier}")
        for each in applying.values()
        for toolkit in _toolkits_of(each)
    ]


def _toolkits_of(requirement: Requirement) -> list[Toolkit]:
    name, bounds = canonicalize_name(requirement.name), requirement.specifier
    words = [each.version.partition("+")[2] for each in bounds if each.operator == "=="]
    if is_vendor_wheel(name):
        words += [name, *sorted(requirement.extras)]
    if named := [toolkit for toolkit in map(_named_in, words) if toolkit]:
        return named
    for vendor, names in table("audit")["numbered-by-toolkit"].items():
        if bounds and matches(name, tuple(names)):
            return [Toolkit(vendor, m) for m in range(_NEWEST_MAJOR) if admits(bounds, m)]
    return []


def _named_in(words: str) -> Toolkit | None:
    toolkit = toolkit_named_in(re.sub("[._]", "-", words))
    if toolkit and toolkit.major > _NEWEST_MAJOR:
        return toolkit._replace(major=toolkit.major // 10)  # `rocm60` is 6.0.
    return toolkit

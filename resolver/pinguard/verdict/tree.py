"""The loader's view of each library of a wheel, as a tree to be shown."""

from pinguard.model.distribution import Distribution
from pinguard.model.finding import Verdict
from pinguard.model.inspection import InspectedLibrary, Link
from pinguard.model.sonames import is_driver
from pinguard.model.target import Described
from pinguard.verdict.fault import Cause
from pinguard.verdict.layout import Library
from pinguard.verdict.linkage import Linkage
from pinguard.verdict.loader import Mapped
from pinguard.verdict.roles import Role, role_of
from pinguard.verdict.search import Route
from pinguard.verdict.versions import defines, newest_versions

_MAX_DEPTH = 40


def library_trees(subject: Distribution, linkage: Linkage) -> list[InspectedLibrary]:
    trees = []
    for library in sorted(linkage.layout.of(subject.name), key=lambda each: each.member):
        role = role_of(library, linkage.environment.target)
        links: tuple[Link, ...] = ()
        if role is not Role.SKIPPED:
            links = _links(linkage.closure(library, subject).objects[0], subject, linkage, 0)
        assert not isinstance(library.facts, Described)
        trees.append(InspectedLibrary(library.member, library.facts, role.value, links))
    return trees


def _links(mapped: Mapped, subject: Distribution, linkage: Linkage, depth: int) -> tuple[Link, ...]:
    links = []
    asked = linkage.versions.asked(mapped.library)
    for name in mapped.library.elf.needed if mapped.library.elf else ():
        versions = tuple(newest_versions(asked.get(name, ())))
        found = mapped.links.get(name)
        if found is None:
            links.append(Link(name, *_unfound(name, mapped, subject, linkage), versions))
            continue
        where = _place(found.library, subject) + (", preloaded" * (found.route is Route.PRELOAD))
        lacking = [v for v in asked.get(name, ()) if not defines(found.library, v)]
        if lacking:
            where += f", which lacks {', '.join(newest_versions(lacking))}"
        first_met = found.parent is mapped and depth < _MAX_DEPTH
        below = _links(found, subject, linkage, depth + 1) if first_met else ()
        links.append(Link(name, Verdict.FAIL if lacking else Verdict.OK, where, versions, below))
    return tuple(links)


def _unfound(
    name: str, mapped: Mapped, subject: Distribution, linkage: Linkage
) -> tuple[Verdict, str]:
    if name not in mapped.links:
        return Verdict.OK, "the driver" if is_driver(name) else "musl itself"
    fault = linkage.absence(name, subject)
    if fault is None:
        return Verdict.OK, "a package of the image"
    if fault.cause is Cause.IMPORT_ORDER:
        return fault.severity, f"only in {fault.remark}, on which it does not depend"
    if fault.cause is Cause.IN_DOUBT:
        return fault.severity, f"not known: {fault.remark}"
    others = linkage.stock.other_majors(name)
    return fault.severity, "not found" + (f"; the image has {others[0]}" if others else "")


def _place(library: Library, subject: Distribution) -> str:
    if library.owner is None:
        return library.path
    return library.member + ("" if library.owner == subject else f" ({library.owner.name})")

"""The loader's view of each library of a wheel, as a tree to be shown."""

from pinguard.model.distribution import Distribution
from pinguard.model.finding import Verdict
from pinguard.model.inspection import InspectedLibrary, Link
from pinguard.model.sonames import is_driver
from pinguard.model.target import Described
from pinguard.verdict.loading.dlopen import Mapped, Route
from pinguard.verdict.loading.errors import ErrorCause
from pinguard.verdict.loading.layout import Library, Role, role_of
from pinguard.verdict.loading.linker import Linker
from pinguard.verdict.loading.symbols import newest_versions

_MAX_DEPTH = 40


def library_trees(subject: Distribution, linker: Linker) -> list[InspectedLibrary]:
    trees = []
    for library in sorted(linker.layout.of(subject.name), key=lambda each: each.member):
        role = role_of(library, linker.environment.target)
        links: tuple[Link, ...] = ()
        if role is not Role.SKIPPED:
            links = _links(linker.closure(library, subject).objects[0], subject, linker, 0)
        assert not isinstance(library.facts, Described)
        trees.append(InspectedLibrary(library.member, library.facts, role.value, links))
    return trees


def _links(mapped: Mapped, subject: Distribution, linker: Linker, depth: int) -> tuple[Link, ...]:
    links = []
    for name in mapped.library.needed:
        versions = tuple(newest_versions(mapped.library.needed_versions.get(name, ())))
        found = mapped.links.get(name)
        if found is None:
            links.append(Link(name, *_unfound(name, mapped, subject, linker), versions))
            continue
        where = _place(found.library, subject) + (", preloaded" * (found.route is Route.PRELOAD))
        lacking = linker.lacking_versions(mapped.library, name, found.library)
        if lacking:
            where += f", which lacks {', '.join(newest_versions(lacking))}"
        first_met = found.parent is mapped and depth < _MAX_DEPTH
        below = _links(found, subject, linker, depth + 1) if first_met else ()
        links.append(Link(name, Verdict.FAIL if lacking else Verdict.OK, where, versions, below))
    return tuple(links)


def _unfound(
    name: str, mapped: Mapped, subject: Distribution, linker: Linker
) -> tuple[Verdict, str]:
    if name not in mapped.links:
        return Verdict.OK, "the driver" if is_driver(name) else "musl itself"
    error = linker.not_found(name, subject)
    if error is None:
        return Verdict.OK, "a package of the image"
    if error.cause is ErrorCause.IMPORT_ORDER:
        return error.severity, f"only in {error.remark}, on which it does not depend"
    if error.cause is ErrorCause.UNKNOWN:
        return error.severity, f"not known: {error.remark}"
    others = linker.loader.other_majors(name)
    return error.severity, "not found" + (f"; the image has {others[0]}" if others else "")


def _place(library: Library, subject: Distribution) -> str:
    if library.owner is None:
        return library.path
    return library.member + ("" if library.owner == subject else f" ({library.owner.name})")

"""Requirements that have one name, or one extra, for each CUDA major."""

import re
from collections.abc import Iterable
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from pinguard.data import table
from pinguard.model.build import RequirementLine
from pinguard.model.plan import Rename
from pinguard.solve.candidates import CandidateFinder
from pinguard.verdict.dependencies import exact_version, is_exact
from pinguard.verdict.gpu.builds import toolkit_named_in


def spelling(requirement: Requirement) -> str:
    extras = ",".join(sorted(requirement.extras))
    return canonicalize_name(requirement.name) + (f"[{extras}]" if extras else "")


def named_majors(lines: Iterable[RequirementLine]) -> set[int]:
    toolkits = (toolkit_named_in(spelling(line.requirement)) for line in lines)
    return {toolkit.major for toolkit in toolkits if toolkit}


def lacks_major(line: RequirementLine) -> bool:
    name = spelling(line.requirement)
    return not toolkit_named_in(name) and all(respelt(name, major) != name for major in (12, 13))


def for_major(line: RequirementLine, major: int, finder: CandidateFinder) -> RequirementLine:
    """Its bounds stay if the new name has a release within them. An `==` goes to the nearest."""
    old = line.requirement
    name = respelt(spelling(old), major)
    if old.url or name == spelling(old):
        return line
    new = Requirement(name)
    new.marker = old.marker
    offered = list(finder.choices(canonicalize_name(new.name), SpecifierSet()))
    if within := [each for each in offered if each.version in old.specifier]:
        new.specifier, offered = old.specifier, within
    elif offered and is_exact(old.specifier):
        pinned = exact_version(old.specifier)
        nearest = [offered[0], *(each for each in offered if each.version > pinned)][-1]
        new.specifier, offered = SpecifierSet(f"=={nearest.version.public}"), [nearest]
    added = set(map(canonicalize_name, new.extras - old.extras))
    if not offered or (added and not added <= offered[0].metadata(finder.repository).extras):
        return line
    return replace(line, requirement=new, hashes=frozenset())


def respelt(name: str, major: int) -> str:
    for row in table("plan")["renames"]:
        match = re.fullmatch(row["pattern"], name)
        if match and row.get("from", 0) <= major < row.get("below", major + 1):
            return match.expand(row["to"].format(major=major))
    return name


def renames_between(
    before: Iterable[RequirementLine], after: Iterable[RequirementLine]
) -> tuple[Rename, ...]:
    """`after` may have more lines at its end."""
    pairs = zip(before, after, strict=False)
    names = ((spelling(old.requirement), spelling(new.requirement)) for old, new in pairs)
    return tuple(dict.fromkeys(Rename(old, new) for old, new in names if old != new))

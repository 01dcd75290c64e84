"""What one input adds to an install step, and how several are merged."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.build import Build, Indexes, Installer, RequirementLine, Step, UncheckedStep
from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.model.text import one_line, suggest

ALL = "*"
"""Selects every extra, group or workspace member."""

T = TypeVar("T")


@dataclass(frozen=True)
class Reading:
    step: Step = field(default_factory=Step)
    gaps: tuple[UncheckedStep, ...] = ()

    @classmethod
    def of(cls, line: RequirementLine) -> "Reading":
        return cls(Step(demands=(line,)))

    def as_build(self) -> Build:
        return Build(steps=(self.step,), gaps=self.gaps)


class Selection(NamedTuple):
    """The options of `uv sync` or `poetry install`, other than its extras and groups."""

    main: bool = True
    """The project's own dependencies."""
    default_groups: bool = True
    without: tuple[str, ...] = ()
    """Groups to leave out."""
    packages: tuple[str, ...] = ()
    """Workspace members; none means the root."""

    def groups(self, asked: Iterable[str], default: Iterable[str]) -> list[NormalizedName]:
        left_out = {canonicalize_name(name) for name in self.without}
        names = unique(map(canonicalize_name, (*(default if self.default_groups else ()), *asked)))
        return [name for name in names if name not in left_out]


USUAL = Selection()


def unchecked(reason: str, source: Source | None, package: str | None = None) -> Reading:
    name = canonicalize_name(package) if package else None
    return Reading(gaps=(UncheckedStep(one_line(reason), source, name),))


def is_locked(step: Step) -> bool:
    return any(line.locked for line in step.demands)


def choose(
    kind: str, asked: Iterable[str], known: Collection[str], source: Source
) -> list[NormalizedName]:
    """Those of the `known` extras, groups or packages that were asked for."""
    offered = [canonicalize_name(name) for name in known]
    names = [canonicalize_name(name) for name in asked]
    for name in names:
        if name != ALL and name not in offered:
            listing = f"it has: {', '.join(sorted(offered))}" if offered else None
            problem = f"there is no {kind} {name!r}"
            raise PinguardError(problem, hint=suggest(name, offered) or listing, source=source)
    return offered if ALL in names else names


def unique(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


def merge(*readings: Reading) -> Reading:
    """One install command with all of these as arguments, run by the first one's installer."""
    if not readings:
        return Reading()
    steps = [reading.step for reading in readings]
    first = steps[0]
    indexes = first.indexes
    for step in steps[1:]:
        indexes = joined_indexes(indexes, step.indexes, first.installer)
    projects = unique(name for step in steps for name in step.projects)
    lines = unique(line for step in steps for line in step.demands)
    merged = replace(
        first,
        demands=tuple(r for r in lines if r.name not in projects),
        projects=projects,
        constraints=unique(line for step in steps for line in step.constraints),
        overrides=unique(line for step in steps for line in step.overrides),
        constraint_files=unique(path for step in steps for path in step.constraint_files),
        git_requirements=unique(each for step in steps for each in step.git_requirements),
        indexes=indexes,
        no_deps=any(step.no_deps for step in steps),
        pre=any(step.pre for step in steps),
        build_isolation=all(step.build_isolation for step in steps),
        no_binary=frozenset().union(*(step.no_binary for step in steps)),
        only_binary=frozenset().union(*(step.only_binary for step in steps)),
        all_releases=frozenset().union(*(step.all_releases for step in steps)),
        only_final=frozenset().union(*(step.only_final for step in steps)),
        prefer_binary=any(step.prefer_binary for step in steps),
    )
    return Reading(merged, unique(each for reading in readings for each in reading.gaps))


def joined_indexes(old: Indexes, new: Indexes, installer: Installer) -> Indexes:
    """The indexes in force after the options `old` are followed by `new`."""
    if new == Indexes():
        return old
    if installer is Installer.PIP and new.index_url:
        # In pip an --index-url line also drops the extra indexes that were named before it.
        old = replace(old, index_url=None, extra_index_urls=())
    return Indexes(
        index_url=old.index_url or new.index_url,
        extra_index_urls=unique((*old.extra_index_urls, *new.extra_index_urls)),
        find_links=unique((*old.find_links, *new.find_links)),
        no_index=old.no_index or new.no_index,
        trusted_hosts=unique((*old.trusted_hosts, *new.trusted_hosts)),
        first_match=old.first_match or new.first_match,
        exclude_newer=old.exclude_newer or new.exclude_newer,
        strategy=old.strategy or new.strategy,
        package_cutoffs=(*new.package_cutoffs, *old.package_cutoffs),
    )

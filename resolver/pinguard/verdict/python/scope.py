"""Where the walk starts, and what it cannot see."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.data import table
from pinguard.model.build import Step
from pinguard.verdict.dependencies import is_fixed
from pinguard.verdict.environment import Environment


class WalkScope(NamedTuple):
    starts: tuple[NormalizedName, ...]
    imports: tuple[str, ...]
    unread_modules: tuple[str, ...]
    """The target has them, but their files are not known."""
    is_complete: bool
    """Nothing else could provide a module."""
    own_code: tuple[tuple[str, bytes], ...] = ()


def scope_of(environment: Environment) -> WalkScope:
    named = (each.modules for each in environment.distributions.values())
    return WalkScope(
        tuple(sorted(asked_for(environment))),
        environment.imports,
        tuple(sorted(_seeded(environment).union(*named))),
        is_complete=not (environment.partial or any(doubts(environment))),
    )


def _steps(environment: Environment) -> Iterable[Step]:
    return {id(each.step): each.step for each in environment.changes}.values()


def asked_for(environment: Environment) -> frozenset[NormalizedName]:
    """A lock or a frozen list fixes a package with all that it needs, which nobody asked for."""
    if not environment.changes:
        return environment.requested & environment.subjects
    lines = [line for step in _steps(environment) for line in step.demands]
    fixed = {e.name for e in lines if is_fixed(e.requirement)}
    present = environment.installed_by.keys()
    frozen = [name for name in fixed & present if environment.reach(name) & present <= fixed]
    needed = {
        other
        for name in frozen
        for other in environment.reach(name) & present
        if name not in environment.reach(other)
    }
    return environment.requested - needed


def _seeded(environment: Environment) -> frozenset[str]:
    modules = environment.target.python.seeded
    for name, tool in table("modules")["tools"].items():
        if name in environment.distributions and not _is_kept(
            name, tool.get("newest"), environment
        ):
            modules -= set(tool["modules"].split())
        elif name in modules:
            modules |= set(tool["modules"].split())
    return modules


def _is_kept(name: str, version: str | None, environment: Environment) -> bool:
    """The resolver does not know of the target's own copy, but pip would be content with it."""
    change = environment.installed_by.get(canonicalize_name(name))
    if environment.target.python.site_packages[0].endswith("dist-packages"):
        return version is not None  # pip uninstalls nothing from Debian's own folder.
    if version is None or change is None or change.step.sync:
        return False
    wanted = [e.requirement for edges in environment.requirements.values() for e in edges]
    for step in _steps(environment):
        own = [e.requirement for e in step.demands if e.requirement.name.lower() == name]
        if own and (step.upgrade or step.reinstall):
            return False
        wanted += [*own, *(each.requirement for each in step.constraints)]
    return all(e.specifier.contains(version) for e in wanted if e.name.lower() == name)


def doubts(environment: Environment, module: str = "") -> Iterator[str]:
    """Why a module that no file provides may be there all the same."""
    provider = table("modules")["providers"].get(module)
    for name, each in environment.distributions.items():
        # What left Python or setuptools comes from no sdist but one that is named for it.
        is_sdist = each.artifact and not each.artifact.is_wheel
        is_other = provider and name != provider["name"] and canonicalize_name(module) not in name
        if each.unread and not (is_sdist and is_other):
            yield f"{name} was not read"
    yield from (step.reason for step in environment.unchecked_steps if step.python_packages)
    yield from filter(None, [environment.target.python.unlisted])

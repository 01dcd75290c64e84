"""Why nothing fits, in the user's terms."""

from collections.abc import Sequence
from itertools import islice

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName

from pinguard.model.errors import PinguardError
from pinguard.model.target import Target
from pinguard.solve.provider import Provider
from pinguard.solve.structs import UNUSABLE, Information

_SHOWN = 6
_RETARGET = "--python, --arch and --image choose what it is resolved for"


class UnresolvableError(PinguardError):
    """No set of releases meets the requirements."""

    names: frozenset[NormalizedName] = frozenset()
    """The packages of which no release fits."""


def explain(causes: Sequence[Information], provider: Provider, target: Target) -> UnresolvableError:
    error = _worded(causes, provider, target)
    error.names = frozenset(cause.requirement.key.name for cause in causes)
    return error


def _worded(causes: Sequence[Information], provider: Provider, target: Target) -> UnresolvableError:
    lines = [cause.requirement.line for cause in causes if cause.requirement.line]
    source = next((line.source for line in lines if line.source), provider.finder.step.source)
    real = [cause for cause in causes if not cause.requirement.key.name.startswith("<")]
    if not real:
        reasons = [c.requirement.reason for c in causes if c.requirement.key.name == UNUSABLE]
        return UnresolvableError(_joined(reasons) or "every pair of releases fails", source=source)
    name = real[0].requirement.key.name
    related = [cause for cause in real if cause.requirement.key.name == name]
    asks = [_describe(cause) for cause in related]
    specifiers = [cause.requirement.specifier for cause in related]
    for constraint in provider.constraints.get(name, ()):
        where = f" at {constraint.source}" if constraint.source else ""
        asks.append(f"the constraint{where} allows {name}{constraint.requirement.specifier}")
    if file := next((c.requirement.direct for c in related if c.requirement.direct), None):
        if not provider.finder.fits(file):
            message = f"{file.filename} is not for {_platform(target)}"
            return UnresolvableError(message, hint=_RETARGET, source=source)
        asks.append(f"{file.filename} is named")
    elif why := _why_unavailable(name, specifiers, provider, target):
        parents = _joined([_describe(cause) for cause in related if cause.parent])
        message = f"{why[0]} ({parents})" if parents else why[0]
        return UnresolvableError(message, hint=why[1], source=source)
    message = f"no release of {name} meets all of these: {_joined(asks)}"
    return UnresolvableError(message, hint="loosen one of them", source=source)


def _why_unavailable(
    name: NormalizedName, specifiers: Sequence[SpecifierSet], provider: Provider, target: Target
) -> tuple[str, str] | None:
    """The cause and a hint, if one requirement cannot be met even on its own."""
    finder = provider.finder
    releases, indexes = finder.releases(name), finder.indexes(name)
    dated = f" as of {date:%Y-%m-%d}" if (date := indexes.cutoff_for(name)) else ""
    if not releases:
        places = ", ".join(finder.repository.searched(indexes)) or "any index, since none is set"
        hint = "check the spelling, or name its index with --extra-index-url"
        return f"{name} was not found{dated} in {places}", hint
    for specifier in specifiers:
        if next(finder.choices(name, specifier), None):
            continue
        matching = list(specifier.filter(releases, prereleases=True))
        if not matching:
            newest = ", ".join(map(str, islice(releases, _SHOWN)))
            return f"{name} has no release {specifier}{dated}", f"the newest are {newest}"
        if any(finder.best_file(name, version, yanked=True) for version in matching):
            return f"every release of {name}{specifier} is yanked", "only == installs one"
        if file := finder.file_of_other_hash(name, matching[0]):
            message = f"no file of {name}{specifier} for {_platform(target)} has an allowed hash"
            hint = (
                f"{file.filename} has sha256:{file.sha256}; if you trust it, add that or lock anew"
            )
            return message, hint
        files = releases[matching[0]]
        limit = next((file.requires_python for file in files if file.requires_python), None)
        has = _joined([f.filename for f in files if "linux" in f.filename or not f.tags])
        offer = f"{matching[0]} has {has or 'no file for Linux'}"
        offer += f", for Python {limit}" if limit else ""
        message = f"{name}{specifier} has no allowed file for {_platform(target)}"
        return message, f"{offer}; {_RETARGET}"
    return None


def _describe(cause: Information) -> str:
    requirement = cause.requirement
    wanted = f"{requirement.key.name}{requirement.specifier}".replace("===", "==")
    if cause.parent and cause.parent.choice:
        return f"{cause.parent.choice.name} {cause.parent.choice.version} requires {wanted}"
    where = requirement.line.source if requirement.line else None
    return f"{where} asks for {wanted}" if where else f"you ask for {wanted}"


def _platform(target: Target) -> str:
    libc = target.libc
    return f"Python {target.python.minor} on {target.arch} with {libc.family} {libc.version}"


def _joined(parts: Sequence[str]) -> str:
    unique = list(dict.fromkeys(parts))
    more = f"; and {len(unique) - _SHOWN} more" if len(unique) > _SHOWN else ""
    return "; ".join(unique[:_SHOWN]) + more

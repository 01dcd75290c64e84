"""A module that nobody provides, or a name that its module lacks."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.data import table
from pinguard.model.finding import Finding, FixKind, Kind, Verdict, not_checked
from pinguard.model.remedy import AddOsPackages, AddRequirement
from pinguard.model.source import Source
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.python.result import ImportWalk, UnmetNeed, UnreadCode, describe_chain
from pinguard.verdict.python.scope import doubts
from pinguard.verdict.python.walk import walk, walk_project

_ENTRY_FILES = ("__main__.py", "main.py", "app.py")


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    result = walk(environment, facts)
    yield from _findings(result.unmet, result, environment)
    yield from _unread(result, environment)
    if any(environment.own_code.values()):
        own = walk_project(environment, facts)
        said = {(need.name, need.package) for need in result.unmet}
        new = [need for need in own.unmet if (need.name, need.package) not in said]
        new = [need for need in new if not _may_be_optional(need, environment)]
        for finding in _findings(new, own, environment):
            if finding.severity is Verdict.FAIL:
                yield replace(finding, severity=Verdict.WARN, mend=FixKind.OTHER)


def _may_be_optional(need: UnmetNeed, environment: Environment) -> bool:
    """A file deep in a project often serves an extra, and imports what that would bring."""
    if need.package or need.provider or not need.is_module:
        return False
    path, top = need.chain[0].path, min(each.count("/") for each in environment.own_code)
    is_entry = path.count("/") == top or posixpath.basename(path) in _ENTRY_FILES
    return not (is_entry or need.name in table("modules")["providers"])


def _findings(
    unmet: Iterable[UnmetNeed], result: ImportWalk, environment: Environment
) -> Iterator[Finding]:
    groups: dict[object, list[UnmetNeed]] = {}
    for need in unmet:
        start = result.modules[need.chain[0].module].distribution
        if not start or {start, need.package} & environment.subjects:
            cause = need.name if need.is_module else need.provider
            groups.setdefault((need.package or need.chain[-1].path, cause), []).append(need)
    for needs in groups.values():
        if finding := _if_proved(_finding(needs, environment), needs[0], environment, result):
            yield finding


def _unread(result: ImportWalk, environment: Environment) -> Iterator[Finding]:
    """What the target came with counts against the package that imports it."""
    groups: dict[NormalizedName, list[UnreadCode]] = {}
    if unlisted := [each for each in result.unread if not each.module]:
        more = f" and {len(unlisted) - 1} more packages" if unlisted[1:] else ""
        name, _, reason = unlisted[0]
        yield not_checked(f"the imports of {name}{more} were not read: {reason}")
    for each in (each for each in result.unread if each.module):
        chain = result.chain(each.module)
        users = [each.package, *(result.modules[p.module].distribution for p in reversed(chain))]
        if user := next((name for name in users if name in environment.subjects), None):
            groups.setdefault(user, []).append(each)
    for name, (first, *others) in groups.items():
        path = result.modules[first.module].path
        more = f" and {len(others)} more" if others else ""
        message = f"the imports of {path}{more} were not read: {first.reason}"
        yield not_checked(message, name, environment.distributions[name].version, file=path)


def _finding(needs: Sequence[UnmetNeed], environment: Environment) -> Finding:
    need, place = needs[0], needs[0].chain[-1]
    missing = tuple(each.name for each in needs)
    python = environment.target.python
    provider = environment.distributions[need.provider] if need.provider else None
    if provider:
        lack = f"{provider.name} {provider.version} does not have"
    else:
        lack = "nothing provides" if need.is_module else f"Python {python.minor} does not have"
    fallback = f" or {need.fallback}" if need.fallback else ""
    finding = Finding(
        Kind.MISSING_MODULE if need.is_module else Kind.MISSING_NAME,
        Verdict.FAIL,
        need.package or None,
        environment.distributions[need.package].version if need.package else None,
        f"{place.path}:{place.line} needs {', '.join(missing)}{fallback}, which {lack}",
        file=place.path,
        missing=missing,
        detail=describe_chain(need.chain) if need.package else None,
        summary=f"needs {need.name}, which {lack}",
        mend=FixKind.RELEASE,
        source=None if need.package else Source(place.path, place.line),
    )
    if provider and provider.name != need.package:
        return replace(finding, partner=provider.name, mend=FixKind.PARTNER)
    if need.name in python.lacks:
        is_official = "PYTHON_VERSION" in environment.target.env
        package = table("modules")["split-off"]["official" if is_official else "debian"][need.name]
        install = AddOsPackages("apt-get install -y", (package,))
        return replace(finding, mend=FixKind.OTHER).with_remedies(install)
    if known := table("modules")["providers"].get(need.name):
        name = canonicalize_name(known["name"])
        if name in environment.distributions:
            return replace(finding, partner=name, mend=FixKind.PARTNER)
        remedy = AddRequirement(name + known.get("specifier", ""))
        return replace(finding, mend=FixKind.OTHER).with_remedies(remedy)
    return finding


def _if_proved(
    finding: Finding, need: UnmetNeed, environment: Environment, result: ImportWalk
) -> Finding | None:
    """What was not read may provide any top-level module, or any part of a namespace package."""
    if need.provider or not (need.is_module or need.name.partition(".")[0] in result.modules):
        return finding
    if environment.partial or _is_on_disk(need.name, environment):
        return None
    unlisted = {each.package for each in result.unread if not each.module}
    unread = {name for name, each in environment.distributions.items() if each.unread} | unlisted
    reach = environment.reach(need.package)
    has_left = need.name in table("modules")["providers"]
    # A dependency that was not read has a finding of its own, and most likely has the module.
    likely = reach | {canonicalize_name(need.name)}
    if not has_left and likely & {*unread, *(s.package for s in environment.unchecked_steps)}:
        return None
    reasons = [
        *doubts(environment, need.name),
        *(f"{name} was not read" for name in sorted(unlisted)),
    ]
    # With `--no-deps` on pinguard's own command line, the user left the rest out on purpose.
    # What an index that does not answer leaves out is named with that index.
    is_narrowed = any(each.step.no_deps and not each.step.run for each in environment.changes)
    is_narrowed |= any(step.unreachable for step in environment.unchecked_steps)
    if is_narrowed and reach - environment.distributions.keys():
        return None
    if environment.target.env.get("PYTHONPATH") and not has_left:
        reasons.append("PYTHONPATH is set")
    if not reasons:
        return finding
    place = need.chain[-1]
    message = f"{place.path}:{place.line} needs {need.name}, which nothing that was read has"
    unproved = not_checked(message, finding.package, finding.version, detail=reasons[0])
    return replace(unproved, file=finding.file, missing=finding.missing)


def _is_on_disk(name: str, environment: Environment) -> bool:
    """A file that was copied in, or that a system package brought, belongs to no distribution."""
    target = environment.target
    # pip uninstalls nothing from the distribution's own folder.
    gone = (e.name for e in environment.replaced if e.location == target.python.site_packages[0])
    if {_provider_of(name), canonicalize_name(name)} & set(gone):
        return False
    folders = list(target.python.site_packages)
    for site in target.python.site_packages:
        for file in (each for each in target.files.names(site) if each.endswith(".pth")):
            text = target.files.text(f"{site}/{file}")
            lines = text.splitlines() if isinstance(text, str) else []
            folders += (posixpath.join(site, line.strip()) for line in lines if line.strip())
    *parents, last = name.split(".")
    entries = (e for each in folders for e in target.files.names(posixpath.join(each, *parents)))
    return any(re.fullmatch(rf"{re.escape(last)}(\.pyc?|(\..*)?\.so)?", each) for each in entries)


def _provider_of(module: str) -> str:
    return canonicalize_name(table("modules")["providers"].get(module, {}).get("name", module))

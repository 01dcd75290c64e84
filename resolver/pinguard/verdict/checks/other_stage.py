"""Packages that one stage chose for itself, and that the final image cannot use.

A wheel for a newer glibc is left to the loader's model, which knows the versions that it needs.
"""

from collections.abc import Iterable, Iterator

from packaging.tags import Tag, compatible_tags, cpython_tags

from pinguard.facts.table import LISTING
from pinguard.model.build import BUILD_MACHINE, Builder, Transfer
from pinguard.model.distribution import Distribution
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.patterns import matches
from pinguard.model.target import Target
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts, cached

_HINT = "base both stages on the same release of the system and of Python"


@cached
def check(environment: Environment, facts: Facts) -> list[Finding]:
    return list(_findings(environment, facts))


def usable(environment: Environment, facts: Facts) -> list[Distribution]:
    """The checked packages, without wheels for another system, whose findings would mislead."""
    others = {f.package for f in check(environment, facts) if f.mend is FixKind.OTHER}
    return [subject for subject in environment.checked if subject.name not in others]


def _findings(environment: Environment, facts: Facts) -> Iterator[Finding]:
    target = environment.target
    stranded: dict[Builder, list[Distribution]] = {}
    for subject in environment.checked:
        change = environment.installed_by.get(subject.name)
        builder = change.step.builder if change else None
        if not (change and builder and builder.target):
            continue
        if _lacks_python(builder, builder.target):
            stranded.setdefault(builder, []).append(subject)
        elif not change.fits:
            yield from _foreign(subject, builder, builder.target, environment, facts)
    for builder, subjects in stranded.items():
        assert builder.target
        minor, has = builder.target.python.minor, ", ".join(sorted(builder.final_pythons or ()))
        for subject in [s for s in subjects if s.name in environment.requested] or subjects:
            yield Finding(
                Kind.BUILD_MISMATCH,
                Verdict.FAIL,
                subject.name,
                subject.version,
                f"it is installed for Python {minor} on {builder.image}, and copied without it",
                detail=f"{target.name} has only Python {has}, which does not look in its folder",
                hint=_HINT,
                summary=f"is installed for Python {minor}, the image has {has}",
            )


def _lacks_python(builder: Builder, there: Target) -> bool:
    if builder.transfer is not Transfer.PREFIX or builder.final_pythons is None:
        return False
    return there.python.minor not in builder.final_pythons


def _foreign(
    subject: Distribution, builder: Builder, there: Target, environment: Environment, facts: Facts
) -> Iterator[Finding]:
    target, severity, hint = environment.target, Verdict.FAIL, _HINT
    tags = subject.artifact.tags if subject.artifact else ()
    only_glibc = False
    if there.arch != target.arch:
        wanted, has = there.arch, target.arch
        hint = "install it in a stage of the final image's platform, or give pip --platform"
    elif there.libc.family != target.libc.family:
        wanted, has = there.libc.family, target.libc.family
    elif builder.python and there.python.minor != target.python.minor and not _suits(tags, target):
        wanted, has = f"Python {there.python.minor}", target.python.minor
    else:
        wanted, has = f"{there.libc.family} {there.libc.version}", str(target.libc.version)
        only_glibc = True
    detail = f"{target.name} has {has}"
    if builder.transfer is Transfer.WHEELS:
        detail += ", so the installer refuses the file"
    elif only_glibc or not subject.libraries:
        return
    elif _works_without_modules(subject, environment, facts):
        severity, detail = Verdict.WARN, f"{detail}, so only its Python code can run"
    if builder.arch == BUILD_MACHINE and there.arch != target.arch:
        severity = Verdict.WARN
        detail += f"; that is, if the build machine is {there.arch} (--build-arg BUILDPLATFORM)"
    yield Finding(
        Kind.BUILD_MISMATCH,
        severity,
        subject.name,
        subject.version,
        f"its wheel is chosen for {wanted}, in the stage on {builder.image}",
        detail=detail,
        hint=hint,
        summary=f"is chosen for {wanted}, the image has {has}",
        mend=FixKind.RELEASE if only_glibc else FixKind.OTHER,
    )


def _suits(tags: Iterable[Tag], target: Target) -> bool:
    """Whether the target's Python takes the wheel, whatever its platform."""
    version = target.python.version.release[:2]
    own = {*cpython_tags(version, ["cp{}{}".format(*version)], ["any"])}
    own.update(compatible_tags(version, platforms=["any"]))
    return any(Tag(tag.interpreter, tag.abi, "any") in own for tag in tags)


def _works_without_modules(subject: Distribution, environment: Environment, facts: Facts) -> bool:
    """A rule says so, or each extension has a Python file of its name, as mypyc leaves them."""
    optional = tuple(p for rule in environment.rules.of(subject.name) for p in rule.optional)
    listing = facts.get(LISTING, subject)
    names = set(listing) if isinstance(listing, tuple) else set()
    return all(
        matches(path, optional) or "__mypyc" in path or f"{path.partition('.')[0]}.py" in names
        for path in subject.libraries
    )

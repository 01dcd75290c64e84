"""A cuDNN that loads, but is of an older minor than the one that a package was built with."""

from collections.abc import Iterator

from packaging.version import InvalidVersion, Version

from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.finding import Finding, FixKind, Kind, not_checked
from pinguard.model.remedy import AddRequirement
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.linker import Linker, linker_for
from pinguard.verdict.loading.package_rules import filled, read_values, severity_of

_WHEEL = "nvidia-cudnn-cu"


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    for subject in environment.checked:
        for rule in environment.rules.of(subject.name):
            if not rule.needs_cudnn or not (severity := severity_of(rule, environment)):
                continue
            values = read_values(rule, subject, environment, facts)
            if isinstance(values, Unread):
                message = "the cuDNN that it was built with could not be checked"
                yield not_checked(message, subject.name, subject.version, detail=values.reason)
            if not isinstance(values, dict):
                continue
            try:
                needed = Version(filled(rule.needs_cudnn, values))
            except InvalidVersion:
                continue
            copies = _copies(linker_for(environment, facts), needed.major)
            # Either copy may be the one that is loaded, and a bare major tells nothing.
            if not copies or any(len(v.release) < 2 or v >= needed for v in copies.values()):
                continue
            wheel = next(filter(None, copies), None)
            has = f"{wheel.name} has" if wheel else "the image has"
            has += f" {copies[wheel].major}.{copies[wheel].minor}"
            cuda = None if wheel else environment.target.cuda
            yield Finding(
                Kind.MISSING_VERSION,
                severity,
                subject.name,
                subject.version,
                f"it was built with cuDNN {needed}, and {has}",
                missing=(f"cudnn>={needed}",),
                detail=rule.reason,
                summary=f"needs cuDNN {needed}, {has}",
                mend=FixKind.RELEASE,
                partner=wheel.name if wheel else None,
                remedies=(AddRequirement(f"{_WHEEL}{cuda.major}>={needed}"),) if cuda else (),
            )


def _copies(linker: Linker, major: int) -> dict[Distribution | None, Version]:
    """The release of each copy, by its wheel. None stands for the image."""
    soname, unknown = f"libcudnn.so.{major}", Version(str(major))
    owners = [library.owner for library in linker.layout.in_wheels(soname)]
    copies: dict[Distribution | None, Version] = {
        owner: owner.version if owner.name.startswith(_WHEEL) else unknown
        for owner in filter(None, owners)
    }
    target = linker.environment.target
    if (hit := linker.loader.find(soname)) and hit.library.owner is None:
        copies[None] = target.cudnn if target.cudnn and target.cudnn.major == major else unknown
    if any(each.reaches(soname) for each in target.doubts):
        copies[None] = unknown
    return copies

"""What a wheel needs or lacks that the release before did not. It may be meant, so it warns."""

from collections.abc import Iterator
from posixpath import basename

from pinguard.model.elf import Unread
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.gpu import Code, Gpu
from pinguard.model.sonames import stem, toolkit_of
from pinguard.verdict.audit.toolkit import labels
from pinguard.verdict.audit.wheel import AuditedWheel
from pinguard.verdict.checks.gpu_code import architectures, has_code_for
from pinguard.verdict.facts import Facts

_HINT = "if that is meant, say so in the release notes"


def check(wheel: AuditedWheel, facts: Facts) -> Iterator[Finding]:
    if wheel.previous:
        yield from _sonames(wheel, wheel.previous)
        yield from _gpu_code(wheel, wheel.previous, facts)


def _sonames(wheel: AuditedWheel, before: AuditedWheel) -> Iterator[Finding]:
    version = before.distribution.version
    had = {stem(name): name for name in before.outside}
    new = [
        name
        for name in sorted(wheel.outside.keys() - before.outside.keys())
        # Under a label, another major is either a failure already or the repair of one.
        if not (toolkit_of(name) and labels(wheel) and stem(name) in had)
    ]
    if new:
        replaced = sorted({had[stem(n)] for n in new if stem(n) in had} - wheel.outside.keys())
        users = {wheel.outside[name] for name in new}
        subject = basename(*users) if len(users) == 1 else "it"
        yield wheel.finding(
            Kind.BUILD_MISMATCH,
            Verdict.WARN,
            f"{subject} now needs {', '.join(new)}",
            file=wheel.outside[new[0]],
            missing=tuple(new),
            detail=f"{version} needed {', '.join(replaced)}" if replaced else f"{version} did not",
            hint=_HINT,
        )


def _gpu_code(wheel: AuditedWheel, before: AuditedWheel, facts: Facts) -> Iterator[Finding]:
    gpus = dict.fromkeys(map(_gpu_for, architectures(before.distribution, facts)))
    served = {gpu.architecture: has_code_for(gpu, wheel.distribution, facts) for gpu in gpus}
    for unread in {each for each in served.values() if isinstance(each, Unread)}:
        message = f"its GPU code was not read: {unread.reason}"
        yield wheel.finding(Kind.NOT_CHECKED, Verdict.UNCHECKED, message)
    if lost := [name for name in served if served[name] is False]:
        has = ", ".join(architectures(wheel.distribution, facts)) or "no GPU code of its own"
        yield wheel.finding(
            Kind.NO_GPU_CODE,
            Verdict.WARN,
            f"it no longer has code for {', '.join(lost)}",
            missing=tuple(lost),
            detail=f"{before.distribution.version} had it; it now has {has}",
            hint=_HINT,
        )


def _gpu_for(target: str) -> Gpu:
    """The oldest GPU that runs it."""
    capability = Code(target).capability
    return Gpu(f"sm_{capability}" if capability else target.partition(":")[0])

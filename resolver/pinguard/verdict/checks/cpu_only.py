"""A build for the CPU alone, on a target that has a GPU or a GPU toolkit."""

from collections.abc import Iterator

from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.finding import Finding, Kind, Verdict, not_checked
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.gpu.builds import gpu_builds
from pinguard.verdict.loading.package_rules import read_values, severity_of
from pinguard.verdict.rules import Rule


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    target = environment.target
    # A GPU that was only detected may be there for the display.
    named = bool(target.hardware.gpus) and not target.hardware.detected
    if not (named or target.cuda or target.rocm):
        return
    for subject in environment.checked:
        for rule in environment.rules.of(subject.name):
            severity = severity_of(rule, environment) if rule.cpu_only else None
            wanted = named or severity is Verdict.FAIL or subject.name in environment.requested
            if severity is None or not wanted:
                continue
            labelled = (subject.version.local or "").startswith("cpu")
            values = {} if labelled else read_values(rule, subject, environment, facts)
            if isinstance(values, Unread):
                message = "whether it was built for a GPU could not be checked"
                yield not_checked(message, subject.name, subject.version, detail=values.reason)
            elif values is not None:
                # The GPU may be meant for another package.
                certain = named and not gpu_builds(environment, facts).framework()
                yield _finding(environment, subject, rule, severity if certain else Verdict.WARN)


def _finding(
    environment: Environment, subject: Distribution, rule: Rule, severity: Verdict
) -> Finding:
    gpus = environment.target.hardware.gpus
    names = ", ".join(dict.fromkeys(map(str, gpus))) or "a GPU"
    return Finding(
        Kind.NO_GPU_CODE,
        severity,
        subject.name,
        subject.version,
        f"it runs on the CPU only, and will not use {names}",
        missing=tuple(dict.fromkeys(gpu.architecture for gpu in gpus)),
        detail=rule.reason,
        hint=rule.hint or None,
        summary="runs on the CPU only",
    )

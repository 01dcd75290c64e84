"""A wheel none of whose libraries is for the target's machine and Python."""

from collections.abc import Iterator

from pinguard.model.elf import ElfKind
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.verdict.checks.other_stage import usable
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.layout import Role, role_of
from pinguard.verdict.loading.linker import linker_for


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    target, layout = environment.target, linker_for(environment, facts).layout
    for subject in usable(environment, facts):
        files = [f for f in layout.of(subject.name) if f.elf and f.elf.kind is ElfKind.LIBRARY]
        if not files or any(role_of(file, target) is not Role.SKIPPED for file in files):
            continue
        foreign = [file for file in files if file.elf and file.elf.machine != target.arch]
        # A wheel that is tagged `any` may carry optional helpers for just a few platforms.
        tags = subject.artifact.tags if subject.artifact else ()
        if any(t.platform != "any" for t in tags) or any(f.elf and f.elf.modules for f in foreign):
            wanted = target.arch if foreign == files else f"Python {target.python.minor} here"
            yield Finding(
                Kind.BUILD_MISMATCH,
                Verdict.WARN,
                subject.name,
                subject.version,
                f"none of its libraries is for {wanted}, whatever its tag says",
                file=files[0].member,
            )

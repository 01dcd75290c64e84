"""Builds that do not match: for another CUDA, for another platform, or not the image's own."""

import re
from collections.abc import Iterator

from packaging.utils import NormalizedName

from pinguard.model.distribution import Distribution
from pinguard.model.elf import ElfKind
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.sonames import Toolkit, toolkit_of
from pinguard.verdict.environment import Environment
from pinguard.verdict.layout import Layout
from pinguard.verdict.roles import Role, role_of
from pinguard.verdict.rules import Rules

# The local versions of PyTorch's own indexes; any other is an image maker's build.
_UPSTREAM_BUILD = re.compile(r"cpu|cu[0-9]+")
_ISOLATION = (
    "constraints do not reach pip's isolated builds: install {0} first and pass "
    "--no-build-isolation, or give the same file as --build-constraint"
)


def judge_build(subject: Distribution, environment: Environment, rules: Rules) -> Iterator[Finding]:
    target = environment.target
    names = [
        rule.compiles_against
        for rule in rules.of(subject.name)
        if rule.compiles_against and environment.switches.isdisjoint(rule.unless_variables)
    ]
    if not names or subject.artifact is None or subject.artifact.is_wheel or target.rocm:
        return
    if not target.nvcc_known or any(d.gpu_libraries and not d.only for d in target.doubts):
        return  # Another toolkit may have been installed.
    if target.nvcc is None:
        yield Finding(
            Kind.BUILD_MISMATCH,
            Verdict.FAIL,
            subject.name,
            subject.version,
            "it has no wheel, and its build compiles CUDA code",
            missing=("nvcc",),
            detail="the image has no nvcc",
            hint="build it on a -devel image, or install a prebuilt wheel of it",
            summary="compiles CUDA code, the image has no nvcc",
        )
        return
    framework = environment.distributions.get(NormalizedName(names[0]))
    toolkits = _toolkits(framework) if framework else set()
    if framework and toolkits and Toolkit("CUDA", target.nvcc.major) not in toolkits:
        nvcc = f"{target.nvcc.major}.{target.nvcc.minor}"
        yield Finding(
            Kind.BUILD_MISMATCH,
            Verdict.FAIL,
            subject.name,
            subject.version,
            f"it compiles against {framework.name} {framework.version}, a {max(toolkits)} build",
            detail=f"the image's nvcc is {nvcc}, and the build stops when the two majors differ",
            hint=_ISOLATION.format(framework.name),
            summary=f"is for {max(toolkits)}, and {subject.name} compiles with nvcc {nvcc}",
            mend=FixKind.PARTNER,
            partner=framework.name,
        )


def judge_platform(subject: Distribution, layout: Layout) -> Iterator[Finding]:
    """Files for another machine or Python are skipped, but a wheel needs some that are not."""
    target = layout.target
    files = [f for f in layout.of(subject.name) if f.elf and f.elf.kind is ElfKind.LIBRARY]
    if not files or any(role_of(file, target) is not Role.SKIPPED for file in files):
        return
    foreign = [file for file in files if file.elf and file.elf.machine != target.arch]
    # A wheel for any platform may carry helpers for just a few.
    tags = subject.artifact.tags if subject.artifact else ()
    if any(tag.platform != "any" for tag in tags) or any(f.elf and f.elf.modules for f in foreign):
        wanted = target.arch if foreign == files else f"Python {target.python.minor} here"
        yield Finding(
            Kind.BUILD_MISMATCH,
            Verdict.WARN,
            subject.name,
            subject.version,
            f"none of its libraries is for {wanted}, whatever its tag says",
            file=files[0].member,
        )


def judge_replacements(environment: Environment) -> Iterator[Finding]:
    for old in environment.replaced:
        new = environment.distributions.get(old.name)
        build = old.version.local
        if new and old.name in environment.subjects and build and not _UPSTREAM_BUILD.match(build):
            yield Finding(
                Kind.BUILD_MISMATCH,
                Verdict.WARN,
                new.name,
                new.version,
                f"it replaces the image's own build, {old.name} {old.version}",
                detail="the image's other packages were compiled against that one",
                hint=f"loosen or drop the requirement on {old.name}, so that the image's is kept",
                summary=f"replaces the image's own {old.name}",
            )


def _toolkits(distribution: Distribution) -> set[Toolkit]:
    needed = (getattr(facts, "needed", ()) for facts in distribution.libraries.values())
    names = {*distribution.offers, *(name for names in needed for name in names)}
    return set(filter(None, map(toolkit_of, names)))

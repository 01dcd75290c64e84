"""An sdist whose build will stop: a stub, or CUDA code with no nvcc or one of the wrong major."""

from collections.abc import Iterator

from packaging.utils import NormalizedName

from pinguard.model.distribution import Distribution
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.remedy import Advice
from pinguard.model.sonames import Toolkit, toolkit_of
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts

_ISOLATION = (
    "constraints do not reach pip's isolated builds: install {0} first and pass "
    "--no-build-isolation, or give the same file as --build-constraint"
)


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    for subject in environment.checked:
        if (stub := subject.metadata.stub) and stub.refuses:
            message = "its sdist is a stub whose build stops on purpose"
            finding = Finding(
                Kind.BUILD_MISMATCH, Verdict.FAIL, subject.name, subject.version, message
            )
            yield finding.with_remedies(Advice(f"install with --extra-index-url {stub.index_url}"))
        elif subject.artifact and not subject.artifact.is_wheel and not environment.target.rocm:
            yield from _check_sdist(subject, environment)


def _check_sdist(subject: Distribution, environment: Environment) -> Iterator[Finding]:
    target = environment.target
    names = [
        rule.compiles_against
        for rule in environment.rules.of(subject.name)
        if rule.compiles_against and environment.switches.isdisjoint(rule.unless_variables)
    ]
    if not names:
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


def _toolkits(distribution: Distribution) -> set[Toolkit]:
    needed = (getattr(facts, "needed", ()) for facts in distribution.libraries.values())
    names = {*distribution.offers, *(name for names in needed for name in names)}
    return set(filter(None, map(toolkit_of, names)))

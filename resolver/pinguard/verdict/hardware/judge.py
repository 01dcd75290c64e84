"""Every check of this folder, in the order that reads least."""

from collections.abc import Mapping

from packaging.utils import NormalizedName

from pinguard.model.finding import Finding, Verdict
from pinguard.verdict.environment import Environment
from pinguard.verdict.evidence import Evidence
from pinguard.verdict.hardware.builds import GpuBuilds
from pinguard.verdict.hardware.capabilities import judge_capabilities
from pinguard.verdict.hardware.driver import judge_driver
from pinguard.verdict.hardware.gpu_code import judge_gpu_code
from pinguard.verdict.hardware.mpi import judge_mpi
from pinguard.verdict.hardware.vendor import judge_vendor


def judge_hardware(
    environment: Environment,
    evidence: Evidence,
    essential: Mapping[NormalizedName, frozenset[str]],
) -> list[Finding]:
    builds = GpuBuilds(environment, evidence, essential)
    findings = judge_driver(environment, builds)
    # Kernels are most of a wheel, so they stay unread in a release that is out anyway.
    failed = {finding.package for finding in findings if finding.severity is Verdict.FAIL}
    toolkits = {build.distribution.name: build.toolkit.vendor for build in builds.all if build.firm}
    for name in sorted(environment.subjects - failed):
        named = essential.get(name, frozenset())
        distribution = environment.distributions[name]
        findings += judge_gpu_code(environment, evidence, distribution, named, toolkits.get(name))
    findings += judge_vendor(environment.target, builds)
    findings += judge_mpi(environment, evidence, builds)
    return findings + judge_capabilities(environment, evidence, builds)

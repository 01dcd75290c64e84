"""Beyond loading: whether the packages can use the driver, the GPUs and the MPI."""

from collections.abc import Mapping

from packaging.utils import NormalizedName

from pinguard.model.finding import Finding
from pinguard.verdict.driver import judge_driver
from pinguard.verdict.environment import Environment
from pinguard.verdict.evidence import Evidence
from pinguard.verdict.gpu_builds import GpuBuilds
from pinguard.verdict.gpu_vendor import judge_vendor


def judge_hardware(
    environment: Environment,
    evidence: Evidence,
    essential: Mapping[NormalizedName, frozenset[str]],
) -> list[Finding]:
    builds = GpuBuilds(environment, evidence, essential)
    return judge_driver(environment, builds) + judge_vendor(environment.target, builds)

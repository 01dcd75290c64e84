"""One file a check. Each has `check(environment, facts)`, which gives its findings."""

from collections.abc import Callable, Iterable

from pinguard.model.finding import Finding
from pinguard.verdict.checks import (
    broken_requirements,
    capabilities,
    compiler,
    cpu_only,
    cudnn,
    driver,
    file_conflicts,
    gpu_code,
    gpu_vendor,
    libraries,
    mpi,
    named_imports,
    numpy_abi,
    other_stage,
    protobuf,
    python_imports,
    replaced_builds,
    source_build,
    unread,
    wheel_platform,
)
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts

Check = Callable[[Environment, Facts], Iterable[Finding]]

CHECKS: tuple[Check, ...] = (
    unread.check,
    source_build.check,
    other_stage.check,
    libraries.check,
    wheel_platform.check,
    replaced_builds.check,
    broken_requirements.check,
    file_conflicts.check,
    driver.check,
    gpu_code.check,
    gpu_vendor.check,
    cpu_only.check,
    cudnn.check,
    compiler.check,
    mpi.check,
    capabilities.check,
    named_imports.check,
    numpy_abi.check,
    protobuf.check,
    python_imports.check,
)
"""They run in this order. One gets its facts only after those before it have theirs."""

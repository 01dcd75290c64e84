"""Whether a package has kernels for the GPUs, by the share of its code that runs on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from posixpath import basename

from packaging.version import Version

from pinguard.facts.table import GPU_CODE, GPU_SAMPLE
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.finding import Finding, FixKind, Kind, Verdict, not_checked
from pinguard.model.gpu import NVIDIA, Code, Gpu, GpuCode, in_order
from pinguard.verdict.checks import driver
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.gpu.builds import (
    PackageLibraries,
    gpu_builds,
    is_vendor_library,
    is_vendor_wheel,
)
from pinguard.verdict.gpu.drivers import branch_for_ptx, first_branch, newest_ptx
from pinguard.verdict.gpu.stated_code import lacking_by_table
from pinguard.verdict.loading.package import essential_files
from pinguard.verdict.machines import on_each_machine

_ENOUGH = 0.2
"""The share of a library's units that must run. Libraries keep many for their newest GPUs:
vLLM 0.10 serves sm_75 with 41%, and onnxruntime-rocm 1.22 serves gfx1100 with 30%."""
_ENOUGH_OF_A_SAMPLE = 0.5
_SMALLEST_SAMPLE = 4
_NEGLIGIBLE = 0.01
"""Of the size of the package's largest section."""


def architectures(
    distribution: Distribution, facts: Facts, path: str | None = None
) -> tuple[str, ...]:
    """What the package's main libraries, or the one at `path`, were built for throughout."""
    links = PackageLibraries(distribution.libraries)
    if path is None:
        codes = _main_code(distribution, links, frozenset(), facts) or {}
    else:
        codes = _samples(distribution, links, [path], facts) or {}
    read = {path: code for path, code in codes.items() if isinstance(code, GpuCode)}
    return in_order(target for code in _decisive(read).values() for target in _common(code))


def has_code_for(gpu: Gpu, distribution: Distribution, facts: Facts) -> bool | Unread | None:
    """None until it is known. Only a whole section, not a sample, shows that code is absent."""
    codes = _main_code(distribution, PackageLibraries(distribution.libraries), frozenset(), facts)
    if codes is None:
        return None
    if any(isinstance(code, GpuCode) and _serves(code, gpu, None) for code in codes.values()):
        return True
    whole = [facts.get(GPU_CODE, distribution, path) for path in codes]
    read = [code for code in whole if isinstance(code, GpuCode)]
    if any(code.external or _serves(code, gpu, None) for code in read):
        return True
    return next((code for code in whole if not isinstance(code, GpuCode)), False)


@on_each_machine
def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    if not environment.target.hardware.gpus:
        return
    # GPU code is most of a wheel, so do not read it in a release that fails anyway.
    failed = {f.package for f in driver.check(environment, facts) if f.severity is Verdict.FAIL}
    builds = gpu_builds(environment, facts).all
    toolkits = {build.distribution.name: build.toolkit.vendor for build in builds if build.required}
    for subject in environment.checked:
        if subject.name not in failed:
            yield from _check_package(environment, facts, subject, toolkits.get(subject.name))
    yield from lacking_by_table(environment)


def _check_package(
    environment: Environment, facts: Facts, distribution: Distribution, toolkit: str | None
) -> list[Finding]:
    """`toolkit` is the one that it requires. GPUs of another vendor have their own check."""
    gpus = [g for g in environment.target.hardware.gpus if toolkit in (None, g.vendor.toolkit)]
    if not gpus or _is_dependency(environment, distribution):
        return []
    links = PackageLibraries(distribution.libraries, environment.target.arch)
    essential = essential_files(environment, facts, distribution)
    codes = _main_code(distribution, links, essential, facts)
    if not codes:
        return []
    loaded = {path for root in (*links.modules, *essential) for path in links.closure(root)}
    opened_by_python = toolkit is None and loaded.isdisjoint(codes)
    has_cpu_part = any(codes.keys().isdisjoint(links.closure(root)) for root in links.roots)
    checker = _CodeCheck(environment, facts, distribution, codes, opened_by_python, has_cpu_part)
    findings = {gpu: checker.on(gpu) for gpu in gpus}
    found = [finding for finding in findings.values() if finding]
    if environment.target.hardware.detected and len(found) < len(findings):
        # The other GPU may only drive a display.
        own = [f for gpu, f in findings.items() if f and checker.has_code_of(gpu)]
        found = [replace(f, severity=Verdict.WARN) for f in own]
    return _merged(found)


@dataclass
class _CodeCheck:
    environment: Environment
    facts: Facts
    distribution: Distribution
    codes: Mapping[str, GpuCode | Unread]
    opened_by_python: bool
    """No module links these libraries, so the package may know to do without them."""
    has_cpu_part: bool

    @property
    def _severity(self) -> Verdict:
        return Verdict.WARN if self.opened_by_python and self.has_cpu_part else Verdict.FAIL

    def has_code_of(self, gpu: Gpu) -> bool:
        return any(gpu.vendor in c.vendors for c in self.codes.values() if isinstance(c, GpuCode))

    def on(self, gpu: Gpu) -> Finding | None:
        ptx = newest_ptx(self.environment.target)
        read = {path: code for path, code in self.codes.items() if isinstance(code, GpuCode)}
        own = {p: c for p, c in read.items() if gpu.vendor in c.vendors or not c.vendors}
        if any(_serves(code, gpu, ptx) for code in _decisive(own).values()):
            return None
        whole = dict(self.codes)
        for path in (path for path, code in own.items() if not code.complete):
            whole[path] = self.facts.get(GPU_CODE, self.distribution, path) or Unread(
                "not yet read"
            )
        read = {path: code for path, code in whole.items() if isinstance(code, GpuCode)}
        own = _decisive({path: code for path, code in read.items() if gpu.vendor in code.vendors})
        if any(_serves(code, gpu, ptx) for code in own.values()):
            return None
        for path, code in whole.items():
            if isinstance(code, Unread):
                return self._unchecked(path, f"its GPU code was not read: {code.reason}")
            if code.external:
                return self._elsewhere(path, gpu)
        for path, code in own.items():
            if _serves(code, gpu, None):
                return self._ptx_too_new(path, code, gpu)
        others = own or {path: code for path, code in read.items() if code.units}
        if not others:
            return None
        path = max(others, key=lambda path: others[path].size)
        return self._no_code(path, others[path], gpu)

    def _no_code(self, path: str, code: GpuCode, gpu: Gpu) -> Finding:
        served = _served(code, gpu, None)
        common = _common(code) or code.architectures
        detail = f"it has {', '.join(common)}"
        if served:
            detail += f"; only {served} of its {code.total} compiled files run on that GPU"
        severity, fix = self._severity, FixKind.OTHER
        if gpu.vendor not in code.vendors:
            hint = f"install a {gpu.vendor.toolkit} build of {self.distribution.name}"
            if self.opened_by_python or self.environment.target.hardware.detected:
                severity = Verdict.WARN
        elif gpu.vendor == NVIDIA and all(Code(t).capability < gpu.capability for t in common):
            hint = "use a newer release, or a build for a newer CUDA: older ones will not help"
        else:
            hint = f"use a release that has {gpu.architecture}, or build it from source"
            fix = FixKind.RELEASE
        return Finding(
            Kind.NO_GPU_CODE,
            severity,
            self.distribution.name,
            self.distribution.version,
            f"{basename(path)} has no code for {gpu}",
            file=path,
            missing=(gpu.architecture,),
            detail=detail,
            hint=hint,
            summary=f"no code for {gpu.architecture}",
            mend=fix,
        )

    def _ptx_too_new(self, path: str, code: GpuCode, gpu: Gpu) -> Finding:
        versions = sorted({Version(c.isa) for codes, _ in code.units for c in codes if c.isa})
        isa = next(version for version in versions if _serves(code, gpu, version))
        installed = self.environment.target.hardware.driver
        branch = branch_for_ptx(isa)
        needed = f"driver {branch} or newer" if branch else "a newer driver"
        ptx = newest_ptx(self.environment.target, if_compatible=True)
        # No other release helps a driver that is older than the GPU itself.
        drives_it = not installed or first_branch(gpu) <= Version(installed).major
        return Finding(
            Kind.DRIVER_TOO_OLD,
            Verdict.WARN if _serves(code, gpu, ptx) else self._severity,
            self.distribution.name,
            self.distribution.version,
            f"{basename(path)} runs on {gpu} only through PTX {isa}, which needs {needed}",
            file=path,
            missing=(gpu.architecture,),
            detail=f"driver {installed} cannot compile it",
            hint=f"upgrade the driver, or use a build with a cubin for {gpu.architecture}",
            summary=f"its PTX needs {needed}, the driver is {installed}",
            mend=FixKind.RELEASE if drives_it else FixKind.OTHER,
        )

    def _elsewhere(self, path: str, gpu: Gpu) -> Finding | None:
        """ROCm's device wheels are named for their GPU."""
        if any(gpu.architecture in name.split("-") for name in self.environment.distributions):
            return None
        return self._unchecked(path, f"its kernels for {gpu} would come from a separate package")

    def _unchecked(self, path: str, reason: str) -> Finding:
        subject = self.distribution
        return not_checked(f"{basename(path)}: {reason}", subject.name, subject.version, file=path)


def _is_dependency(environment: Environment, distribution: Distribution) -> bool:
    """A lock file or `pip freeze` names every dependency, so being named is not enough."""
    name = distribution.name
    if not is_vendor_wheel(name):
        return False
    needed = any(name in names for names in environment.dependencies.values())
    # The vendors' wheels that an unread framework requires are not known by name.
    needed = needed or any(each.offers for each in environment.checked)
    return needed or name not in environment.requested


def _main_code(
    distribution: Distribution, links: PackageLibraries, essential: frozenset[str], facts: Facts
) -> Mapping[str, GpuCode | Unread] | None:
    """For each entry point of the package, the library with the most GPU code that it loads."""
    is_vendor = is_vendor_wheel(distribution.name)
    own = [path for path in links.libraries if is_vendor or not is_vendor_library(path)]
    unsized = [path for path in own if links.libraries[path].gpu_bytes is None]
    sampled = _samples(distribution, links, unsized, facts)
    if sampled is None:
        return None
    sizes = {path: links.libraries[path].gpu_bytes or 0 for path in own}
    # A library that cannot be read may hold code, so it must not count as empty.
    sizes |= {path: code.size if isinstance(code, GpuCode) else 1 for path, code in sampled.items()}
    for roots in (sorted(essential), links.roots, own):
        loads = ([path for path in links.closure(root) if sizes.get(path)] for root in roots)
        if main := {max(paths, key=sizes.__getitem__) for paths in loads if paths}:
            return _samples(distribution, links, sorted(main), facts)
    return {}


def _samples(
    distribution: Distribution, links: PackageLibraries, paths: Sequence[str], facts: Facts
) -> dict[str, GpuCode | Unread] | None:
    paths = [p for p in paths if p in links.libraries and links.libraries[p].gpu_bytes != 0]
    answers = {path: facts.get(GPU_SAMPLE, distribution, path) for path in paths}
    found = {path: answer for path, answer in answers.items() if answer is not None}
    return found if len(found) == len(answers) else None


def _decisive(codes: Mapping[str, GpuCode]) -> dict[str, GpuCode]:
    """Leave out libraries that are built for one GPU only, and those with very little code."""
    general = {
        path: code
        for path, code in codes.items()
        if not code.units or any(not c.variant for units in code.units for c in units.codes)
    } or codes
    largest = max((code.size for code in general.values()), default=0)
    return {path: code for path, code in general.items() if code.size >= largest * _NEGLIGIBLE}


def _served(code: GpuCode, gpu: Gpu, ptx: Version | None) -> int:
    def runs(each: Code) -> bool:
        return each.runs_on(gpu) and not (each.isa and ptx is not None and Version(each.isa) > ptx)

    return sum(number for codes, number in code.units if any(map(runs, codes)))


def _serves(code: GpuCode, gpu: Gpu, ptx: Version | None) -> bool:
    served = _served(code, gpu, ptx)
    if code.complete:
        return served > 0 and served >= code.total * _ENOUGH
    return served >= max(code.total * _ENOUGH_OF_A_SAMPLE, _SMALLEST_SAMPLE)


def _common(code: GpuCode) -> tuple[str, ...]:
    return tuple(target for target, count in code.counts.items() if count >= code.total * _ENOUGH)


def _merged(findings: Sequence[Finding]) -> list[Finding]:
    """One finding for all the GPUs that one library lacks."""
    merged: dict[object, Finding] = {}
    for finding in findings:
        same = finding.kind is Kind.NO_GPU_CODE
        key = (finding.file, finding.severity, finding.mend) if same else finding
        first = merged.setdefault(key, finding)
        if not set(finding.missing) <= set(first.missing):
            missing = (*first.missing, *finding.missing)
            summary = f"no code for {', '.join(missing)}"
            message = f"{basename(first.file or '')} has {summary}"
            merged[key] = replace(first, missing=missing, message=message, summary=summary)
    return list(merged.values())

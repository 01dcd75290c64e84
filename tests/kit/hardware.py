"""Packages stated as facts, and what the GPU checks make of them on a catalogue image."""

from dataclasses import dataclass, field, replace

from packaging.version import Version

from pinguard.facts.table import ELF, GPU_CODE, GPU_SAMPLE
from pinguard.model.artifact import Metadata
from pinguard.model.build import Build, OsPackage, PythonChoice
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf
from pinguard.model.gpu import Code, GpuCode
from pinguard.targets.catalogue import describe
from pinguard.targets.extend import extend
from pinguard.targets.hardware.options import parse_hardware
from pinguard.targets.mpi import find_mpi
from pinguard.verdict import checks
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.rules import Rule, Rules

SLIM = "python:3.12-slim-bookworm"
CUDA_12 = "nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04"
CUDA_13 = "nvidia/cuda:13.0.2-cudnn-devel-ubuntu24.04"
ROCM = "rocm/dev-ubuntu-24.04:6.4.1-complete"


@dataclass
class Library:
    facts: Elf
    answers: dict = field(default_factory=dict)


def code(units, *, complete=True, size=1000):
    """`units` maps `"sm_80 compute_80@8.7"` to the number of source files compiled so."""
    listed = [
        frozenset(Code(*form.split("@")) for form in forms.split())
        for forms, number in units.items()
        for _ in range(number)
    ]
    return GpuCode.of(listed, complete=complete, size=size)


def lib(*needs, module=False, kernels=None, sample=None, confirmed=None, **facts):
    facts.setdefault("gpu_bytes", getattr(kernels or sample, "size", 1000 if kernels else 0))
    elf = Elf("x86_64", needed=needs, modules=("m",) * module, inferred=bool(confirmed), **facts)
    answers = {GPU_CODE.name: kernels, GPU_SAMPLE.name: sample or kernels}
    return Library(elf, {**answers, ELF.name: getattr(confirmed, "facts", confirmed)})


@dataclass
class Package:
    name: str
    libraries: dict = field(default_factory=dict)
    requires: tuple = ()
    version: str = "1"
    essential: tuple = ()
    unread: str | None = None

    @property
    def distribution(self):
        facts = {path: library.facts for path, library in self.libraries.items()}
        metadata = Metadata(self.name, Version(self.version))
        return Distribution(self.name, metadata, facts, unread=self.unread)


def runtime(major):
    return Package("nvidia-cuda-runtime", {f"nvidia/lib/libcudart.so.{major}": lib()})


def framework(major, name="framework", **options):
    """Like torch: a module that links a big library, which links the CUDA of a vendor's wheel."""
    libraries = {
        f"{name}/_C.so": lib("libcore.so", module=True),
        f"{name}/lib/libcore.so": lib(f"libcudart.so.{major}", **options),
    }
    return [Package(name, libraries, ("nvidia-cuda-runtime",)), runtime(major)]


def target(image=SLIM, *, driver=None, gpus=(), apt=(), **changes):
    described = describe(image, arch="x86_64", python=PythonChoice("3.12"))
    described = extend(described, Build(os_packages=tuple(OsPackage(name, "apt") for name in apt)))
    facts = {"hardware": parse_hardware(driver, gpus), "mpi": find_mpi(described)}
    return replace(described, **facts | changes)


def settle(ask, packages, asked=None):
    """The result of `ask(facts)` once it has all it asks for. `asked` collects (path, fact)."""
    by_name = {package.name: package for package in packages}

    def read(request):
        distribution, path, fact = request
        answer = by_name[distribution.name].libraries[path].answers[fact]
        assert answer is not None, f"{fact} of {path} should not be needed"
        if asked is not None:
            asked.add((path, fact))
        return answer

    facts = Facts(lambda requests: {request: read(request) for request in requests}, {})
    return facts.complete(lambda: ask(facts))


def run_checks(packages, on, *, asked=None, **changes):
    """The first package is the one that the user named."""
    facts = {
        "distributions": {package.name: package.distribution for package in packages},
        "dependencies": {package.name: frozenset(package.requires) for package in packages},
        "subjects": frozenset(package.name for package in packages),
        "requested": frozenset(package.name for package in packages[:1]),
    }
    rules = Rules(tuple(Rule((p.name,), "a test", essential=p.essential) for p in packages))
    environment = Environment(on, rules=rules, **facts | changes)
    chosen = (checks.driver, checks.gpu_code, checks.gpu_vendor, checks.mpi, checks.capabilities)
    return settle(
        lambda known: [f for each in chosen for f in each.check(environment, known)],
        packages,
        asked,
    )


def told(findings):
    return [f"{f.severity.value} {f.kind.value} {f.package or 'target'}" for f in findings]

"""Results as values, for the tests of the formats. By default, a CUDA 13 wheel on 12.9."""

from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.remedy import MoveRelease
from pinguard.model.report import ConstraintFile, Move, Package, Pin, Report, TargetReport
from pinguard.model.source import Source
from pinguard.model.target import Libc, Python, Target

CORE = "transformer-engine-cu12"
TARGET = Target(
    name="nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04",
    exact=False,
    arch="x86_64",
    libc=Libc("glibc", Version("2.39")),
    python=Python(Version("3.12"), "/usr/local", ("/usr/local/lib/python3.12/dist-packages",)),
    files=None,
    cuda=Version("12.9.0"),
    cudnn=Version("9.10"),
)
FAILURE = Finding(
    Kind.MISSING_LIBRARY,
    Verdict.FAIL,
    CORE,
    Version("2.6.0"),
    "libtransformer_engine.so needs libcublas.so.13, libcublasLt.so.13, libcudart.so.13",
    file="transformer_engine/wheel_lib/libtransformer_engine.so",
    missing=("libcublas.so.13", "libcublasLt.so.13", "libcudart.so.13"),
    detail="the image has the .so.12 of each",
    summary="needs CUDA 13, the image has 12.9",
    source=Source("Dockerfile", 32),
    chain=("transformer-engine[pytorch]",),
    wheel="transformer_engine_cu12-2.6.0-py3-none-manylinux_2_28_x86_64.whl",
)
SDIST = Finding(
    Kind.NOT_CHECKED,
    Verdict.UNCHECKED,
    "transformer-engine-torch",
    Version("2.6.0"),
    "built from source",
)
PIN = Pin(CORE, "!=2.6.0", "needs CUDA 13, the image has 12.9")
MOVE = Move(CORE, Version("2.6.0"), Version("2.5.0"))


def package(name, verdict="ok", reason=None, version="1.0", **fields):
    return Package(name, Version(version), Verdict(verdict), reason, **fields)


def finding(**fields):
    return replace(FAILURE, **fields)


def report(*findings, target=TARGET, **fields):
    """With one package for each that a finding names, unless `packages` are given."""
    named = {f.package: Package(f.package, f.version, f.severity) for f in findings if f.package}
    fields.setdefault("packages", tuple(named.values()))
    return Report((TargetReport(target, findings=findings, **fields),), bytes_downloaded=1968864)


def checked():
    packages = (
        *(package(f"sound-{number}") for number in range(40)),
        package(CORE, "fail", version="2.6.0"),
        package(SDIST.package, "unchecked", "built from source", version="2.6.0"),
    )
    failure = FAILURE.with_remedies(MoveRelease(CORE, PIN.specifier, MOVE.after))
    return report(failure, SDIST, packages=packages, constraints=(PIN,), moves=(MOVE,))


def pinned(*, before=None, added=(PIN,), lifted=(), **fields):
    packages = (
        package(CORE, version="2.5.0"),
        package(SDIST.package, "unchecked", "built from source", version="2.5.0"),
    )
    file = ConstraintFile(Path("constraints/cuda.txt"), before, f"{PIN}\n", added, lifted)
    usual = {"packages": packages, "avoided": (FAILURE,), "constraints": added, "moves": (MOVE,)}
    return report(replace(SDIST, version=Version("2.5.0")), file=file, **usual | fields)

"""The hardware verdicts on real wheels."""

import subprocess
import sys
import zipfile
from collections import Counter

import pytest

from pinguard.api.check import check
from pinguard.api.options import Options
from pinguard.api.releases import releases
from pinguard.elf.fatbin import read_gpu_code
from pinguard.elf.source import FileBytes
from tests.kit.fatbins import cuobjdump

pytestmark = pytest.mark.index

SLIM = "python:3.11-slim-bookworm"
TORCH_WHEEL_BYTES = 888_063_640


def test_a_gpu_that_torch_serves_costs_under_15_percent_of_its_wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("PINGUARD_CACHE_DIR", str(tmp_path))
    # Not `check`, which would go on to look for a release that has its libraries.
    report = releases("torch==2.8.0", Options(image=SLIM, no_deps=True, gpus=["sm_89"]))
    assert all(".so" in finding.missing[0] for finding in report.targets[0].findings)
    assert 0.01 < report.bytes_downloaded / TORCH_WHEEL_BYTES < 0.15


@pytest.mark.system
def test_the_kernels_of_a_real_wheel_read_as_cuobjdump_lists_them(tmp_path):
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", tmp_path]
    tags = ["--only-binary=:all:", "--python-version=3.11", "--platform=manylinux_2_28_x86_64"]
    subprocess.run([*command, *tags, "torchvision==0.23.0"], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        path = wheel.extract("torchvision/_C.so", tmp_path)
    counts = read_gpu_code(FileBytes(path), complete=True).counts
    assert counts == Counter(cuobjdump(path))
    assert (counts["sm_120"], counts["compute_50"]) == (6, 6)


@pytest.mark.parametrize(
    ("requirement", "severity", "cause"),
    [
        ("openmpi==5.0.11", "fail", "Open MPI 5.0.11 is not GPU-aware"),
        ("mpich==5.0.2", "fail", "MPICH 5.0.2 is not GPU-aware"),
        ("impi-rt==2021.19.3", "warn", "the GPU support of Intel MPI is built in but switched off"),
    ],
)
def test_an_mpi_in_a_wheel_is_told_from_its_files(requirement, severity, cause):
    report = check(requirement, Options(image=SLIM, no_deps=True, require=["gpu-aware-mpi"]))
    findings = [f for f in report.targets[0].findings if f.kind == "missing-capability"]
    assert [(finding.severity, finding.summary) for finding in findings] == [(severity, cause)]
